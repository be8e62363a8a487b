// SPDX-License-Identifier: MIT
// The menus for the event, the process and the widths of a comparison.
/* global AFTER, BEFORE, Scope, percent, element, make, cached */
/* exported Menus */
"use strict";

/**
 * @param {Scope} scope
 * @param {Iterable<number>} stacks
 * @param {(stack: number) => number} keyOf
 * @returns {{key: number, counts: Counts, stacks: number[]}[]} the heaviest first
 */
function groupStacks(scope, stacks, keyOf) {
	/** @type {Map<number, number[]>} */
	const groups = new Map();

	for (const stack of stacks) {
		const key = keyOf(stack);
		let group = groups.get(key);

		if (!group)
			groups.set(key, group = []);
		group.push(stack);
	}
	return [...groups].map(([key, group]) => ({ key, counts: scope.sum(group), stacks: group }))
		.sort((a, b) => scope.widthOf(b.counts, "both") - scope.widthOf(a.counts, "both"));
}

class Menus {
	/**
	 * @param {Profile} profile
	 * @param {(changes: Partial<State>) => void} change
	 */
	constructor(profile, change) {
		this.profile = profile;
		this.event = element("event", HTMLSelectElement);
		this.process = element("process", HTMLSelectElement);
		this.widths = element("side", HTMLSelectElement);
		this.listProcesses = cached(this.fillProcesses.bind(this));

		for (const event of new Set(profile.event))
			this.event.append(new Option(profile.data.events[event], String(event)));
		this.event.hidden = this.event.length < 2;
		this.widths.hidden = !profile.data.comparison;

		this.event.addEventListener("change", () =>
			change({ event: Number(this.event.value) }));
		this.widths.addEventListener("change", () => change({ widths: this.widths.value }));
		this.process.addEventListener("change", () => {
			const [pid, thread] = this.process.value.split(",").map(Number);

			change({ pid, thread });
		});
	}

	/**
	 * An option's value is "pid,thread". A process is named after its heaviest thread.
	 * @param {number} event
	 */
	fillProcesses(event) {
		const { profile } = this, scope = new Scope(profile, event, -1, -1, []);
		const sides = profile.data.comparison ? [BEFORE, AFTER] : [AFTER];
		/** @param {Iterable<number>} stacks */
		const byThread = stacks =>
			groupStacks(scope, stacks, stack => profile.threadOf(stack));
		/** @type {(name: string, counts: Counts, value: string) => HTMLOptionElement} */
		const option = (name, counts, value) => {
			const shares = sides.map(side => percent(scope.shareOf(counts, side)));
			const made = new Option(`${name} · ${shares.join(" → ")}`, value);

			made.dataset.name = name;
			return made;
		};
		const byPid = groupStacks(scope, scope.stacks, stack => profile.pid[stack]);
		const threads = make("optgroup", { label: "By thread name" });
		const processes = make("optgroup", { label: "By process" });

		for (const { key, counts } of byThread(scope.stacks))
			threads.append(option(profile.functions[key].name, counts, `-1,${key}`));
		for (const { key: pid, counts, stacks } of byPid.filter(({ key }) => key >= 0)) {
			const { name } = profile.functions[byThread(stacks)[0].key];

			processes.append(option(`${name} (${pid})`, counts, `${pid},-1`));
		}
		this.process.replaceChildren(new Option("All processes", "-1,-1"),
			...[threads, processes].filter(list => list.children.length));
	}

	/**
	 * Returns the name of the chosen process or thread, or "" for all.
	 * @param {State} state
	 */
	show({ event, pid, thread, widths }) {
		const value = `${pid},${thread}`;

		this.listProcesses(event);
		this.event.value = String(event);
		this.widths.value = widths;
		this.process.value = value;
		if (this.process.selectedIndex < 0) {
			const name = this.profile.functions[thread]?.name ?? `pid ${pid}`;

			this.process.append(new Option(`${name} · no samples`, value, false, true));
			this.process.selectedOptions[0].dataset.name = name;
		}
		return this.process.selectedOptions[0].dataset.name || "";
	}
}
