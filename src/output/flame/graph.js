// SPDX-License-Identifier: MIT
// One flame graph on the page, and the frame that the pointer or the arrow keys have selected.
/* global Painter, element, make, describe, showTooltip, hideTooltip */
/* exported Graph */
"use strict";

/**
 * @typedef {object} GraphListener
 * @property {(graph: Graph) => void} selected
 * @property {(graph: Graph, node: TreeNode) => void} opened by a click or by Enter
 */

class Graph {
	/**
	 * @param {string} id of its canvas
	 * @param {Scene} scene
	 * @param {GraphListener} listener
	 */
	constructor(id, scene, listener) {
		const canvas = this.canvas = element(id, HTMLCanvasElement);

		this.painter = new Painter(canvas, scene);
		this.listener = listener;
		/** @type {TreeNode | null} */
		this.selected = null;
		this.outline = make("div", { className: "outline", hidden: true });
		this.painter.sheet.append(this.outline);
		/** @type {Details | null} of the frame under the pointer */
		this.hovered = null;

		canvas.addEventListener("mousemove", pointer => this.hover(pointer));
		canvas.addEventListener("mouseleave", () => this.hovered && this.select(null));
		canvas.addEventListener("focus", () => listener.selected(this));
		canvas.addEventListener("click", pointer => {
			const node = this.nodeUnder(pointer);

			if (node)
				listener.opened(this, node);
		});
		this.painter.scroller.addEventListener("scroll", () => this.painter.paint());
		new ResizeObserver(() => this.draw(this.scene)).observe(this.painter.scroller);
	}

	get scene() {
		return this.painter.scene;
	}

	/** The selected frame, or else the zoomed one. */
	get current() {
		return this.selected || this.scene.zoom;
	}

	/** @param {Scene} scene */
	draw(scene) {
		this.painter.layOut(scene);
		this.painter.paint();
		this.painter.place(this.outline, this.selected);
	}

	/** @param {Scene} scene */
	show(scene) {
		const hasMoved = scene.zoom !== this.scene.zoom;

		this.draw(scene);
		if (hasMoved) {
			this.painter.scrollTo(scene.zoom.depth);
			this.select(scene.zoom.parent ? scene.zoom : null);
		}
	}

	/** @param {TreeNode | null} node */
	select(node) {
		hideTooltip();
		this.hovered = null;
		this.selected = node;
		this.painter.place(this.outline, node);
		this.listener.selected(this);
	}

	/** @param {TreeNode} node */
	reveal(node) {
		this.painter.scrollTo(node.depth);
		this.select(node);
	}

	/** @param {MouseEvent} pointer */
	nodeUnder(pointer) {
		const { left, top } = this.canvas.getBoundingClientRect();

		return this.painter.nodeAt(pointer.clientX - left, pointer.clientY - top);
	}

	/** @param {MouseEvent} pointer */
	hover(pointer) {
		const node = this.nodeUnder(pointer), { view, tree } = this.scene;

		if (node ? node !== this.selected || !this.hovered : this.hovered) {
			this.select(node);
			this.hovered = node && describe(view, tree, node);
		}
		if (this.hovered)
			showTooltip(this.hovered, pointer);
		this.canvas.style.cursor = node ? "pointer" : "";
	}

	/**
	 * Selects a neighbour among the drawn frames. Away from the root, it is the widest child.
	 * @param {number} right
	 * @param {number} up
	 */
	move(right, up) {
		const from = this.current;
		const row = this.painter.rows[from.depth + (this.scene.hangs ? -up : up)] || [];
		const [to] = right
			? [row[row.findIndex(({ node }) => node === from) + right]]
			: row.filter(({ node }) => node.parent === from || node === from.parent)
				.sort((a, b) => b.width - a.width);

		this.canvas.focus();
		this.reveal(to ? to.node : from);
	}
}
