// SPDX-License-Identifier: MIT
// The sortable table of the functions in the zoom.
/* global AFTER, BEFORE, percent, signedPercent, countText, element, make, fill, cached,
	cssColour, briefName */
/* exported FunctionTable, COLUMNS */
"use strict";

/** How many rows are added at a time. */
const ROWS_AT_ONCE = 200;

/** @typedef {{id: number, self: Counts, total: Counts}} Row */

/**
 * A column shows either a text of the function or one of its counts.
 * @typedef {object} Column
 * @property {string} key in the URL
 * @property {string} title
 * @property {"label" | "object"} [text]
 * @property {"self" | "total"} [counts]
 * @property {boolean} [isChange] only for a comparison
 */

/** @type {Column[]} */
const COLUMNS = [
	{ key: "self", title: "Self", counts: "self" },
	{ key: "self-change", title: "Δ self", counts: "self", isChange: true },
	{ key: "total", title: "Total", counts: "total" },
	{ key: "total-change", title: "Δ total", counts: "total", isChange: true },
	{ key: "function", title: "Function", text: "label" },
	{ key: "object", title: "Object", text: "object" },
];

/**
 * A sample counts once in a function's total, however deep the function recurses.
 * @param {Scope} scope
 * @param {Int32Array} stacks
 * @returns {Row[]}
 */
function countFunctions(scope, stacks) {
	const { frames, start, functions, sides } = scope.profile;
	// Each function has eight numbers: Counts for its own code, then for its total.
	const SAMPLES = 0, WEIGHTS = 2, TOTAL = 4, SIZE = 8;
	const sums = new Float64Array(SIZE * functions.length);
	/** @type {(at: number) => Counts} */
	const countsAt = at => ({
		samples: [sums[at + SAMPLES], sums[at + SAMPLES + 1]],
		weights: [sums[at + WEIGHTS], sums[at + WEIGHTS + 1]],
	});

	for (let side = 0; side < sides; side++) {
		const lastStack = new Int32Array(functions.length).fill(-1);

		for (let i = 0; i < stacks.length; i++) {
			const stack = stacks[i], leaf = start[stack + 1] - 1;
			const samples = scope.samples[side][stack];
			const weight = scope.weights[side][stack];

			sums[SIZE * frames[leaf] + SAMPLES + side] += samples;
			sums[SIZE * frames[leaf] + WEIGHTS + side] += weight;
			for (let at = start[stack]; at <= leaf; at++) {
				const id = frames[at];

				if (lastStack[id] !== stack) {
					lastStack[id] = stack;
					sums[SIZE * id + TOTAL + SAMPLES + side] += samples;
					sums[SIZE * id + TOTAL + WEIGHTS + side] += weight;
				}
			}
		}
	}
	return functions
		.map((_, id) =>
			({ id, self: countsAt(SIZE * id), total: countsAt(SIZE * id + TOTAL) }))
		.filter(({ id, total }) => functions[id].kind && total.samples.some(Boolean));
}

/**
 * @param {Scope} scope
 * @param {Column} column
 * @param {Row} row
 * @returns {{value: number | string, isNoise?: boolean}}
 */
function cellOf(scope, { text, counts = "self", isChange }, row) {
	const { functions, data: { comparison } } = scope.profile;

	if (text)
		return { value: functions[row.id][text] };
	return isChange && comparison ? scope.changeOf(row[counts], comparison)
		: { value: scope.shareOf(row[counts], AFTER) };
}

class FunctionTable {
	/**
	 * @param {Profile} profile
	 * @param {(changes: Partial<State>) => void} change
	 */
	constructor(profile, change) {
		const { comparison } = profile.data;

		this.change = change;
		this.columns = COLUMNS.filter(({ isChange }) => !isChange || comparison);
		this.headings = this.columns.map(({ title, text }) =>
			make("th", { className: text || "number" }, make("button", {}, title)));
		this.body = element("rows", HTMLTableSectionElement);
		this.more = element("more", HTMLButtonElement);
		this.count = cached(countFunctions);
		this.list = cached(this.fillRows.bind(this));
		this.chosen = -1;

		element("functions", HTMLElement).classList.toggle("comparison", !!comparison);
		fill("columns", ...this.headings);
		this.body.addEventListener("keydown", press => this.press(press));
	}

	/** @param {View} view */
	show({ scope, zoomed, search, state: { table, reversed, chosen } }) {
		element("functions", HTMLElement).hidden = !table;
		if (!table)
			return;

		this.columns.forEach(({ key, text }, i) => {
			const heading = this.headings[i], rises = reversed === !text;

			heading.setAttribute("aria-sort",
				key !== table ? "none" : rises ? "ascending" : "descending");
			heading.onclick = () =>
				this.change({ table: key, reversed: key === table && !reversed });
		});
		this.chosen = chosen;
		this.list(scope, zoomed, search, table, reversed);
		this.markChosen();
	}

	markChosen() {
		const chosen = String(this.chosen);

		for (const row of this.body.rows)
			row.setAttribute("aria-current", String(row.dataset.id === chosen));
	}

	/**
	 * Numbers start with the largest, and texts with the first in the alphabet.
	 * @param {Scope} scope
	 * @param {Int32Array} stacks
	 * @param {Search | null} search
	 * @param {string} key
	 * @param {boolean} reversed
	 */
	fillRows(scope, stacks, search, key, reversed) {
		const column = this.columns.find(each => each.key === key) || this.columns[0];
		const sign = reversed === !column.text ? 1 : -1;
		const rows = this.count(scope, stacks)
			.filter(({ id }) => !search || search.matches.flags[id])
			.map(row => ({ row, value: cellOf(scope, column, row).value }))
			.sort((a, b) =>
				(a.value > b.value ? sign : a.value < b.value ? -sign : 0) ||
				b.row.total.weights[AFTER] - a.row.total.weights[AFTER] ||
				b.row.self.weights[BEFORE] - a.row.self.weights[BEFORE] ||
				b.row.total.weights[BEFORE] - a.row.total.weights[BEFORE]);
		const addRows = () => {
			const next = rows.splice(0, ROWS_AT_ONCE);

			this.body.append(...next.map(({ row }) => this.makeRow(scope, row)));
			this.more.hidden = !rows.length;
			this.more.textContent = `Show more of ${countText(rows.length, "row")}`;
			this.markChosen();
		};

		this.body.replaceChildren();
		this.more.onclick = addRows;
		addRows();
	}

	/**
	 * @param {Scope} scope
	 * @param {Row} row
	 */
	makeRow(scope, row) {
		const { functions, data: { kinds } } = scope.profile;
		const cells = this.columns.map(column => {
			const { value, isNoise } = cellOf(scope, column, row);

			if (typeof value === "string") {
				return make("td", { className: column.text, title: value },
					briefName(value));
			}
			if (!column.isChange)
				return make("td", { className: "number" }, percent(value));

			const trend = isNoise || !value ? "noise" : value > 0 ? "rise" : "fall";
			return make("td", {
				className: `number ${trend}`,
				title: isNoise ? "within noise" : "",
			}, signedPercent(value));
		});
		// Tab stops only at the body of the table. The arrow keys reach its rows.
		const made = make("tr", { tabIndex: -1 }, ...cells);

		made.onclick = () => this.change({ chosen: row.id });
		made.dataset.id = String(row.id);
		made.style.setProperty("--kind", cssColour(kinds[functions[row.id].kind].colour));
		return made;
	}

	/** @param {KeyboardEvent} press */
	press(press) {
		const rows = [...this.body.rows], at = rows.findIndex(row => row === press.target);

		if (press.key === "ArrowDown" || press.key === "ArrowUp")
			rows[Math.max(at + (press.key === "ArrowUp" ? -1 : 1), 0)]?.focus();
		else if (press.key === "Enter")
			rows[Math.max(at, 0)]?.click();
		else
			return;
		press.preventDefault();
	}
}
