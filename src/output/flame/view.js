// SPDX-License-Identifier: MIT
// Works out what to show for the user's choices, and repeats only the steps that a change affects.
/* global Scope, Tree, Search, pick */
/* exported makeViewer, cached */
"use strict";

/**
 * @typedef {object} View
 * @property {Profile} profile
 * @property {State} state with its zooms cut to what the scope has
 * @property {Scope} scope
 * @property {Scope} allTimes the same without the time range
 * @property {Int32Array} zoomed the stacks of the scope that lie in both zooms
 * @property {Tree[]} trees the graph's; or the chosen function's callers, then its callees
 * @property {TreeNode | null} zoom the zoomed node, unless a function is chosen
 * @property {Search | null} search
 */

/**
 * Remembers a function's last result. Arrays among the arguments are compared by their contents.
 * @template {unknown[]} Args
 * @template Result
 * @param {(...args: Args) => Result} compute
 * @returns {(...args: Args) => Result}
 */
function cached(compute) {
	/** @type {{keys: unknown[], result: Result} | undefined} */
	let last;

	return (...args) => {
		const keys = args.map(arg => Array.isArray(arg) ? arg.join() : arg);

		if (!last || last.keys.some((key, i) => key !== keys[i]))
			last = { keys, result: compute(...args) };
		return last.result;
	};
}

/**
 * @param {Scope} scope
 * @param {number[]} zoom
 * @param {number[]} leafZoom
 */
function applyZooms(scope, zoom, leafZoom) {
	const outer = scope.profile.follow(scope.stacks, zoom, false);
	const inner = scope.profile.follow(outer.stacks, leafZoom, true);

	return { zoom: outer.path, leafZoom: inner.path, stacks: inner.stacks };
}

/**
 * The graph has only the samples in the other direction's zoom, so inverting it keeps the zoom.
 * @param {Scope} scope
 * @param {boolean} inverted
 * @param {number[]} otherZoom
 */
function makeGraphTree(scope, inverted, otherZoom) {
	const { stacks } = scope.profile.follow(scope.stacks, otherZoom, !inverted);

	return [new Tree(scope, stacks, inverted, -1)];
}

/**
 * @param {Scope} scope
 * @param {Int32Array} stacks
 * @param {number} id
 */
function makeCallTrees(scope, stacks, id) {
	const calling = pick(stacks, stack => scope.profile.find(stack, id) >= 0);

	return [new Tree(scope, calling, true, id), new Tree(scope, calling, false, id)];
}

/**
 * @param {Profile} profile
 * @returns {(state: State) => View}
 */
function makeViewer(profile) {
	/** @type {(event: number, pid: number, thread: number, range: number[]) => Scope} */
	const makeScope = (event, pid, thread, range) =>
		new Scope(profile, event, pid, thread, range);
	const allTimesFor = cached(makeScope), scopeFor = cached(makeScope);
	const zoomsFor = cached(applyZooms);
	const graphFor = cached(makeGraphTree), callsFor = cached(makeCallTrees);
	const searchFor = cached(/** @param {string} text */ text => new Search(profile, text));

	return state => {
		const { event, pid, thread, range, inverted, chosen } = state;
		const allTimes = allTimesFor(event, pid, thread, []);
		const scope = range.length ? scopeFor(event, pid, thread, range) : allTimes;
		const { zoom, leafZoom, stacks } = zoomsFor(scope, state.zoom, state.leafZoom);
		const trees = chosen >= 0 ? callsFor(scope, stacks, chosen)
			: graphFor(scope, inverted, inverted ? zoom : leafZoom);
		const text = state.search.trim();

		return {
			profile, scope, allTimes, trees,
			state: { ...state, zoom, leafZoom },
			zoomed: stacks,
			zoom: chosen >= 0 ? null : trees[0].nodeAt(inverted ? leafZoom : zoom),
			search: text ? searchFor(text) : null,
		};
	};
}
