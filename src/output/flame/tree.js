// SPDX-License-Identifier: MIT
// The counted stacks, and the tree over them. A node finds its children only when it is wide
// enough to be drawn, so the work follows the size of the window rather than of the recording.
/* exported readStacks, Tree */
"use strict";

/**
 * What page.c writes.
 * @typedef {object} Data
 * @property {boolean} inverted
 * @property {{title: string, colour: number}[]} kinds the first is no code
 * @property {{name: string, text: string}[]} reasons the first is none
 * @property {Comparison} [comparison]
 * @property {string[]} events
 * @property {[name: string, object: string, kind: number, reason: number, inlined: number][]
 *	} functions sorted by name
 * @property {number[]} stacks for each: its event; its pid + 1; samples and period of each side;
 *	how many functions it shares with the one before; how many follow; and those
 */

/** @typedef {{rise: number, fall: number, noise: number, standardErrors: number}} Comparison */

/**
 * Each count has two sides: the recording, and its baseline.
 * @typedef {{samples: number[], weights: number[]}} Counts
 */

/**
 * @typedef {Counts & {event: number, pid: number, path: number[]}} Stack
 * Its path lists functions from the thread's name to the leaf.
 */

/**
 * @typedef {object} Place
 * @property {number} id of its function; -1 for the root
 * @property {number} depth
 * @property {TreeNode | null} parent
 * @property {Stack[]} stacks those that pass through it
 * @property {TreeNode[] | null} children null until they are asked for
 */

/** @typedef {Counts & Place} TreeNode */

/**
 * @param {Data} data
 * @returns {Stack[]}
 */
function readStacks(data) {
	const numbers = data.stacks;
	/** @type {Stack[]} */
	const stacks = [];
	/** @type {number[]} */
	let path = [];

	for (let at = 0; at < numbers.length;) {
		const event = numbers[at++], pid = numbers[at++] - 1;
		const samples = [0, 0], weights = [0, 0];

		for (let side = 0; side < (data.comparison ? 2 : 1); side++) {
			samples[side] = numbers[at++];
			weights[side] = numbers[at++];
		}
		path = path.slice(0, numbers[at++]);
		for (let count = numbers[at++]; count; count--)
			path.push(numbers[at++]);
		stacks.push({ event, pid, samples, weights, path });
	}
	weighEventsWithoutPeriods(stacks);
	return stacks;
}

/** @param {Stack[]} stacks */
function weighEventsWithoutPeriods(stacks) {
	for (const side of [0, 1]) {
		const weighed = new Set();

		for (const stack of stacks) {
			if (stack.weights[side])
				weighed.add(stack.event);
		}
		for (const stack of stacks) {
			if (!weighed.has(stack.event))
				stack.weights[side] = stack.samples[side];
		}
	}
}

/**
 * @param {number} id
 * @param {TreeNode | null} parent
 * @returns {TreeNode}
 */
function makeNode(id, parent) {
	const depth = parent ? parent.depth + 1 : 0;

	return { id, depth, parent, stacks: [], children: null, samples: [0, 0], weights: [0, 0] };
}

/**
 * @param {TreeNode} node
 * @param {Stack} stack
 */
function addStack(node, stack) {
	node.stacks.push(stack);
	for (let side = 0; side < 2; side++) {
		node.samples[side] += stack.samples[side];
		node.weights[side] += stack.weights[side];
	}
}

class Tree {
	/**
	 * @param {Stack[]} stacks
	 * @param {boolean} inverted
	 */
	constructor(stacks, inverted) {
		this.inverted = inverted;
		this.root = makeNode(-1, null);
		for (const stack of stacks)
			addStack(this.root, stack);
	}

	/**
	 * In the order of their names.
	 * @param {TreeNode} node
	 */
	childrenOf(node) {
		if (node.children)
			return node.children;

		/** @type {Map<number, TreeNode>} */
		const found = new Map();
		for (const stack of node.stacks) {
			const rest = stack.path.length - node.depth;
			if (!rest)
				continue;

			const id = stack.path[this.inverted ? rest - 1 : node.depth];
			let child = found.get(id);
			if (!child)
				found.set(id, child = makeNode(id, node));
			addStack(child, stack);
		}
		node.children = [...found.values()].sort((a, b) => a.id - b.id);
		return node.children;
	}

	/**
	 * The part of a node's samples that ended in it.
	 * @param {TreeNode} node
	 * @param {number} side
	 */
	selfOf(node, side) {
		const self = makeNode(node.id, null);

		for (const stack of node.stacks) {
			if (node.depth === (this.inverted ? 1 : stack.path.length))
				addStack(self, stack);
		}
		return { samples: self.samples[side], share: this.shareOf(self, side) };
	}

	/**
	 * @param {Counts} counts
	 * @param {number} side
	 */
	shareOf(counts, side) {
		return counts.weights[side] / (this.root.weights[side] || 1);
	}

	/**
	 * A stack counts once, however many of its frames match.
	 * @param {TreeNode} node
	 * @param {(stack: Stack) => boolean} matches
	 * @returns {Counts}
	 */
	count(node, matches) {
		const sum = makeNode(node.id, null);

		for (const stack of node.stacks) {
			if (matches(stack))
				addStack(sum, stack);
		}
		return sum;
	}

	/**
	 * How a node's share has changed, and whether the test of two proportions calls that noise.
	 * @param {TreeNode} node
	 * @param {Comparison} comparison
	 */
	changeOf(node, comparison) {
		const [m, n] = this.root.samples;
		const after = this.shareOf(node, 0), before = this.shareOf(node, 1);
		const pooled = (before * n + after * m) / (n + m);
		const error = Math.sqrt(Math.abs(pooled * (1 - pooled)) * (1 / n + 1 / m));
		const value = after - before;

		return { value, isNoise: !(Math.abs(value) > comparison.standardErrors * error) };
	}
}
