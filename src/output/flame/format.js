// SPDX-License-Identifier: MIT
// Numbers and names as text.
/* exported percent, signedPercent, countText, withoutTemplates, fitLabel, briefName */
"use strict";

/** @param {number} share from 0 to 1 */
function percent(share) {
	return `${(100 * share).toFixed(2)}%`;
}

/** @param {number} change */
function signedPercent(change) {
	return `${change < 0 ? "" : "+"}${percent(change)}`;
}

/**
 * Such as "1 sample" or "1,200 samples".
 * @param {number} count
 * @param {string} noun
 */
function countText(count, noun) {
	return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * "std::map<int, std::pair<int, int> >::find" becomes "std::map<…>::find".
 * @param {string} name
 */
function withoutTemplates(name) {
	let depth = 0, short = "";

	for (const [token] of name.matchAll(/\boperator(?:<=>|<<?=?|>>?=?|->)|[-=]>|\w+<?|[^]/g)) {
		const opens = /^(?!operator<)\w+<$/.test(token) || (depth > 0 && token === "<");

		if (!depth)
			short += opens ? `${token}…>` : token;
		if (opens)
			depth++;
		else if (depth && token === ">")
			depth--;
	}
	return depth ? name : short;
}

/**
 * A label that is too long loses its template arguments first, and then its end.
 * @param {string} label
 * @param {number} room in characters
 */
function fitLabel(label, room) {
	const short = label.length > room ? withoutTemplates(label) : label;

	return short.length > room ? `${short.slice(0, room - 1)}…` : short;
}

/**
 * For text that the style sheet cuts at its end.
 * @param {string} name
 */
function briefName(name) {
	return name.length > 32 ? withoutTemplates(name) : name;
}
