// SPDX-License-Identifier: MIT
// The controls, the texts and the keys. Names reach the page only as text, never as markup.
/* global readStacks, Tree, Painter, cssColour */
"use strict";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function element(id, type) {
	const found = document.getElementById(id);

	if (!(found instanceof type))
		throw new Error(`the page lacks #${id}`);
	return found;
}

/**
 * @param {string} tag
 * @param {...(string | Node)} contents
 */
function make(tag, ...contents) {
	const made = document.createElement(tag);

	made.append(...contents);
	return made;
}

/**
 * @param {string} id
 * @param {...(string | Node)} contents
 */
function fill(id, ...contents) {
	element(id, HTMLElement).replaceChildren(...contents);
}

/** @param {number} share */
const percent = share => `${(100 * share).toFixed(2)}%`;
/** @param {number} count */
const samplesText = count => `${count.toLocaleString("en")} sample${count === 1 ? "" : "s"}`;

/** @type {Data} */
const data = JSON.parse(element("data", HTMLScriptElement).text);
const stacks = readStacks(data);

const canvas = element("graph", HTMLCanvasElement);
const scroller = element("scroller", HTMLElement);
const tooltip = element("tooltip", HTMLElement);
const searchBox = element("search", HTMLInputElement);
const eventChoice = element("event", HTMLSelectElement);
const processChoice = element("process", HTMLSelectElement);
const sideChoice = element("side", HTMLSelectElement);
const invertButton = element("invert", HTMLButtonElement);
const resetButton = element("reset", HTMLButtonElement);

const painter = new Painter(data, canvas, scroller);
const emptyTree = new Tree([], data.inverted);
/** @type {View} */
const view = {
	tree: emptyTree, zoom: emptyTree.root, side: 0, matches: null, selected: null, dark: false,
};

/**
 * The name first.
 * @param {TreeNode} node
 */
function describe(node) {
	const { tree, side } = view;
	const [name, object, kind, reason, inlined] = data.functions[node.id] || ["all"];
	/** @param {number} which */
	const total = which =>
		`${percent(tree.shareOf(node, which))}, ${samplesText(node.samples[which])}`;
	const self = tree.selfOf(node, side);
	const where = inlined ? "inlined in" : "in";
	const lines = [name];

	if (kind)
		lines.push(`${data.kinds[kind].title} code, ${where} ${object}`);
	if (reason)
		lines.push(`No name: ${data.reasons[reason].text}`);
	if (data.comparison) {
		const { value, isNoise } = tree.changeOf(node, data.comparison);
		const remark = isNoise ? ", within noise" : "";

		lines.push(`Change ${value < 0 ? "" : "+"}${percent(value)}${remark}`,
			`Before ${total(1)}`, `After ${total(0)}`);
	} else {
		lines.push(`Total ${total(0)}`);
	}
	if (self.samples)
		lines.push(`Self ${percent(self.share)}, ${samplesText(self.samples)}`);
	return lines;
}

/** @param {(stack: Stack) => boolean} matches */
function shareInView(matches) {
	const counts = view.tree.count(view.zoom, matches);

	return counts.weights[view.side] / (view.zoom.weights[view.side] || 1);
}

/**
 * @param {string} title
 * @param {number | null} colour null for the hatching of frames without a name
 * @param {string} [remark]
 */
function legendEntry(title, colour, remark = "") {
	const swatch = make("i");

	if (colour === null)
		swatch.className = "unnamed";
	else
		swatch.style.background = cssColour(colour);
	return make("li", swatch, title, make("small", remark));
}

/** Each kind of code comes with the share of the samples that were taken in it. */
function showLegend() {
	const { comparison, functions, kinds } = data;
	/** @param {Stack} stack */
	const leafOf = stack => functions[stack.path[stack.path.length - 1]];
	/** @param {(stack: Stack) => boolean} matches */
	const share = matches => `${(100 * shareInView(matches)).toFixed(1)}%`;
	const present = new Set(functions.map(([, , kind]) => kind));
	const entries = comparison ? [
		legendEntry("More than before", comparison.rise),
		legendEntry("Less than before", comparison.fall),
		legendEntry("Within noise", comparison.noise),
	] : kinds.flatMap(({ title, colour }, kind) => kind && present.has(kind)
		? [legendEntry(title, colour, share(stack => leafOf(stack)[2] === kind))] : []);

	if (functions.some(([, , , reason]) => reason))
		entries.push(legendEntry("No name", null, share(stack => leafOf(stack)[3] > 0)));
	fill("legend", ...entries);
}

function showMatched() {
	const { matches, zoom } = view;
	const share = matches ? shareInView(stack => stack.path.some(id => matches[id])) : 0;
	const scope = zoom.parent ? " of the zoom" : "";

	fill("matched", matches ? `Matched ${percent(share)}${scope}` : "");
}

/** @param {TreeNode | null} node */
function select(node) {
	view.selected = node;
	fill("status", describe(node || view.zoom).join(" · "));
	painter.paint(view);
}

/** @param {TreeNode} node */
function zoomTo(node) {
	view.zoom = node;
	resetButton.disabled = !node.parent;
	tooltip.hidden = true;
	painter.layOut(view);
	painter.scrollTo(node.depth);
	showLegend();
	showMatched();
	select(node.parent ? node : null);
}

/** @param {boolean} inverted */
function showTree(inverted) {
	const event = Number(eventChoice.value);
	const [by, key] = processChoice.value.split(":");
	const chosen = stacks.filter(stack => stack.event === event &&
		(!by || (by === "pid" ? stack.pid : stack.path[0]) === Number(key)));

	view.tree = new Tree(chosen, inverted);
	view.side = Number(sideChoice.value);
	invertButton.setAttribute("aria-pressed", String(inverted));
	fill("totals", samplesText(view.tree.root.samples[view.side]), " of ", data.events[event]);
	zoomTo(view.tree.root);
}

/**
 * The chosen event's stacks in groups, the heaviest first. Each is named after its heaviest thread.
 * @param {string} label
 * @param {"name" | "pid"} by
 */
function listGroups(label, by) {
	const all = stacks.filter(stack => stack.event === Number(eventChoice.value));
	const byKey = new Tree(all.map(stack => ({
		...stack, path: [by === "pid" ? stack.pid : stack.path[0], stack.path[0]],
	})), false);
	/** @param {TreeNode} node */
	const heaviestFirst = node =>
		[...byKey.childrenOf(node)].sort((a, b) => b.weights[0] - a.weights[0]);
	const list = make("optgroup");

	list.setAttribute("label", label);
	for (const group of heaviestFirst(byKey.root).filter(({ id }) => id >= 0)) {
		const [name] = data.functions[heaviestFirst(group)[0].id];
		const text = by === "pid" ? `${name} (${group.id})` : name;

		list.append(new Option(`${text} · ${percent(byKey.shareOf(group, 0))}`,
			`${by}:${group.id}`));
	}
	return list.children.length ? [list] : [];
}

function showEvent() {
	const chosen = processChoice.value;

	processChoice.replaceChildren(new Option("All processes", ""),
		...listGroups("By thread name", "name"), ...listGroups("By process", "pid"));
	processChoice.value = chosen;
	if (processChoice.selectedIndex < 0)
		processChoice.value = "";
	showTree(view.tree.inverted);
}

/**
 * Lower case matches either case. What is no regular expression is searched for as it is.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
function matcherFor(text) {
	try {
		const pattern = new RegExp(text, /[A-Z]/.test(text) ? "" : "i");

		return name => name === text || pattern.test(name);
	} catch (error) {
		return name => name.includes(text);
	}
}

function search() {
	const matches = matcherFor(searchBox.value);

	view.matches = searchBox.value ? data.functions.map(([name]) => matches(name)) : null;
	showMatched();
	painter.paint(view);
}

/** @param {boolean} dark */
function setTheme(dark) {
	view.dark = dark;
	document.documentElement.classList.toggle("dark", dark);
	painter.paint(view);
}

/** @param {MouseEvent} pointer */
function nodeUnder(pointer) {
	const { left, top } = canvas.getBoundingClientRect();

	return painter.nodeAt(pointer.clientX - left, pointer.clientY - top);
}

/** @param {MouseEvent} pointer */
function hover(pointer) {
	const node = nodeUnder(pointer), gap = 14;

	if (node && (node !== view.selected || tooltip.hidden))
		fill("tooltip", ...describe(node).map(line => make("div", line)));
	if (node !== view.selected)
		select(node);
	canvas.style.cursor = node ? "pointer" : "";
	tooltip.hidden = !node;

	const { offsetWidth: width, offsetHeight: height } = tooltip;
	const below = pointer.clientY + gap, above = pointer.clientY - gap - height;
	const left = Math.min(pointer.clientX + gap, innerWidth - width - gap);
	tooltip.style.left = `${Math.max(left, 0)}px`;
	tooltip.style.top = `${below + height < innerHeight ? below : Math.max(above, 0)}px`;
}

/**
 * Selects a neighbour among the drawn frames: away from the root, it is the widest child.
 * @param {number} across
 * @param {number} up
 */
function move(across, up) {
	const from = view.selected || view.zoom;
	const row = painter.rows[from.depth + (view.tree.inverted ? -up : up)] || [];
	const candidates = across
		? [row[row.findIndex(({ node }) => node === from) + across]]
		: row.filter(({ node }) => node.parent === from || node === from.parent)
			.sort((a, b) => b.width - a.width);
	const to = candidates[0] ? candidates[0].node : from;

	tooltip.hidden = true;
	painter.scrollTo(to.depth);
	select(to);
}

function reset() {
	if (searchBox.value && (document.activeElement === searchBox || !view.zoom.parent)) {
		searchBox.value = "";
		search();
	} else {
		zoomTo(view.tree.root);
	}
	canvas.focus();
}

/** @type {Record<string, () => void>} */
const KEYS = {
	"ArrowLeft": () => move(-1, 0),
	"ArrowRight": () => move(1, 0),
	"ArrowUp": () => move(0, 1),
	"ArrowDown": () => move(0, -1),
	"Enter": () => zoomTo(view.selected || view.zoom),
	"Backspace": () => zoomTo(view.zoom.parent || view.zoom),
	"Escape": reset,
	"/": () => {
		searchBox.focus();
		searchBox.select();
	},
	"i": () => showTree(!view.tree.inverted),
	"t": () => setTheme(!view.dark),
};

/** @param {KeyboardEvent} press */
function actionFor({ key, target, ctrlKey, metaKey, altKey }) {
	if (ctrlKey || metaKey || altKey)
		return key === "f" && !altKey ? KEYS["/"] : null;
	if (key === "Escape")
		return reset;
	if (target === searchBox)
		return key === "Enter" ? () => canvas.focus() : null;
	if (target instanceof HTMLSelectElement)
		return null;
	return key === "Enter" && target instanceof HTMLButtonElement ? null : KEYS[key];
}

function listen() {
	document.addEventListener("keydown", press => {
		const action = actionFor(press);

		if (action) {
			press.preventDefault();
			action();
		}
	});
	canvas.addEventListener("mousemove", hover);
	canvas.addEventListener("mouseleave", () => tooltip.hidden = true);
	canvas.addEventListener("click", pointer => zoomTo(nodeUnder(pointer) || view.zoom));
	scroller.addEventListener("scroll", () => painter.paint(view));
	searchBox.addEventListener("input", search);
	eventChoice.addEventListener("change", showEvent);
	for (const choice of [processChoice, sideChoice])
		choice.addEventListener("change", () => showTree(view.tree.inverted));
	invertButton.addEventListener("click", KEYS.i);
	resetButton.addEventListener("click", () => zoomTo(view.tree.root));
	element("theme", HTMLButtonElement).addEventListener("click", KEYS.t);
	new ResizeObserver(() => {
		painter.layOut(view);
		painter.paint(view);
	}).observe(scroller);
}

function start() {
	const prefersDark = matchMedia("(prefers-color-scheme: dark)");

	for (const event of new Set(stacks.map(stack => stack.event)))
		eventChoice.append(new Option(data.events[event], String(event)));
	eventChoice.hidden = eventChoice.length < 2;
	sideChoice.hidden = !data.comparison;

	showEvent();
	setTheme(prefersDark.matches);
	prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
	listen();
}

start();
