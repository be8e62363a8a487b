// SPDX-License-Identifier: MIT
// Lays a tree out, and draws the rows that are scrolled into view on a canvas.
/* global clearCanvas, cssColour, isDark, codeColour, changeColour, wallClockColour,
	makeHatching, labelOf,
	fitLabel */
/* exported Painter */
"use strict";

const ROW = 19; // pixels, like the next two
const NARROWEST = 0.4;
const PADDING = 5;
const INK = "#14171d";
const MATCH = 0xf25cb8;

/** @typedef {{node: TreeNode, left: number, width: number}} Box */

/**
 * @typedef {object} Scene
 * @property {View} view
 * @property {Tree} tree
 * @property {TreeNode} zoom the node that fills the width
 * @property {boolean} hangs whether the root is at the top
 */

class Painter {
	/**
	 * @param {HTMLCanvasElement} canvas which sticks to the top of the scroller
	 * @param {Scene} scene
	 */
	constructor(canvas, scene) {
		this.canvas = canvas;
		/** The canvas's parent, which is as high as all rows. */
		this.sheet = /** @type {HTMLElement} */ (canvas.parentElement);
		this.scroller = /** @type {HTMLElement} */ (this.sheet.parentElement);
		this.scene = scene;
		this.hatching = makeHatching();
		/** @type {Box[][]} by depth, and from the left */
		this.rows = [];
		this.height = 0;
		this.scrollRange = 0;
		this.largestChange = 0;
	}

	/**
	 * Keeps the scroll position, counted from the root.
	 * @param {Scene} scene
	 */
	layOut(scene) {
		const { scroller } = this, { scrollTop } = scroller;
		// If the window has grown, the browser has already scrolled to suit it.
		const range = Math.min(this.scrollRange, this.height - scroller.clientHeight);
		const fromRoot = this.scene.hangs ? scrollTop : Math.max(range - scrollTop, 0);

		this.scene = scene;
		this.fillRows(scroller.clientWidth);
		this.findLargestChange();
		this.height = Math.max(this.rows.length * ROW, scroller.clientHeight);
		this.sheet.style.height = `${this.height}px`;
		this.scrollRange = this.height - scroller.clientHeight;
		scroller.scrollTop = scene.hangs ? fromRoot : this.scrollRange - fromRoot;
	}

	/** @param {number} fullWidth */
	fillRows(fullWidth) {
		const { view: { scope, state: { widths } }, tree, zoom } = this.scene;
		const scale = fullWidth / (scope.widthOf(zoom.counts, widths) || 1);

		this.rows = [];
		for (let node = zoom.parent; node; node = node.parent)
			this.rows[node.depth] = [{ node, left: 0, width: fullWidth }];

		// Depth first, which keeps a subtree's stacks in the processor's cache.
		const waiting = [{ node: zoom, left: 0, width: fullWidth }];
		for (let box; (box = waiting.pop());) {
			const { depth } = box.node, children = [];
			let { left } = box;

			this.rows[depth] = this.rows[depth] || [];
			this.rows[depth].push(box);
			for (const node of tree.childrenOf(box.node)) {
				const width = scope.widthOf(node.counts, widths) * scale;

				if (width >= NARROWEST)
					children.push({ node, left, width });
				left += width;
			}
			waiting.push(...children.reverse());
		}
	}

	findLargestChange() {
		const { scope, profile: { data: { comparison } } } = this.scene.view;

		this.largestChange = !comparison ? 0 : this.rows.flat().reduce((most, { node }) =>
			Math.max(most, Math.abs(scope.changeOf(node.counts, comparison).value)), 0);
	}

	/**
	 * Where a row starts on the canvas.
	 * @param {number} depth
	 */
	topOf(depth) {
		const top = this.scene.hangs ? depth * ROW : this.height - (depth + 1) * ROW;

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
		const row = this.rows[this.scene.hangs ? rows : -rows] || [];
		const box = row.find(({ left, width }) => x >= left && x < left + width);

		return box ? box.node : null;
	}

	/** @param {TreeNode} node */
	colourOf(node) {
		const { scope, profile } = this.scene.view, { comparison, kinds } = profile.data;
		const code = profile.functions[node.id], { waits } = scope;

		if (comparison) {
			return changeColour(comparison, scope.changeOf(node.counts, comparison),
				this.largestChange);
		}
		if (waits && waits.isWallClock && !(code && code.kind >= waits.firstKind)) {
			return wallClockColour(waits,
				scope.offCpuShareOf(this.scene.tree.stacksOf(node), waits));
		}
		return code ? codeColour(kinds[code.kind].colour, code.name) : kinds[0].colour;
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Box} box
	 * @param {number} top
	 * @param {number} letterWidth
	 */
	paintBox(context, { node, left, width }, top, letterWidth) {
		const { view, zoom } = this.scene, inner = width > 2 ? width - 1 : width;
		const matched = view.search && view.search.matches.flags[node.id];
		const room = Math.floor((width - 2 * PADDING) / letterWidth);
		const fades = node.depth < zoom.depth || (view.search && !matched);

		context.globalAlpha = fades ? 0.45 : 1;
		context.fillStyle = cssColour(matched ? MATCH : this.colourOf(node));
		context.fillRect(left, top, inner, ROW - 1);
		if (node.id >= 0 && view.profile.functions[node.id].reason) {
			context.fillStyle = this.hatching;
			context.fillRect(left, top, inner, ROW - 1);
		}
		context.globalAlpha = 1;

		if (room >= 3) {
			const shown = fitLabel(labelOf(view, node), room);

			context.fillStyle = fades && isDark() ? "#ffffff" : INK;
			context.fillText(shown, left + PADDING, top + ROW / 2, width - PADDING);
		}
	}

	paint() {
		const { clientWidth: width, clientHeight: height } = this.scroller;
		const context = clearCanvas(this.canvas, width, height);
		const letterWidth = context.measureText("m").width;

		this.canvas.style.width = `${width}px`;
		this.canvas.style.height = `${height}px`;
		this.rows.forEach((row, depth) => {
			const top = this.topOf(depth);

			if (top > -ROW && top < height)
				row.forEach(box => this.paintBox(context, box, top, letterWidth));
		});
	}

	/**
	 * Moves an element of the sheet over a node, which marks it without painting again.
	 * @param {HTMLElement} outline
	 * @param {TreeNode | null} node
	 */
	place(outline, node) {
		const box = node && (this.rows[node.depth] || []).find(each => each.node === node);

		outline.hidden = !box;
		if (box) {
			const top = this.topOf(box.node.depth) + this.scroller.scrollTop;

			outline.style.left = `${box.left}px`;
			outline.style.top = `${top}px`;
			outline.style.width = `${box.width}px`;
			outline.style.height = `${ROW}px`;
		}
	}
}
