// SPDX-License-Identifier: MIT
// How the page and the SVG spell their views in a URL's fragment.
/* exported Keys, readFragment, writeFragment, setFragment */
"use strict";

/**
 * A plus sign is itself, as in "operator+", and not a space as in a form.
 * @param {string} fragment
 */
function readFragment(fragment) {
	return new URLSearchParams(fragment.slice(1).replace(/\+/g, "%2B"));
}

/** @param {URLSearchParams} query */
function writeFragment(query) {
	return `#${String(query).replace(/\+/g, "%20")}`;
}

const RETRY_MS = 1000;
let retry = 0;

addEventListener("popstate", () => clearTimeout(retry));

/**
 * Browsers limit how often the history may change, which a held key exceeds. Safari and Firefox
 * then throw, and Chromium does nothing. The latest fragment is tried again until it is taken.
 * @param {string} fragment
 * @param {boolean} replaces whether it takes the place of the current entry
 */
function setFragment(fragment, replaces) {
	const { href } = new URL(fragment, location.href);

	clearTimeout(retry);
	try {
		history[replaces ? "replaceState" : "pushState"](null, "", href);
	} catch (error) {
		if (!(error instanceof DOMException))
			throw error;
	}
	if (location.href !== href)
		retry = setTimeout(() => setFragment(fragment, replaces), RETRY_MS);
}

/** Gives each of a list of things a text of its own, and finds it again by that. */
class Keys {
	/** @param {{name: string, object?: string}[]} things */
	constructor(things) {
		/** @type {Map<string, number>} */
		const uses = new Map();

		for (const { name } of things)
			uses.set(name, (uses.get(name) || 0) + 1);
		this.things = things;
		/** @type {Map<string, number>} */
		this.ids = new Map();
		this.texts = things.map(({ name, object }, id) => {
			const base = object && uses.get(name) !== 1 ? `${name}@${object}` : name;
			let text = base;

			for (let copy = 2; this.ids.has(text); copy++)
				text = `${base}~${copy}`;
			this.ids.set(text, id);
			return text;
		});
	}

	/**
	 * The ids that a text may mean. Another page may have spelled the same thing with or
	 * without its object, or by one of the names in "old=>new".
	 * @param {string} text
	 */
	meanings(text) {
		const exact = this.ids.get(text);

		return exact !== undefined ? [exact] : this.things.flatMap(({ name, object }, id) =>
			(object ? [name, ...object.split("=>").map(each => `${name}@${each}`)]
				: name.split("=>")).includes(text) ? [id] : []);
	}

	/** @param {string} text */
	find(text) {
		const ids = this.meanings(text);

		return ids.length === 1 ? ids[0] : undefined;
	}
}
