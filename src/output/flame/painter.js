// SPDX-License-Identifier: MIT
// Lays a tree out, and draws the rows that are scrolled into view on a canvas.
/* exported Painter, cssColour */
"use strict";

const ROW = 19; // pixels, like the next two
const NARROWEST = 0.4;
const PADDING = 5;
const INK = "#14171d";
const MATCH = 0xf25cb8;

/** @typedef {{node: TreeNode, left: number, width: number}} Box */

/**
 * @typedef {object} View
 * @property {Tree} tree
 * @property {TreeNode} zoom
 * @property {number} side whose weights give the widths
 * @property {boolean[] | null} matches by function, during a search
 * @property {TreeNode | null} selected
 * @property {boolean} dark
 */

/** @param {number} colour */
function cssColour(colour) {
	return "#" + colour.toString(16).padStart(6, "0");
}

/**
 * @param {number} from
 * @param {number} to
 * @param {number} part
 */
function blend(from, to, part) {
	let colour = 0;

	for (let shift = 0; shift < 24; shift += 8) {
		const mixed = (from >> shift & 0xff) * (1 - part) + (to >> shift & 0xff) * part;

		colour |= Math.round(mixed) << shift;
	}
	return colour;
}

/**
 * From 0 to 1, and the same for a name in every graph.
 * @param {string} name
 */
function shadeOf(name) {
	let hash = 0;

	for (let i = 0; i < name.length; i++)
		hash = Math.imul(hash, 31) + name.charCodeAt(i) | 0;
	return (hash >>> 0) % 11 / 10;
}

function makeHatching() {
	const tile = document.createElement("canvas");
	const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));

	tile.width = tile.height = 6;
	pen.fillStyle = "#ffffff99";
	for (let x = 0; x < 6; x++) {
		pen.fillRect(x, 5 - x, 1, 1);
		pen.fillRect((x + 1) % 6, 5 - x, 1, 1);
	}
	return /** @type {CanvasPattern} */ (pen.createPattern(tile, "repeat"));
}

class Painter {
	/**
	 * @param {Data} data
	 * @param {HTMLCanvasElement} canvas which sticks to the top of `scroller`
	 * @param {HTMLElement} scroller
	 */
	constructor(data, canvas, scroller) {
		this.data = data;
		this.canvas = canvas;
		this.scroller = scroller;
		this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
		this.hatching = makeHatching();
		/** @type {Box[][]} by depth, and from the left */
		this.rows = [];
		this.hangs = false;
		this.height = 0;
		this.scrollRange = 0;
		this.largestChange = 0;
	}

	/**
	 * Keeps the scroll position relative to the root.
	 * @param {View} view
	 */
	layOut(view) {
		const { scroller } = this;
		const sheet = /** @type {HTMLElement} */ (this.canvas.parentElement);
		const { scrollTop } = scroller;
		// If the window has grown, the browser has already scrolled to suit it.
		const range = Math.min(this.scrollRange, this.height - scroller.clientHeight);
		const fromRoot = this.hangs ? scrollTop : Math.max(range - scrollTop, 0);

		this.hangs = view.tree.inverted;
		this.fillRows(view, scroller.clientWidth);
		this.height = Math.max(this.rows.length * ROW, scroller.clientHeight);
		sheet.style.height = `${this.height}px`;
		this.scrollRange = this.height - scroller.clientHeight;
		scroller.scrollTop = this.hangs ? fromRoot : this.scrollRange - fromRoot;
	}

	/**
	 * @param {View} view
	 * @param {number} width
	 */
	fillRows({ tree, zoom, side }, width) {
		const scale = width / (zoom.weights[side] || 1);
		const { comparison } = this.data;

		this.rows = [];
		for (let node = zoom.parent; node; node = node.parent)
			this.rows[node.depth] = [{ node, left: 0, width }];
		for (let row = [{ node: zoom, left: 0, width }]; row.length;) {
			this.rows.push(row);
			row = row.flatMap(({ node: parent, left }) =>
				tree.childrenOf(parent).map(node => {
					const start = left;

					left += node.weights[side] * scale;
					return { node, left: start, width: left - start };
				}).filter(box => box.width >= NARROWEST));
		}

		this.largestChange = 0;
		for (const { node } of comparison ? this.rows.flat() : []) {
			const change = tree.shareOf(node, 0) - tree.shareOf(node, 1);

			this.largestChange = Math.max(this.largestChange, Math.abs(change));
		}
	}

	/**
	 * On the canvas.
	 * @param {number} depth
	 */
	topOf(depth) {
		const top = this.hangs ? depth * ROW : this.height - (depth + 1) * ROW;

		return Math.round(top - this.scroller.scrollTop);
	}

	/** @param {number} depth */
	scrollTo(depth) {
		const top = this.topOf(depth), overhang = top + ROW - this.scroller.clientHeight;

		this.scroller.scrollTop += Math.min(top, 0) + Math.max(overhang, 0);
	}

	/**
	 * @param {number} x
	 * @param {number} y
	 */
	nodeAt(x, y) {
		const rows = Math.floor((y - this.topOf(0)) / ROW);
		const row = this.rows[this.hangs ? rows : -rows] || [];
		const box = row.find(({ left, width }) => x >= left && x < left + width);

		return box ? box.node : null;
	}

	/**
	 * @param {View} view
	 * @param {TreeNode} node
	 */
	ownColour({ tree, dark }, node) {
		const { comparison, functions, kinds } = this.data;

		if (comparison) {
			const { value, isNoise } = tree.changeOf(node, comparison);
			const strength = 0.25 + 0.75 * Math.abs(value) / this.largestChange;
			const colour = value > 0 ? comparison.rise : comparison.fall;

			return blend(blend(comparison.noise, 0, dark ? 0.25 : 0),
				colour, isNoise ? 0 : strength);
		}
		if (node.id < 0)
			return kinds[0].colour;

		const [name, , kind] = functions[node.id];
		const shade = shadeOf(name);
		return blend(kinds[kind].colour, dark ? 0 : 0xffffff, shade * (dark ? 0.16 : 0.32));
	}

	/** @param {TreeNode} node */
	labelOf(node) {
		if (node.id < 0)
			return "all";

		const [name, , , reason] = this.data.functions[node.id];
		return reason ? `${name} (${this.data.reasons[reason].name})` : name;
	}

	/**
	 * @param {View} view
	 * @param {Box} box
	 * @param {number} letterWidth
	 */
	paintBox(view, { node, left, width }, letterWidth) {
		const { pen } = this;
		const top = this.topOf(node.depth), inner = width > 2 ? width - 1 : width;
		const matched = view.matches && view.matches[node.id];
		const room = Math.floor((width - 2 * PADDING) / letterWidth);
		const fades = node.depth < view.zoom.depth || (view.matches && !matched);

		pen.globalAlpha = fades ? 0.45 : 1;
		pen.fillStyle = cssColour(matched ? MATCH : this.ownColour(view, node));
		pen.fillRect(left, top, inner, ROW - 1);
		if (node.id >= 0 && this.data.functions[node.id][3]) {
			pen.fillStyle = this.hatching;
			pen.fillRect(left, top, inner, ROW - 1);
		}
		pen.globalAlpha = 1;

		if (room >= 3) {
			const label = this.labelOf(node);
			const shown = label.length > room ? label.slice(0, room - 1) + "…" : label;

			pen.fillStyle = fades && view.dark ? "#ffffff" : INK;
			pen.fillText(shown, left + PADDING, top + ROW / 2, width - PADDING);
		}
		if (node === view.selected) {
			pen.lineWidth = 2;
			pen.strokeStyle = view.dark ? "#ffffff" : INK;
			pen.strokeRect(left + 1, top + 1, Math.max(inner - 2, 1), ROW - 3);
		}
	}

	/** @param {View} view */
	paint(view) {
		const { canvas, pen } = this;
		const { clientWidth: width, clientHeight: height } = this.scroller;

		canvas.width = width * devicePixelRatio;
		canvas.height = height * devicePixelRatio;
		canvas.style.width = `${width}px`;
		canvas.style.height = `${height}px`;
		pen.scale(devicePixelRatio, devicePixelRatio);
		pen.font = `11px ${getComputedStyle(canvas).getPropertyValue("--code")}`;
		pen.textBaseline = "middle";

		const letterWidth = pen.measureText("m").width;
		this.rows.forEach((row, depth) => {
			if (this.topOf(depth) > -ROW && this.topOf(depth) < height)
				row.forEach(box => this.paintBox(view, box, letterWidth));
		});
	}
}
