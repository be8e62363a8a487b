// SPDX-License-Identifier: MIT
// Numbers as text.
/* exported percent, signedPercent, countText */
"use strict";

/** @param {number} share from 0 to 1 */
function percent(share) {
	return `${(100 * share).toFixed(2)}%`;
}

/** @param {number} change */
function signedPercent(change) {
	return `${change < 0 ? "" : "+"}${percent(change)}`;
}

/**
 * Such as "1 sample" or "1,200 samples".
 * @param {number} count
 * @param {string} noun
 */
function countText(count, noun) {
	return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
