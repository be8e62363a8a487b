// SPDX-License-Identifier: MIT
// Finds the stacks and the frames that a search matches.
/* global matchFunctions */
/* exported Search, MOST_MATCHES */
"use strict";

/** How many frames can be stepped through. */
const MOST_MATCHES = 1000;

class Search {
	/**
	 * @param {Profile} profile
	 * @param {string} text
	 */
	constructor(profile, text) {
		const { frames, start, count } = profile;

		this.matches = matchFunctions(profile.functions, text);
		/** By stack: the index in the profile's frames of its first match, or -1. */
		this.outermost = new Int32Array(count).fill(-1);
		/** The same for its last match. */
		this.innermost = new Int32Array(count).fill(-1);

		const flags = Uint8Array.from(this.matches.flags, Number);
		for (let stack = 0; stack < count; stack++) {
			let first = start[stack], last = start[stack + 1] - 1;

			while (first <= last && !flags[frames[first]])
				first++;
			if (first > last)
				continue;
			while (!flags[frames[last]])
				last--;
			this.outermost[stack] = first;
			this.innermost[stack] = last;
		}
	}

	/** @param {number} stack */
	hasMatch(stack) {
		return this.outermost[stack] >= 0;
	}

	/**
	 * Whether a node or one of its descendants matches.
	 * @param {Tree} tree
	 * @param {TreeNode} node
	 */
	leadsToMatch(tree, node) {
		const farthest = tree.inverted ? this.outermost : this.innermost;

		for (let i = node.from; i < node.to; i++) {
			const stack = tree.stacks[i], at = farthest[stack];

			if (at >= 0 && (at - tree.origin[stack]) * tree.step >= node.depth)
				return true;
		}
		return false;
	}

	/**
	 * The matching frames, the widest first, with those too narrow to draw. Each round opens
	 * narrower nodes than the last, so a tree with very many matches is not opened in full.
	 * @param {Tree} tree
	 * @param {string} widths
	 */
	framesIn(tree, widths) {
		/** @param {TreeNode} node */
		const widthOf = node => tree.scope.widthOf(node.counts, widths);
		const found = [];
		let waiting = [tree.root];

		for (let least = 1; waiting.length && found.length <= MOST_MATCHES; least /= 2) {
			const open = waiting;

			waiting = [];
			for (let node; (node = open.pop());) {
				if (widthOf(node) < least) {
					if (widthOf(node))
						waiting.push(node);
					continue;
				}
				if (this.matches.flags[node.id])
					found.push(node);
				for (const child of tree.childrenOf(node)) {
					if (this.leadsToMatch(tree, child))
						open.push(child);
				}
			}
		}
		found.sort((a, b) => widthOf(b) - widthOf(a) ||
			a.from - b.from || a.depth - b.depth);
		return {
			frames: found.slice(0, MOST_MATCHES), hasMore: found.length > MOST_MATCHES,
		};
	}
}
