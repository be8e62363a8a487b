// SPDX-License-Identifier: MIT
// A call tree over stacks. A node finds its children only when it is asked for them, so the work
// follows what is drawn rather than the size of the recording.
/* global pick */
/* exported Tree */
"use strict";

/**
 * @typedef {object} TreeNode
 * @property {number} id of its function; -1 for a root that stands for all stacks
 * @property {number} depth
 * @property {TreeNode | null} parent
 * @property {TreeNode[] | null} children null until they are asked for
 * @property {Counts} counts
 * @property {number} from its stacks are those of the tree from this index
 * @property {number} to up to this one
 */

class Tree {
	/**
	 * @param {Scope} scope
	 * @param {Int32Array} stacks
	 * @param {boolean} inverted whether a node's children are its callers, not its callees
	 * @param {number} id the root's function, which every stack has; or -1 for whole stacks
	 */
	constructor(scope, stacks, inverted, id) {
		const { profile } = scope, { start } = profile;

		this.scope = scope;
		this.inverted = inverted;
		this.step = inverted ? -1 : 1;
		/** Reordered as nodes are split, so that each node's stacks lie together. */
		this.stacks = stacks.slice();
		/** By stack: the root's index in the profile's frames. */
		this.origin = new Int32Array(profile.count);
		for (const stack of stacks) {
			const outside = inverted ? start[stack + 1] : start[stack] - 1;

			this.origin[stack] = id < 0 ? outside : profile.find(stack, id);
		}
		/** @type {TreeNode} */
		this.root = {
			id, depth: 0, parent: null, children: null, counts: scope.sum(stacks),
			from: 0, to: stacks.length,
		};

		// Scratch space for split().
		this.ids = new Int32Array(stacks.length);
		this.unsorted = new Int32Array(stacks.length);
		this.places = new Int32Array(profile.functions.length + 1);
	}

	/** @param {TreeNode} node */
	stacksOf(node) {
		return this.stacks.subarray(node.from, node.to);
	}

	/**
	 * In the order of their names.
	 * @param {TreeNode} node
	 */
	childrenOf(node) {
		return node.children || (node.children = this.split(node));
	}

	/**
	 * A counting sort of the node's stacks by their next function.
	 * @param {TreeNode} node
	 */
	split(node) {
		const { stacks, origin, ids, unsorted, places, scope } = this;
		const { frames, start } = scope.profile;
		const depth = node.depth + 1, distance = depth * this.step;
		const ended = places.length - 1; // the id for a stack without a next function
		const present = [];

		for (let i = node.from; i < node.to; i++) {
			const stack = unsorted[i] = stacks[i], at = origin[stack] + distance;

			ids[i] = at >= start[stack] && at < start[stack + 1] ? frames[at] : ended;
			if (!places[ids[i]]++)
				present.push(ids[i]);
		}

		let end = node.from;
		for (const id of present.sort((a, b) => a - b)) {
			const size = places[id];

			places[id] = end;
			end += size;
		}
		for (let i = node.from; i < node.to; i++)
			stacks[places[ids[i]]++] = unsorted[i];

		const children = [];
		let from = node.from;
		for (const id of present) {
			const to = places[id];

			if (id !== ended) {
				children.push({
					id, depth, from, to, parent: node, children: null,
					counts: scope.sum(stacks, from, to),
				});
			}
			places[id] = 0;
			from = to;
		}
		return children;
	}

	/**
	 * The part of a node's samples that were taken in its own code.
	 * @param {TreeNode} node
	 */
	selfOf(node) {
		const { profile } = this.scope, distance = node.depth * this.step;

		return this.scope.sum(pick(this.stacksOf(node), stack => node.parent
			? this.origin[stack] + distance === profile.start[stack + 1] - 1
			: profile.leafOf(stack) === node.id));
	}

	/**
	 * The function ids from below the root to a node.
	 * @param {TreeNode} node
	 */
	pathTo(node) {
		const path = [];

		for (let at = node; at.parent; at = at.parent)
			path.push(at.id);
		return path.reverse();
	}

	/** @param {number[]} path which some stack of the tree has */
	nodeAt(path) {
		return path.reduce((node, id) =>
			this.childrenOf(node).find(child => child.id === id) || node, this.root);
	}
}
