// SPDX-License-Identifier: MIT
// The samples that percentages are shares of: one event's, in the chosen process and time range.
/* global AFTER, BEFORE, pick, countText */
/* exported Scope */
"use strict";

/** @typedef {{samples: number[], weights: number[]}} Counts each by side */

class Scope {
	/**
	 * @param {Profile} profile
	 * @param {number} event
	 * @param {number} pid or -1 for all
	 * @param {number} thread the id of a thread's name, or -1 for all
	 * @param {number[]} range the first slice and the one after the last; or empty for all
	 */
	constructor(profile, event, pid, thread, range) {
		const { waits } = profile.data;

		this.profile = profile;
		/** Null unless the weights are nanoseconds of waits. */
		this.waits = waits && waits.event === event ? waits : null;
		/** By side and stack, as in the profile. A range narrows only the side AFTER. */
		this.samples = [...profile.samples];
		this.weights = [...profile.weights];

		const ofEvent = pick(profile.allStacks, stack => profile.event[stack] === event);
		/** All samples of the event. */
		this.whole = this.sum(ofEvent);
		this.stacks = pick(ofEvent, stack => (pid < 0 || profile.pid[stack] === pid) &&
			(thread < 0 || profile.threadOf(stack) === thread));
		if (range.length)
			this.narrowTo(range[0], range[1]);
		this.total = this.sum(this.stacks);
		this.isNarrowed = pid >= 0 || thread >= 0 || range.length > 0;
	}

	/**
	 * The part of these stacks' weight that was spent off the CPU.
	 * @param {Int32Array} stacks
	 * @param {Waits} waits
	 */
	offCpuShareOf(stacks, { firstKind }) {
		const { profile } = this, weights = this.weights[AFTER];
		let all = 0, off = 0;

		for (const stack of stacks) {
			all += weights[stack];
			if (profile.functions[profile.leafOf(stack)].kind >= firstKind)
				off += weights[stack];
		}
		return off / (all || 1);
	}

	/**
	 * "12 samples"; for waits "1.500 ms"; for memory "4,096 bytes".
	 * @param {Counts} counts
	 * @param {number} side
	 */
	amountText(counts, side) {
		if (this.profile.data.inBytes)
			return countText(counts.weights[side], "byte");
		return this.waits ? `${(counts.weights[side] / 1e6).toFixed(3)} ms`
			: countText(counts.samples[side], "sample");
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 */
	narrowTo(from, to) {
		const { cells, count } = this.profile;
		const hadSamples = this.sum(this.stacks).samples[AFTER] > 0;
		const samples = this.samples[AFTER] = new Float64Array(count);
		const weights = this.weights[AFTER] = new Float64Array(count);

		this.stacks = pick(this.stacks, stack => {
			for (let cell = cells.start[stack]; cell < cells.start[stack + 1]; cell++) {
				if (cells.slice[cell] >= from && cells.slice[cell] < to) {
					samples[stack] += cells.samples[cell];
					weights[stack] += cells.weights[cell];
				}
			}
			return samples[stack] || this.samples[BEFORE][stack];
		});
		// A range without samples has nothing to compare: its code is not gone.
		if (hadSamples && !this.stacks.some(stack => samples[stack]))
			this.stacks = new Int32Array(0);
	}

	/**
	 * @param {ArrayLike<number>} stacks
	 * @param {number} from the first index in `stacks`
	 * @param {number} to the one after the last
	 * @returns {Counts}
	 */
	sum(stacks, from = 0, to = stacks.length) {
		const counts = { samples: [0, 0], weights: [0, 0] };

		for (let side = 0; side < this.profile.sides; side++) {
			const samples = this.samples[side], weights = this.weights[side];
			let count = 0, weight = 0;

			for (let i = from; i < to; i++) {
				count += samples[stacks[i]];
				weight += weights[stacks[i]];
			}
			counts.samples[side] = count;
			counts.weights[side] = weight;
		}
		return counts;
	}

	/**
	 * @param {Counts} counts
	 * @param {number} side
	 * @param {Counts} base
	 */
	shareOf(counts, side, base = this.total) {
		return counts.weights[side] / (base.weights[side] || 1);
	}

	/**
	 * By default the sum of both sides' shares, so that code that only one side has is drawn.
	 * @param {Counts} counts
	 * @param {string} widths "after", "before" or "both"
	 */
	widthOf(counts, widths) {
		return (widths === "before" ? 0 : this.shareOf(counts, AFTER)) +
			(widths === "after" ? 0 : this.shareOf(counts, BEFORE));
	}

	/**
	 * How a share has changed, and whether the test of two proportions calls that noise. If one
	 * side has no samples in the scope, the change is in the share of the whole event.
	 * @param {Counts} counts
	 * @param {Comparison} comparison
	 */
	changeOf(counts, comparison) {
		const [m, n] = this.total.samples, isOfWhole = !m || !n;
		const base = isOfWhole ? this.whole : this.total;
		const after = this.shareOf(counts, AFTER, base);
		const before = this.shareOf(counts, BEFORE, base);
		const pooled = (before * n + after * m) / (n + m);
		const error = Math.sqrt(Math.abs(pooled * (1 - pooled)) * (1 / n + 1 / m));
		const value = after - before;
		const noise = this.waits ? 0 : comparison.standardErrors * error;
		const isNoise = !isOfWhole && Math.abs(value) <= noise;
		const isNew = !counts.samples[BEFORE], isGone = !counts.samples[AFTER];
		const mark = isNew === isGone ? "" : isNew ? "new" : "gone";

		return { value, isNoise, isOfWhole, mark };
	}
}
