// SPDX-License-Identifier: MIT
// The lines above the graph: the totals, what narrows the view, the legend and the search's result.
/* global AFTER, BEFORE, MOST_MATCHES, pick, percent, countText, element, make, fill,
	cssColour, briefName */
/* exported showScope, showLegend, showMatched */
"use strict";

/**
 * One figure, or in a comparison "before → after".
 * @param {View} view
 * @param {(side: number) => string} textOf
 */
function bySide({ profile }, textOf) {
	return profile.data.comparison ? `${textOf(BEFORE)} → ${textOf(AFTER)}` : textOf(AFTER);
}

/** @param {View} view */
function samplesText(view) {
	return bySide(view, side => view.scope.total.samples[side].toLocaleString("en"));
}

/**
 * Says what the percentages are shares of, if not of the whole recording.
 * @param {View} view
 */
function baseText(view) {
	const { scope, profile: { data } } = view;
	const count = samplesText(view);
	const share = bySide(view, side => percent(scope.shareOf(scope.total, side, scope.whole)));
	const all = data.filtered ? "all that pass the filter" : "all";

	if (!scope.stacks.length)
		return "No samples match these choices.";
	if (scope.isNarrowed)
		return `Percentages are of the chosen samples: ${count}, or ${share} of ${all}.`;
	return data.filtered ? "Percentages are of the samples that pass the filter." : "";
}

/**
 * Each choice that narrows the view gets a button that undoes it.
 * @param {View} view
 * @param {string} process its name, or "" for all
 * @param {(changes: Partial<State>) => void} change
 */
function showScope(view, process, change) {
	const { profile, scope, state: { event, range, zoom, leafZoom, chosen } } = view;
	const times = profile.rangeText(range);
	const recording = profile.data.comparison ? " of the second recording" : "";
	/** @param {number} id */
	const nameOf = id => briefName(profile.functions[id].name);
	/** @type {[string, Partial<State>][]} */
	const choices = [
		[process, { pid: -1, thread: -1 }],
		[times && `${times}${recording}`, { range: [] }],
		[zoom.length ? `Under ${nameOf(zoom[zoom.length - 1])}` : "", { zoom: [] }],
		[leafZoom.length ? `In ${leafZoom.map(nameOf).join(" ← ")}` : "", { leafZoom: [] }],
		[chosen >= 0 ? `Calls of ${nameOf(chosen)}` : "", { chosen: -1 }],
	];
	const count = profile.data.comparison && !scope.waits ? `${samplesText(view)} samples`
		: bySide(view, side => scope.amountText(scope.total, side));

	fill("totals", `${count} of ${profile.data.events[event]}`);
	fill("base", baseText(view));
	fill("choices", ...choices.filter(([text]) => text).map(([text, undo]) =>
		make("button", { title: `Undo: ${text}`, onclick: () => change(undo) },
			make("span", {}, text))));
}

/**
 * @param {string} title
 * @param {number | null} colour null for the hatching of frames without a name
 * @param {string} [remark]
 */
function legendEntry(title, colour, remark = "") {
	const swatch = make("i", { className: colour === null ? "unnamed" : "" });

	if (colour !== null)
		swatch.style.background = cssColour(colour);
	return make("li", {}, swatch, title,
		make("small", { title: "The samples that were taken in this code" }, remark));
}

/**
 * Each kind of code comes with the share of the zoom's samples that were taken in it.
 * @param {Scope} scope
 * @param {Int32Array} zoomed
 */
function showLegend(scope, zoomed) {
	const { profile } = scope, { functions, data: { comparison, kinds } } = profile;
	const present = new Set(functions.map(({ kind }) => kind));
	const byKind = kinds.map(() => 0), weights = scope.weights[AFTER];
	const wallClock = !comparison && scope.waits && scope.waits.isWallClock && scope.waits;
	const firstKind = wallClock ? wallClock.firstKind : 1;
	let all = 0, unnamed = 0;

	for (let i = 0; i < zoomed.length; i++) {
		const { kind, reason } = functions[profile.leafOf(zoomed[i])];
		const weight = weights[zoomed[i]];

		all += weight;
		byKind[kind] += weight;
		unnamed += reason ? weight : 0;
	}

	/** @param {number} weight */
	const share = weight => `${(100 * weight / (all || 1)).toFixed(1)}%`;
	const entries = comparison ? [
		legendEntry("More than before", comparison.rise),
		legendEntry("Less than before", comparison.fall),
		legendEntry("Within noise", comparison.noise),
	] : kinds.flatMap(({ title, colour }, kind) =>
		kind >= firstKind && present.has(kind)
			? [legendEntry(title, colour, share(byKind[kind]))] : []);

	if (wallClock) {
		const off = all * scope.offCpuShareOf(zoomed, wallClock);

		entries.unshift(legendEntry("On CPU", wallClock.on, share(all - off)),
			legendEntry("Both", wallClock.mixed),
			legendEntry("Off CPU", wallClock.off, share(off)));
	}
	if (functions.some(({ reason }) => reason))
		entries.push(legendEntry("No name", null, share(unnamed)));
	if (!comparison && zoomed.length < scope.stacks.length)
		entries.push(make("li", {}, make("small", {}, "of the zoom")));
	fill("legend", ...entries);
}

/**
 * @param {View} view
 * @param {Search} search
 */
function matchedText(view, search) {
	const { scope, zoomed } = view, { error, isPattern } = search.matches;
	/** @type {(stacks: Int32Array) => string} */
	const shareIn = stacks => {
		const matched = scope.sum(pick(stacks, stack => search.hasMatch(stack)));
		const all = scope.sum(stacks);

		return bySide(view, side => percent(scope.shareOf(matched, side, all)));
	};

	if (error)
		return error;
	if (!scope.stacks.some(stack => search.hasMatch(stack)))
		return "No match";
	return `${isPattern ? "Pattern matched" : "Matched"} ${shareIn(scope.stacks)}` +
		(zoomed.length < scope.stacks.length ? `, ${shareIn(zoomed)} of the zoom` : "");
}

/**
 * @param {View} view
 * @param {{frames: TreeNode[], hasMore: boolean}} found
 * @param {number} at the index of the frame that was last stepped to, or -1
 */
function showMatched(view, { frames, hasMore }, at) {
	const { search } = view;
	const count = hasMore ? `${MOST_MATCHES.toLocaleString("en")}+ frames`
		: countText(frames.length, "frame");

	fill("matched", search ? matchedText(view, search) : "");
	fill("position", at < 0 ? count : `${at + 1} of ${count}`);
	element("steps", HTMLElement).hidden = !frames.length;
	element("search", HTMLElement).setAttribute("aria-invalid",
		String(Boolean(search && search.matches.error)));
}
