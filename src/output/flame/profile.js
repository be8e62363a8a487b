// SPDX-License-Identifier: MIT
// Decodes the data that page.c writes. Stacks are numbered, and their fields are kept in typed
// arrays, since a page may hold a million of them.
/* exported Profile, AFTER, BEFORE, pick */
"use strict";

/**
 * @typedef {object} Waits
 * @property {number} event
 * @property {boolean} isWallClock the event has the time on the CPU too
 * @property {number} firstKind the kinds from here on are the states at the leaves of waits
 * @property {number} on a colour, like the next two
 * @property {number} mixed
 * @property {number} off
 */

/**
 * @typedef {object} Data
 * @property {boolean} inverted the direction to start in
 * @property {boolean} filtered whether flags left samples of the recording out
 * @property {boolean} [inBytes] the weights are bytes
 * @property {Waits} [waits] if an event's weights are nanoseconds off the CPU
 * @property {{title: string, colour: number}[]} kinds of code; 0 is for thread names and [cut]
 * @property {{name: string, text: string}[]} reasons for a missing name; 0 is none
 * @property {Comparison} [comparison] if there are two recordings
 * @property {string[]} events
 * @property {[name: string, object: string, kind: number, reason: number, inlined: number,
 *	advice?: string, callerAdvice?: string][]} functions sorted by name
 * @property {number[]} stacks for each: its event; its pid + 1; samples and period on each side;
 *	how many functions it shares with the stack before it; how many follow; and their ids
 * @property {Activity} [activity] if the samples have time stamps
 */

/** @typedef {{rise: number, fall: number, noise: number, standardErrors: number}} Comparison */

/**
 * Time is cut into slices of equal length. A cell counts one stack's samples in one slice.
 * @typedef {object} Activity
 * @property {number} sliceMs
 * @property {number} slices
 * @property {number[]} cells for each stack: twice the number of its cells, plus 1 if they have
 *	periods; then for each cell its distance in slices from the one before, its samples, and
 *	perhaps its period. Without periods, all samples of the stack weigh the same.
 */

/**
 * A function, a thread's name, or the mark of a cut stack.
 * @typedef {object} Func
 * @property {string} name
 * @property {string} label the name, with the reason if the code has none
 * @property {string} object
 * @property {number} kind
 * @property {number} reason
 * @property {boolean} inlined
 * @property {string} advice how to get a name or a whole stack; or empty
 * @property {string} callerAdvice replaces `advice` where the frame is a caller; or empty
 */

/** The sides of a comparison. A single recording has only the first. */
const AFTER = 0, BEFORE = 1;

/**
 * Like Int32Array's filter(), which is several times slower.
 * @param {Int32Array} stacks
 * @param {(stack: number) => unknown} wanted
 */
function pick(stacks, wanted) {
	const found = new Int32Array(stacks.length);
	let count = 0;

	for (let i = 0; i < stacks.length; i++) {
		if (wanted(stacks[i]))
			found[count++] = stacks[i];
	}
	return found.subarray(0, count);
}

class Profile {
	/** @param {Data} data */
	constructor(data) {
		const sides = this.sides = data.comparison ? 2 : 1;
		const { count, frames } = Profile.measureStacks(data.stacks, sides);

		this.data = data;
		this.functions = data.functions.map(fields => this.readFunction(fields));

		this.count = count;
		this.allStacks = new Int32Array(count).map((_, stack) => stack);
		this.event = new Uint32Array(count);
		this.pid = new Int32Array(count);
		/** By side and stack. */
		this.samples = [new Float64Array(count), new Float64Array(count)];
		/** Like `samples`: the sum of the periods, which widths and shares follow. */
		this.weights = [new Float64Array(count), new Float64Array(count)];
		/** The function ids of all stacks, each from the thread's name to the leaf. */
		this.frames = new Int32Array(frames);
		/** Stack n lies in `frames` from start[n] up to start[n + 1]. */
		this.start = new Int32Array(count + 1);
		this.readStacks(data.stacks, sides);
		this.weighEventsWithoutPeriods();

		this.cells = this.readCells(data.activity ? data.activity.cells : []);
	}

	/**
	 * @param {number[]} numbers
	 * @param {number} sides
	 */
	static measureStacks(numbers, sides) {
		let count = 0, frames = 0;

		for (let at = 0; at < numbers.length; count++) {
			at += 2 + 2 * sides;
			frames += numbers[at] + numbers[at + 1];
			at += 2 + numbers[at + 1];
		}
		return { count, frames };
	}

	/**
	 * @param {Data["functions"][0]} fields
	 * @returns {Func}
	 */
	readFunction([name, object, kind, reason, inlined, advice = "", callerAdvice = ""]) {
		const label = reason ? `${name} (${this.data.reasons[reason].name})` : name;

		return {
			name, label, object, kind, reason, inlined: !!inlined, advice, callerAdvice,
		};
	}

	/**
	 * @param {number[]} numbers
	 * @param {number} sides
	 */
	readStacks(numbers, sides) {
		const { frames, start } = this;

		for (let stack = 0, at = 0, end = 0; stack < this.count; stack++) {
			this.event[stack] = numbers[at++];
			this.pid[stack] = numbers[at++] - 1;
			for (let side = 0; side < sides; side++) {
				this.samples[side][stack] = numbers[at++];
				this.weights[side][stack] = numbers[at++];
			}
			for (let shared = numbers[at++], i = 0; i < shared; i++)
				frames[end++] = frames[start[stack - 1] + i];
			for (let own = numbers[at++]; own; own--)
				frames[end++] = numbers[at++];
			start[stack + 1] = end;
		}
	}

	weighEventsWithoutPeriods() {
		this.weights.forEach((weights, side) => {
			const hasPeriods = new Uint8Array(this.data.events.length);

			for (let stack = 0; stack < this.count; stack++)
				hasPeriods[this.event[stack]] |= weights[stack] ? 1 : 0;
			for (let stack = 0; stack < this.count; stack++) {
				if (!hasPeriods[this.event[stack]])
					weights[stack] = this.samples[side][stack];
			}
		});
	}

	/**
	 * The cells of stack n are those from start[n] up to start[n + 1].
	 * @param {number[]} numbers
	 */
	readCells(numbers) {
		const most = numbers.length >> 1;
		const start = new Int32Array(this.count + 1), slice = new Uint32Array(most);
		const samples = new Float64Array(most), weights = new Float64Array(most);

		for (let stack = 0, at = 0, cell = 0; at < numbers.length; stack++) {
			const mean = this.weights[AFTER][stack] / this.samples[AFTER][stack];
			const hasPeriods = numbers[at] & 1, end = cell + (numbers[at++] >> 1);

			for (let time = 0; cell < end; cell++) {
				slice[cell] = time += numbers[at++];
				samples[cell] = numbers[at++];
				weights[cell] = hasPeriods ? numbers[at++] : samples[cell] * mean;
			}
			start[stack + 1] = end;
		}
		return { start, slice, samples, weights };
	}

	/** @param {number} stack */
	threadOf(stack) {
		return this.frames[this.start[stack]];
	}

	/** @param {number} stack */
	leafOf(stack) {
		return this.frames[this.start[stack + 1] - 1];
	}

	/**
	 * The index in `frames` of a function's outermost call in a stack, or -1.
	 * @param {number} stack
	 * @param {number} id
	 */
	find(stack, id) {
		for (let at = this.start[stack]; at < this.start[stack + 1]; at++) {
			if (this.frames[at] === id)
				return at;
		}
		return -1;
	}

	/**
	 * Cuts a path to the longest part that some stack has, and returns the stacks that have it.
	 * @param {Int32Array} stacks
	 * @param {number[]} path function ids
	 * @param {boolean} fromLeaf whether the path starts at the leaf, not at the thread's name
	 */
	follow(stacks, path, fromLeaf) {
		if (!path.length)
			return { stacks, path };

		const { frames, start } = this, step = fromLeaf ? -1 : 1;
		const found = new Int32Array(stacks.length);
		let longest = 0, count = 0;

		for (let i = 0; i < stacks.length; i++) {
			const stack = stacks[i];
			const first = fromLeaf ? start[stack + 1] - 1 : start[stack];
			const most = Math.min(path.length, start[stack + 1] - start[stack]);
			let length = 0;

			while (length < most && frames[first + length * step] === path[length])
				length++;
			if (length > longest) {
				longest = length;
				count = 0;
			}
			if (length === longest)
				found[count++] = stack;
		}
		return { stacks: found.subarray(0, count), path: path.slice(0, longest) };
	}

	/**
	 * The start of a slice in seconds, with as many decimals as slices need.
	 * @param {number} slice
	 */
	secondsOf(slice) {
		const sliceMs = this.data.activity ? this.data.activity.sliceMs : 1;

		return (slice * sliceMs / 1000).toFixed(Math.max(4 - String(sliceMs).length, 0));
	}

	/**
	 * Such as "1.5 to 2.5 s", or "" for an empty range.
	 * @param {number[]} range
	 */
	rangeText(range) {
		return range.length ? `${range.map(this.secondsOf, this).join(" to ")} s` : "";
	}
}
