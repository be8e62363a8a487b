// SPDX-License-Identifier: MIT
// Decides which functions a search means, for the page and for the SVG.
/* global withoutTemplates */
/* exported matchFunctions */
"use strict";

/** @typedef {{name: string, label: string, object: string}} Searchable */

/**
 * @typedef {object} Matches
 * @property {boolean[]} flags by function
 * @property {boolean} isPattern whether the search was read as a regular expression
 * @property {string} error why it is not a valid one; or empty
 */

/** Names that would mean something else as a pattern: "[libz.so.1] (stripped)", "operator|". */
const NAME_WITH_PUNCTUATION = /^\[[^\]]*\]( \(.*)?$|operator( new| delete)?[([*+|^]/;

/**
 * Brackets and ".so.6" may be left out, and a renamed "old=>new" has both its names.
 * @param {string} object
 */
function namesOfObject(object) {
	return [object, ...object.split("=>")]
		.flatMap(name => [name, name.replace(/^\[|\]$|\.so(\..*)?$/g, "")]);
}

/**
 * Such as "stripped"; or undefined for code that has a name.
 * @param {Searchable} code
 */
function reasonOf({ name, label }) {
	return name.startsWith("[") ? /\((.*?)\)/.exec(label.slice(name.length))?.[1] : undefined;
}

/**
 * An object or a reason matches by its whole name. A part of an object's name counts only if
 * nothing else matches, or "sym" would find all of [kernel.kallsyms].
 * @param {Searchable[]} functions
 * @param {string} source of a regular expression
 * @param {boolean} withReasons whether to search labels such as "[app] (stripped)"
 */
function flagMatches(functions, source, withReasons) {
	// The letter of an escape, as in \S, is no capital.
	const mode = /[A-Z]/.test(source.replace(/\\./g, "")) ? "" : "i";
	const part = new RegExp(source, mode), whole = new RegExp(`^(?:${source})$`, mode);
	const objects = [...new Set(functions.map(({ object }) => object))].filter(Boolean);
	const named = new Set(objects.filter(object =>
		namesOfObject(object).some(name => whole.test(name))));
	const isShortened = source.includes("…");
	const flags = functions.map(code => {
		const text = withReasons ? code.label : code.name, reason = reasonOf(code);

		return part.test(isShortened ? withoutTemplates(text) : text) ||
			named.has(code.object) || (reason !== undefined && whole.test(reason));
	});

	return flags.includes(true) ? flags
		: functions.map(({ object }) => object !== "" && part.test(object));
}

/**
 * A search is plain text if some name has that text. Otherwise, or between slashes, it is a
 * regular expression. Either ignores case unless it has a capital.
 * @param {Searchable[]} functions
 * @param {string} text
 * @returns {Matches}
 */
function matchFunctions(functions, text) {
	const escaped = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
	const flags = flagMatches(functions, escaped, text.includes("("));
	const [, between] = /^\/(.+)\/$/.exec(text) || [];

	if (flags.includes(true) ||
		(!between && (escaped === text || NAME_WITH_PUNCTUATION.test(text))))
		return { flags, isPattern: false, error: "" };
	try {
		const byPattern = flagMatches(functions, between || text, false);

		return { flags: byPattern, isPattern: true, error: "" };
	} catch (error) {
		// Some browsers repeat the pattern before the cause.
		const cause = String(error).replace(/^.*: /, "").toLowerCase();

		return { flags, isPattern: true, error: `Invalid pattern: ${cause}` };
	}
}
