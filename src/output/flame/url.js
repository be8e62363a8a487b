// SPDX-License-Identifier: MIT
// Keeps the user's choices in the URL's fragment. It holds names rather than ids, so a link still
// works after the page has been made again.
/* global COLUMNS, Keys, readFragment, writeFragment */
/* exported UrlCodec */
"use strict";

/**
 * @typedef {object} State
 * @property {number} event
 * @property {number} pid or -1 for all
 * @property {number} thread the id of a thread's name, or -1 for all
 * @property {number[]} range the first slice and the one after the last; or empty for all
 * @property {boolean} inverted
 * @property {number[]} zoom the zoomed path of the upright graph, from the thread's name
 * @property {number[]} leafZoom that of the inverted graph, from the leaf. Both always apply.
 * @property {string} search
 * @property {string} widths in a comparison: "both", "after" or "before"
 * @property {string} table the column that sorts the table; empty if the table is closed
 * @property {boolean} reversed whether the table's order is reversed
 * @property {number} chosen the function whose callers and callees are shown, or -1
 */

const URL_KEYS = ["event", "pid", "thread", "time", "inverted", "widths", "search", "table",
	"reversed", "function", "zoom", "leaf"];

class UrlCodec {
	/** @param {Profile} profile */
	constructor(profile) {
		this.profile = profile;
		this.functions = new Keys(profile.functions);
		this.events = new Keys(profile.data.events.map(name => ({ name })));
	}

	/**
	 * Leaves out what is at its default.
	 * @param {State} state
	 */
	write(state) {
		const { profile } = this, names = this.functions.texts;
		const query = new URLSearchParams();
		/** @type {(key: string, value: unknown, wanted: unknown) => unknown} */
		const put = (key, value, wanted) => wanted && query.append(key, String(value));

		put("event", this.events.texts[state.event], state.event !== profile.event[0]);
		put("pid", state.pid, state.pid >= 0);
		put("thread", names[state.thread], state.thread >= 0);
		put("time", state.range.map(slice => profile.secondsOf(slice)), state.range.length);
		put("inverted", Number(state.inverted), state.inverted !== profile.data.inverted);
		put("widths", state.widths, state.widths !== "both");
		put("search", state.search, state.search);
		put("table", state.table, state.table);
		put("reversed", 1, state.table && state.reversed);
		put("function", names[state.chosen], state.chosen >= 0);
		state.zoom.forEach(id => query.append("zoom", names[id]));
		state.leafZoom.forEach(id => query.append("leaf", names[id]));
		return writeFragment(query);
	}

	/**
	 * `unknown` lists the parts that mean nothing on this page, and are left at their defaults.
	 * @param {string} fragment
	 * @returns {{state: State, unknown: string[]}}
	 */
	read(fragment) {
		const { profile } = this;
		const query = readFragment(fragment);
		const unknown = [...query].filter(([key]) => !URL_KEYS.includes(key))
			.map(pair => pair.join(" ").trim());
		/** @type {<T>(key: string, parse: (text: string) => T | undefined) => T[]} */
		const values = (key, parse) => {
			const parsed = [];

			for (const text of query.getAll(key)) {
				const value = parse(text);

				if (value === undefined) {
					unknown.push(`${key} ${text}${this.spellingsOf(text)}`);
					break;
				}
				parsed.push(value);
			}
			return parsed;
		};
		/** @param {string} text */
		const id = text => this.functions.find(text);
		/** @type {(key: string, fromLeaf: boolean) => number[]} */
		const path = (key, fromLeaf) => {
			const ids = values(key, id);
			const known = profile.follow(profile.allStacks, ids, fromLeaf).path;
			const next = query.getAll(key)[known.length];

			if (known.length < ids.length)
				unknown.push(`${key} ${next} at that place`);
			return known;
		};
		/** @type {(...words: string[]) => (text: string) => string | undefined} */
		const oneOf = (...words) => text => words.find(word => word === text);
		const widths = profile.data.comparison ? oneOf("after", "before") : oneOf();
		const direction = values("inverted", oneOf("0", "1"))[0];

		const state = {
			event: values("event", text => this.readEvent(text))[0] ?? profile.event[0],
			pid: values("pid", text => this.readPid(text))[0] ?? -1,
			thread: values("thread", id)[0] ?? -1,
			range: values("time", text => this.readRange(text))[0] ?? [],
			inverted: direction ? direction === "1" : profile.data.inverted,
			zoom: path("zoom", false),
			leafZoom: path("leaf", true),
			search: query.get("search") ?? "",
			widths: values("widths", widths)[0] ?? "both",
			table: values("table", oneOf(...COLUMNS.map(({ key }) => key)))[0] ?? "",
			reversed: values("reversed", oneOf("0", "1"))[0] === "1",
			chosen: values("function", id)[0] ?? -1,
		};
		return { state, unknown };
	}

	/**
	 * What to write instead of a name that several functions share; or empty.
	 * @param {string} text
	 */
	spellingsOf(text) {
		const texts = this.functions.meanings(text).map(id => this.functions.texts[id]);

		return texts.length > 1 ? ` (write ${texts.slice(0, 3).join(" or ")})` : "";
	}

	/** @param {string} text */
	readEvent(text) {
		const wanted = this.events.ids.get(text);

		return this.profile.event.find(event => event === wanted);
	}

	/** @param {string} text */
	readPid(text) {
		const wanted = /^\d+$/.test(text) ? Number(text) : NaN;

		return this.profile.pid.find(pid => pid === wanted);
	}

	/** @param {string} text such as "1.5,2.5", in seconds */
	readRange(text) {
		const { activity } = this.profile.data;

		if (!activity)
			return undefined;

		const { sliceMs, slices } = activity;
		const [from, to] = text.split(",").map(seconds =>
			Math.min(Math.round(Number(seconds) * 1000 / sliceMs), slices));
		return from >= 0 && from < to ? [from, to] : undefined;
	}
}
