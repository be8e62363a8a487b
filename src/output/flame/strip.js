// SPDX-License-Identifier: MIT
// The strip of activity over time, in which a range is chosen by dragging or with the arrow keys.
/* global AFTER, pick, element, fill, clearCanvas, cached */
/* exported Strip */
"use strict";

const BAR_PIXELS = 3;
/** A bar that covers more time shows its busiest part of this length, so that spikes stand out. */
const PEAK_MS = 500;
/** The strip magnifies a range that would take less than one in so many parts of it. */
const MAGNIFIED_PARTS = 12;

class Strip {
	/**
	 * @param {Activity} activity
	 * @param {View} view
	 * @param {(range: number[]) => void} choose
	 */
	constructor(activity, view, choose) {
		const canvas = this.canvas = element("strip", HTMLCanvasElement);

		this.activity = activity;
		this.view = view;
		this.choose = choose;
		/** The slices on show: the first, and how many. */
		this.first = 0;
		this.length = activity.slices;
		/** @type {{x: number, range: number[]} | null} where a drag began, and its range */
		this.drag = null;
		this.allBars = cached(this.measure.bind(this));
		this.markedBars = cached(this.measure.bind(this));
		this.markedStacks = cached(Strip.findMarked);

		element("activity", HTMLElement).hidden = false;
		canvas.addEventListener("pointerdown", pointer => this.startDrag(pointer));
		canvas.addEventListener("pointermove", pointer => this.continueDrag(pointer));
		canvas.addEventListener("pointerup", () => this.endDrag(true));
		canvas.addEventListener("pointercancel", () => this.endDrag(false));
		canvas.addEventListener("keydown", press => this.press(press));
		new ResizeObserver(() => this.paint()).observe(canvas);
	}

	/**
	 * The stacks that the zoom, the chosen function and the search single out, at any time.
	 * @param {Scope} scope
	 * @param {number[]} zoom
	 * @param {number[]} leafZoom
	 * @param {number} chosen
	 * @param {Search | null} search
	 */
	static findMarked({ profile, stacks }, zoom, leafZoom, chosen, search) {
		if (!zoom.length && !leafZoom.length && chosen < 0 && !search)
			return new Int32Array();

		const outer = profile.follow(stacks, zoom, false);
		const zoomed = profile.follow(outer.stacks, leafZoom, true);

		return pick(zoomed.stacks, stack => (!search || search.hasMatch(stack)) &&
			(chosen < 0 || profile.find(stack, chosen) >= 0));
	}

	/**
	 * The height of each bar, as a weight.
	 * @param {Int32Array} stacks
	 * @param {number} first
	 * @param {number} length
	 * @param {number} perBar slices
	 */
	measure(stacks, first, length, perBar) {
		const { start, slice, weights } = this.view.profile.cells;
		const perPart = Math.min(perBar, Math.ceil(PEAK_MS / this.activity.sliceMs));
		const parts = new Float64Array(Math.ceil(length / perPart));
		const bars = new Float64Array(Math.ceil(length / perBar));

		for (let i = 0; i < stacks.length; i++) {
			for (let cell = start[stacks[i]]; cell < start[stacks[i] + 1]; cell++) {
				const time = slice[cell] - first;

				if (time >= 0 && time < length)
					parts[Math.floor(time / perPart)] += weights[cell];
			}
		}
		parts.forEach((weight, part) => {
			const bar = Math.floor(part * perPart / perBar);

			bars[bar] = Math.max(bars[bar], weight);
		});
		return bars;
	}

	/** @param {View} view */
	show(view) {
		const { slices } = this.activity, [from = 0, to = slices] = view.state.range;

		this.view = view;
		this.length = Math.min(MAGNIFIED_PARTS * (to - from), slices);
		this.first = Math.min(Math.max(from + to - this.length, 0) >> 1,
			slices - this.length);
		this.paint();
	}

	paint() {
		const { canvas, first, length, view: { profile, state } } = this;
		const context = clearCanvas(canvas, canvas.clientWidth, canvas.clientHeight);
		const range = this.drag ? this.drag.range : state.range;

		this.paintActivity(context);
		if (range.length)
			this.paintRange(context, range);
		fill("first-time", `${profile.secondsOf(first)} s`);
		fill("last-time", `${profile.secondsOf(first + length)} s`);
		fill("range", profile.rangeText(range) || "Drag to choose a time range");
	}

	/** @param {CanvasRenderingContext2D} context */
	paintActivity(context) {
		const { canvas, first, length, view: { allTimes, search, state } } = this;
		const { clientWidth: width, clientHeight: height } = canvas, scale = width / length;
		// With few samples, narrow bars would show only the gaps between them.
		const wanted = Math.max(allTimes.whole.samples[AFTER] / 8, 50);
		const perBar = Math.ceil(length / Math.min(Math.ceil(width / BAR_PIXELS), wanted));
		const { zoom, leafZoom, chosen } = state;
		const marked = this.markedStacks(allTimes, zoom, leafZoom, chosen, search);
		const all = this.allBars(allTimes.stacks, first, length, perBar);
		const rise = (height - 3) / Math.max(...all);
		/** @type {(bars: Float64Array, colour: string) => void} */
		const paintBars = (bars, colour) => {
			context.fillStyle = getComputedStyle(canvas).getPropertyValue(colour);
			bars.forEach((weight, bar) => {
				const left = Math.round(bar * perBar * scale);
				const right = Math.round((bar + 1) * perBar * scale);
				const tall = weight && Math.max(weight * rise, 1);

				context.fillRect(left, height - tall, right - left, tall);
			});
		};

		paintBars(all, "--bar");
		paintBars(this.markedBars(marked, first, length, perBar),
			search ? "--match" : "--marked");
	}

	/**
	 * Frames the range, and fades the rest.
	 * @param {CanvasRenderingContext2D} context
	 * @param {number[]} range
	 */
	paintRange(context, range) {
		const { clientWidth: width, clientHeight: height } = this.canvas;
		const [left, right] = range.map(end => (end - this.first) * width / this.length);
		const style = getComputedStyle(this.canvas);

		context.strokeStyle = style.getPropertyValue("--text");
		context.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), height - 1);
		context.globalAlpha = 0.65;
		context.fillStyle = style.getPropertyValue("--page");
		context.fillRect(0, 0, left, height);
		context.fillRect(right + 1, 0, width, height);
	}

	/** @param {PointerEvent} pointer */
	startDrag(pointer) {
		if (pointer.button)
			return;
		this.canvas.setPointerCapture(pointer.pointerId);
		this.drag = { x: pointer.clientX, range: [] };
	}

	/** @param {PointerEvent} pointer */
	continueDrag({ clientX }) {
		if (!this.drag || Math.abs(clientX - this.drag.x) < 2)
			return;

		const { left, width } = this.canvas.getBoundingClientRect();
		const [from, to] = [this.drag.x, clientX].sort((a, b) => a - b).map(x =>
			this.first + Math.min(Math.max((x - left) / width, 0), 1) * this.length);

		this.drag.range = from < to ? [Math.floor(from), Math.ceil(to)] : [];
		this.paint();
	}

	/**
	 * A click without a drag chooses all times.
	 * @param {boolean} accepted
	 */
	endDrag(accepted) {
		const { drag } = this;

		this.drag = null;
		if (drag && accepted)
			this.choose(drag.range);
		else
			this.paint();
	}

	/**
	 * Left and right move the range by its length. Up halves it, and down doubles it.
	 * @param {KeyboardEvent} press
	 */
	press(press) {
		const { slices } = this.activity, [from = 0, to = slices] = this.view.state.range;
		const length = to - from;
		/** @type {Record<string, number[] | undefined>} the new start and length */
		const moves = {
			ArrowLeft: [from - length, length],
			ArrowRight: [to, length],
			ArrowUp: [from, Math.ceil(length / 2)],
			ArrowDown: [from, Math.min(2 * length, slices)],
		};
		const move = moves[press.key];

		if (move && !press.altKey && !press.metaKey) {
			const start = Math.max(Math.min(move[0], slices - move[1]), 0);

			press.preventDefault();
			this.choose(move[1] < slices ? [start, start + move[1]] : []);
		}
	}
}
