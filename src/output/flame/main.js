// SPDX-License-Identifier: MIT
// Starts the page, and binds the keys and the buttons to its actions.
/* global Profile, Page, element, isDark */
"use strict";

/** @typedef {Record<string, (() => void) | undefined>} Actions most named after their keys */

/**
 * @param {Page} page
 * @param {boolean} dark
 */
function setTheme(page, dark) {
	document.documentElement.classList.toggle("dark", dark);
	page.show();
}

/**
 * @param {Page} page
 * @returns {Actions}
 */
function actionsOf(page) {
	return {
		"ArrowLeft": () => page.active?.move(-1, 0),
		"ArrowRight": () => page.active?.move(1, 0),
		"ArrowUp": () => page.active?.move(0, 1),
		"ArrowDown": () => page.active?.move(0, -1),
		"Enter": () => page.active && page.open(page.active.current),
		"Backspace": () => page.zoomOut(),
		"Escape": () => page.escape(),
		"/": () => {
			page.searchBox.focus();
			page.searchBox.select();
		},
		"focus-graph": () => page.active?.canvas.focus(),
		"n": () => page.step(1),
		"N": () => page.step(-1),
		"i": () => page.change({ inverted: !page.state.inverted, chosen: -1 }),
		"f": () => page.change({ table: page.state.table ? "" : "self", reversed: false }),
		"c": () => page.showCalls(),
		"t": () => setTheme(page, !isDark()),
	};
}

/**
 * The action that a key stands for, or "" if the key belongs to the browser or to a control.
 * @param {KeyboardEvent} press
 */
function actionName({ key, target, ctrlKey, metaKey, altKey, shiftKey, defaultPrevented }) {
	if (ctrlKey || metaKey || altKey)
		return key === "f" && !altKey ? "/" : "";
	if (key === "Escape")
		return key;
	if (target instanceof HTMLInputElement && key === "Enter")
		return shiftKey ? "N" : "n";
	if (target instanceof HTMLInputElement)
		return key === "ArrowDown" ? "focus-graph" : "";
	if (defaultPrevented || target instanceof HTMLSelectElement)
		return "";
	return key === "Enter" && target instanceof HTMLButtonElement ? "" : key;
}

/** @param {Page} page */
function bindControls(page) {
	const actions = actionsOf(page);
	const buttons = {
		"invert": actions.i, "list": actions.f, "theme": actions.t, "show-calls": actions.c,
		"next": actions.n, "previous": actions.N, "reset": () => page.resetZoom(),
	};

	for (const [id, action] of Object.entries(buttons))
		element(id, HTMLButtonElement).onclick = action || null;
	page.searchBox.addEventListener("input", () =>
		page.change({ search: page.searchBox.value }, "typing"));
	document.addEventListener("keydown", press => {
		const action = actions[actionName(press)];

		// Enter and Escape belong to an input method while it composes text.
		if (action && !press.isComposing) {
			press.preventDefault();
			action();
		}
	});
}

/**
 * A button or a menu that was used with the pointer hands the focus to the graph, so that Enter
 * and the arrow keys act there. So does a button that has disabled or removed itself.
 * @param {Page} page
 */
function returnFocusToGraph(page) {
	let usesPointer = false;

	document.addEventListener("pointerdown", () => usesPointer = true);
	document.addEventListener("keydown", () => usesPointer = false);
	document.addEventListener("click", click => {
		const button = click.composedPath().find(each => each instanceof HTMLButtonElement);

		if (button instanceof HTMLButtonElement &&
			(usesPointer || button.disabled || !button.offsetParent))
			page.active?.canvas.focus();
	});
	document.addEventListener("change", ({ target }) => {
		if (usesPointer && target instanceof HTMLSelectElement)
			page.active?.canvas.focus();
	});
}

/**
 * A move to a screen of another resolution changes no element's size.
 * @param {Page} page
 */
function followPixelRatio(page) {
	matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", () => {
		followPixelRatio(page);
		page.show();
	}, { once: true });
}

function start() {
	const page = new Page(new Profile(JSON.parse(element("data", HTMLScriptElement).text)));
	const prefersDark = matchMedia("(prefers-color-scheme: dark)");

	document.documentElement.classList.toggle("dark", prefersDark.matches);
	prefersDark.addEventListener("change", () => setTheme(page, prefersDark.matches));
	addEventListener("popstate", () => page.load());
	bindControls(page);
	returnFocusToGraph(page);
	followPixelRatio(page);
	page.load();
}

start();
