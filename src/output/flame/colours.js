// SPDX-License-Identifier: MIT
// The colours of frames. A colour is a number, 0xRRGGBB.
/* exported cssColour, isDark, codeColour, changeColour, wallClockColour, makeHatching */
"use strict";

/** @param {number} colour */
function cssColour(colour) {
	return "#" + colour.toString(16).padStart(6, "0");
}

function isDark() {
	return document.documentElement.classList.contains("dark");
}

/**
 * @param {number} from
 * @param {number} to
 * @param {number} part
 */
function blend(from, to, part) {
	let colour = 0;

	for (let shift = 0; shift < 24; shift += 8) {
		const mixed = (from >> shift & 0xff) * (1 - part) + (to >> shift & 0xff) * part;

		colour |= Math.round(mixed) << shift;
	}
	return colour;
}

/**
 * The colour of a kind of code, in a shade that is the same for a name in every graph.
 * @param {number} colour
 * @param {string} name
 */
function codeColour(colour, name) {
	let hash = 0;

	for (let i = 0; i < name.length; i++)
		hash = Math.imul(hash, 31) + name.charCodeAt(i) | 0;

	const shade = (hash >>> 0) % 11 / 10;
	return isDark() ? blend(colour, 0, 0.16 * shade) : blend(colour, 0xffffff, 0.32 * shade);
}

/**
 * @param {Comparison} comparison
 * @param {{value: number, isNoise: boolean}} change
 * @param {number} largest the change that gets the strongest colour
 */
function changeColour({ rise, fall, noise }, { value, isNoise }, largest) {
	const strength = isNoise || !value ? 0 : 0.25 + 0.75 * Math.abs(value) / largest;

	return blend(blend(noise, 0, isDark() ? 0.25 : 0), value > 0 ? rise : fall, strength);
}

/**
 * @param {Waits} waits
 * @param {number} share of the frame's time that was spent off the CPU
 */
function wallClockColour({ on, mixed, off }, share) {
	return blend(mixed, share > 0.5 ? off : on, Math.abs(2 * share - 1));
}

/** The stripes over a frame without a name. */
function makeHatching() {
	const tile = document.createElement("canvas");
	const context = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));

	tile.width = tile.height = 6;
	context.fillStyle = "#ffffff99";
	for (let x = 0; x < 6; x++) {
		context.fillRect(x, 5 - x, 1, 1);
		context.fillRect((x + 1) % 6, 5 - x, 1, 1);
	}
	return /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
}
