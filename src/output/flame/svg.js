// SPDX-License-Identifier: MIT
// Adds zoom and search to the picture that svg.c draws. Without this script it is still whole.
/* global matchFunctions, percent, fitLabel, Keys, readFragment, writeFragment, setFragment */
"use strict";

/**
 * @typedef {object} SvgFrame
 * @property {SVGGElement} group
 * @property {SVGRectElement} rect
 * @property {SVGTextElement} text
 * @property {string} name
 * @property {string} label
 * @property {string} object
 * @property {number} depth
 * @property {number} left as a share of the whole width, like the next
 * @property {number} width
 * @property {number[]} shares of the samples: after, and in a comparison before
 * @property {boolean} hasOmitted whether a child was too narrow to draw
 * @property {SvgFrame | undefined} parent
 */

class Picture {
	/** @param {SVGSVGElement} svg */
	constructor(svg) {
		const [margin, padding, letterWidth] =
			String(svg.dataset.layout).split(" ").map(Number);

		this.layout = { margin, padding, letterWidth };
		this.width = svg.viewBox.baseVal.width - 2 * margin;
		this.frames = Picture.readFrames(svg);
		/** @type {SvgFrame | undefined} */
		this.zoom = undefined;

		// The controls are made here, so that a viewer without scripts shows none.
		const controls = document.createElementNS(svg.namespaceURI, "foreignObject");
		const bar = Picture.addControl(controls, "div", "controls", "");

		this.notice = Picture.addControl(bar, "output", "notice", "");
		this.matched = Picture.addControl(bar, "output", "matched", "");
		this.search = Picture.addControl(bar, "input", "search", "");
		this.reset = Picture.addControl(bar, "button", "reset", "Reset zoom");
		this.search.placeholder = "Search  /";
		this.search.setAttribute("aria-label", "Search");
		controls.setAttribute("width", String(this.width + margin));
		controls.setAttribute("height", "32");
		svg.append(controls);
		addEventListener("scroll", () => controls.setAttribute("y", String(scrollY)));
	}

	/**
	 * @template {keyof HTMLElementTagNameMap} Tag
	 * @param {Element} parent
	 * @param {Tag} tag
	 * @param {string} id
	 * @param {string} text
	 */
	static addControl(parent, tag, id, text) {
		const made = document.createElementNS("http://www.w3.org/1999/xhtml", tag);

		made.id = id;
		made.textContent = text;
		parent.append(made);
		return /** @type {HTMLElementTagNameMap[Tag]} */ (made);
	}

	/**
	 * A frame follows its children in the document. It precedes them in the result.
	 * @param {SVGSVGElement} svg
	 */
	static readFrames(svg) {
		/** @type {SvgFrame[]} */
		const lastAtDepth = [];

		return [...svg.querySelectorAll("g")].reverse().map(group => {
			const { name = "", suffix = "", object = "", box = "" } = group.dataset;
			const [depth, hasOmitted, left, width, ...shares] =
				box.split(" ").map(Number);
			/** @type {SvgFrame} */
			const frame = {
				group, name, object, depth, left, width, shares,
				rect: group.getElementsByTagName("rect")[0],
				text: group.getElementsByTagName("text")[0],
				label: name + suffix,
				hasOmitted: hasOmitted > 0,
				parent: lastAtDepth[depth - 1],
			};

			lastAtDepth[depth] = frame;
			return frame;
		});
	}

	listen() {
		for (const frame of this.frames)
			frame.group.addEventListener("click", () => this.zoomTo(frame));
		this.reset.addEventListener("click", () => this.zoomTo(undefined));
		this.search.addEventListener("input", () => {
			this.show();
			setFragment(this.fragment(), true);
		});
		addEventListener("popstate", () => this.load());
		addEventListener("keydown", press => {
			const isTyping = press.target === this.search;

			if (press.key === "Escape" && !press.isComposing) {
				if (isTyping || !this.zoom)
					this.search.value = "";
				this.search.blur();
				this.zoomTo(isTyping ? this.zoom : undefined);
			} else if (press.ctrlKey || press.metaKey ? press.key === "f"
				: press.key === "/" && !isTyping) {
				press.preventDefault();
				this.search.focus();
				this.search.select();
			}
		});
	}

	/** @param {SvgFrame | undefined} parent */
	childrenOf(parent) {
		return this.frames.filter(frame => frame.parent === parent);
	}

	/** The zoom is a path of names, so a link still works after the picture was made again. */
	fragment() {
		const query = new URLSearchParams(), path = [];

		for (let frame = this.zoom; frame; frame = frame.parent)
			path.unshift(frame);
		for (const frame of path) {
			const siblings = this.childrenOf(frame.parent);

			query.append("zoom", new Keys(siblings).texts[siblings.indexOf(frame)]);
		}
		if (this.search.value)
			query.set("search", this.search.value);
		return writeFragment(query);
	}

	load() {
		const query = readFragment(location.hash);

		this.zoom = undefined;
		this.notice.textContent = "";
		for (const text of query.getAll("zoom")) {
			const children = this.childrenOf(this.zoom);
			const id = new Keys(children).find(text);

			if (id === undefined) {
				this.notice.textContent = `Not in this picture: zoom ${text}`;
				break;
			}
			this.zoom = children[id];
		}
		this.search.value = query.get("search") ?? "";
		this.show();
	}

	/** A single deep stack makes the picture tall, and its top nearly empty. */
	scrollToRoot() {
		const { bottom = 0 } = this.frames[0]?.rect.getBoundingClientRect() ?? {};

		scrollBy(0, Math.max(bottom + 2 * this.layout.margin - innerHeight, 0));
	}

	/** @param {SvgFrame | undefined} frame */
	zoomTo(frame) {
		this.zoom = frame;
		this.notice.textContent = "";
		this.show();
		setFragment(this.fragment(), this.fragment() === (location.hash || "#"));
	}

	show() {
		const { zoom } = this, { left: start, width: span } = zoom || { left: 0, width: 1 };
		const callers = new Set(), inside = new Set([zoom]);

		for (let frame = zoom?.parent; frame; frame = frame.parent)
			callers.add(frame);
		for (const frame of this.frames) {
			if (inside.has(frame.parent))
				inside.add(frame);
			frame.group.classList.toggle("caller", callers.has(frame));
			frame.group.classList.toggle("outside",
				!callers.has(frame) && !inside.has(frame));
			if (callers.has(frame))
				this.place(frame, 0, 1);
			else if (inside.has(frame))
				this.place(frame, (frame.left - start) / span, frame.width / span);
		}
		this.reset.disabled = !zoom;
		this.matched.textContent = this.markMatches(this.search.value.trim());
	}

	/**
	 * @param {SvgFrame} frame
	 * @param {number} left as a share of the whole width, like the next
	 * @param {number} width
	 */
	place({ rect, text, label }, left, width) {
		const { margin, padding, letterWidth } = this.layout;
		const x = margin + left * this.width, pixels = width * this.width;
		const room = Math.floor((pixels - 2 * padding) / letterWidth);

		rect.setAttribute("x", String(x));
		rect.setAttribute("width", String(pixels > 2 ? pixels - 0.7 : pixels));
		text.setAttribute("x", String(x + padding));
		text.textContent = room < 3 ? "" : fitLabel(label, room);
	}

	/**
	 * Returns the matched share as text. A sample counts once, however many frames match.
	 * @param {string} text
	 */
	markMatches(text) {
		const { flags, isPattern, error } = matchFunctions(text ? this.frames : [], text);
		const sums = this.frames.length ? this.frames[0].shares.map(() => 0) : [];
		/** @type {Set<SvgFrame | undefined>} the matches and their descendants */
		const counted = new Set();
		let mayLackSome = "omitted" in document.documentElement.dataset;

		this.frames.forEach((frame, i) => {
			frame.group.classList.toggle("match", flags[i] === true);
			if (flags[i] && !counted.has(frame.parent))
				frame.shares.forEach((share, side) => sums[side] += share);
			if (flags[i] || counted.has(frame.parent))
				counted.add(frame);
			else if (frame.hasOmitted)
				mayLackSome = true;
		});
		if (!text || error)
			return error;
		if (!counted.size)
			return mayLackSome ? "No match among the drawn frames" : "No match";
		return (isPattern ? "Pattern matched " : "Matched ") +
			(mayLackSome ? "at least " : "") + sums.reverse().map(percent).join(" → ");
	}
}

if (document.documentElement instanceof SVGSVGElement) {
	const picture = new Picture(document.documentElement);

	picture.listen();
	picture.load();
	picture.scrollToRoot();
}
