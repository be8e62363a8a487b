// SPDX-License-Identifier: MIT
// What the page says about one frame: its label, its tooltip, and the footer.
/* global AFTER, BEFORE, percent, signedPercent, element, make, fill */
/* exported labelOf, describe, showFooter, showTooltip, hideTooltip */
"use strict";

/**
 * @typedef {object} Details
 * @property {string} name
 * @property {string} place the kind of code and its object; or empty
 * @property {string[]} figures
 * @property {string[]} notes why a name is missing, and what to do
 */

/**
 * The root of a graph says so if it has only the samples of the other direction's zoom.
 * @param {View} view
 */
function rootLabel({ profile, state }) {
	const path = state.inverted ? state.zoom : state.leafZoom;
	const names = path.map(id => profile.functions[id].name);

	if (!names.length)
		return "all";
	return state.inverted ? `all under ${names.pop()}` : `all in ${names.join(" ← ")}`;
}

/**
 * @param {View} view
 * @param {TreeNode} node
 */
function labelOf(view, node) {
	const { functions, data: { comparison } } = view.profile;
	const label = node.id < 0 ? rootLabel(view) : functions[node.id].label;
	const change = comparison && view.scope.changeOf(node.counts, comparison);

	return change && change.mark && !change.isNoise ? `${label} (${change.mark})` : label;
}

/**
 * In a narrowed scope, a share comes with that of all samples of the event.
 * @param {Scope} scope
 * @param {Counts} counts
 * @param {number} side
 */
function shareText(scope, counts, side) {
	const ofAll = scope.isNarrowed
		? ` (${percent(scope.shareOf(counts, side, scope.whole))} of all)` : "";

	return `${percent(scope.shareOf(counts, side))}${ofAll}, ` +
		scope.amountText(counts, side);
}

/**
 * @param {Scope} scope
 * @param {Counts} total
 * @param {Counts} self
 */
function figuresOf(scope, total, self) {
	const { comparison } = scope.profile.data;
	const figures = [];

	if (comparison) {
		const { value, isNoise, isOfWhole, mark } = scope.changeOf(total, comparison);
		const change = `Change ${signedPercent(value)}${isOfWhole ? " of all" : ""}`;

		figures.push([change, mark, isNoise && "within noise"].filter(Boolean).join(", "),
			`Before ${shareText(scope, total, BEFORE)}`,
			`After ${shareText(scope, total, AFTER)}`);
		if (self.samples[AFTER] || self.samples[BEFORE]) {
			figures.push(`Self ${percent(scope.shareOf(self, BEFORE))} → ` +
				percent(scope.shareOf(self, AFTER)));
		}
	} else {
		figures.push(`Total ${shareText(scope, total, AFTER)}`);
		if (self.samples[AFTER])
			figures.push(`Self ${shareText(scope, self, AFTER)}`);
	}
	return figures;
}

/**
 * @param {View} view
 * @param {Tree} tree
 * @param {TreeNode} node
 * @returns {Details}
 */
function describe(view, tree, node) {
	const { functions, data: { kinds, reasons } } = view.profile;
	const self = tree.selfOf(node), figures = figuresOf(view.scope, node.counts, self);

	if (node.id < 0)
		return { name: rootLabel(view), place: "", figures, notes: [] };

	const { name, object, kind, reason, inlined, advice, callerAdvice } = functions[node.id];
	const isCaller = node.counts.samples.some((count, side) => count > self.samples[side]);
	const where = inlined ? "inlined in" : "in";
	const place = kind && object ? `${kinds[kind].title} code, ${where} ${object}` : "";
	const notes = [reason ? `No name: ${reasons[reason].text}.` : "",
		isCaller && callerAdvice || advice];

	return { name, place, figures, notes: notes.filter(Boolean) };
}

/** @param {Details} details */
function showFooter({ name, place, figures, notes }) {
	fill("name", name);
	element("name", HTMLElement).title = name;
	fill("place", place);
	fill("figures", ...figures.map(figure => make("span", {}, figure)));
	fill("notes", notes.join(" "));
}

/**
 * Beside the pointer, and inside the window.
 * @param {Details} details
 * @param {MouseEvent} pointer
 */
function showTooltip({ name, place, figures, notes }, pointer) {
	const tooltip = element("tooltip", HTMLElement), gap = 14;

	tooltip.replaceChildren(...[name, place, ...figures].filter(Boolean)
		.map(line => make("div", {}, line)), ...notes.map(note => make("p", {}, note)));
	tooltip.hidden = false;

	const { offsetWidth: width, offsetHeight: height } = tooltip;
	const below = pointer.clientY + gap, above = pointer.clientY - gap - height;
	const left = Math.min(pointer.clientX + gap, innerWidth - width - gap);
	tooltip.style.left = `${Math.max(left, 0)}px`;
	tooltip.style.top = `${below + height < innerHeight ? below : Math.max(above, 0)}px`;
}

function hideTooltip() {
	element("tooltip", HTMLElement).hidden = true;
}
