// SPDX-License-Identifier: MIT
// Finds and makes elements. Strings are always added as text, never as markup.
/* exported element, make, fill, clearCanvas */
"use strict";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function element(id, type) {
	const found = document.getElementById(id);

	if (!(found instanceof type))
		throw new Error(`the page lacks #${id}`);
	return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(string | Node)} contents
 */
function make(tag, properties, ...contents) {
	const made = document.createElement(tag);

	Object.assign(made, properties);
	made.append(...contents);
	return made;
}

/**
 * @param {string} id
 * @param {...(string | Node)} contents
 */
function fill(id, ...contents) {
	element(id, HTMLElement).replaceChildren(...contents);
}

/**
 * Sizes a canvas for the screen's resolution, and returns a context that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function clearCanvas(canvas, width, height) {
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

	canvas.width = width * devicePixelRatio;
	canvas.height = height * devicePixelRatio;
	context.scale(devicePixelRatio, devicePixelRatio);
	context.font = `11px ${getComputedStyle(canvas).getPropertyValue("--code")}`;
	context.textBaseline = "middle";
	return context;
}
