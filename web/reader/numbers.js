// The numbers and the moments that a column has in binary, as their canonical forms.

import { takeIntegers } from "./lists.js";
import { ensure } from "./problem.js";

/** @import { Cursor } from "./bytes.js" */

const SMALLEST_NORMAL_SINGLE = 2 ** -126;
const Spelling = { date: 0, spaced: 1, utc: 2, joined: 3 };

/**
 * So many doubles, which take 8 bytes each, or singles, which take 4.
 * @param {Cursor} cursor
 * @param {number} count
 * @param {number} width
 * @returns {string[]}
 */
export function takeItems(cursor, count, width) {
  ensure(count >= 0);
  const bytes = cursor.bytes(count * width);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  return Array.from({ length: count }, (_, at) => {
    const item = width === 8 ? view.getFloat64(8 * at, true) : view.getFloat32(4 * at, true);
    ensure(Number.isFinite(item) && !Object.is(item, -0));
    return String(width === 8 || item === 0 ? item : Math.sign(item) * shortest(Math.abs(item)));
  });
}

/**
 * The same, where they may be in a dictionary.
 * @param {Cursor} cursor
 * @param {number} count
 * @param {number} width
 * @returns {string[]}
 */
export function takeFloats(cursor, count, width) {
  if (count === 0) return [];
  if (cursor.number(1) === 0) return takeItems(cursor, count, width);
  const words = takeItems(cursor, cursor.number(count), width);
  return takeIntegers(cursor, count).map((position) => {
    ensure(position in words);
    return words[position];
  });
}

/**
 * Of the numbers that round to a positive single, the one with the fewest digits. Of several it is
 * the nearest, and of two that are as near it is the one whose last digit is even.
 * @param {number} single
 */
function shortest(single) {
  // No two numbers of up to six digits round to the same normal single.
  for (let length = single < SMALLEST_NORMAL_SINGLE ? 1 : 6; ; length++) {
    const [digits, power] = inDigits(single, length);
    const nearest = Number(digits);
    const isTied = nearest % 2 === 1 && compare(10 * nearest - 5, power - 1, single) === 0;
    // The singles below a power of two are closer together, so only the number above may round to it.
    const candidates = isTied ? [nearest - 1, nearest] : [nearest, nearest + 1];
    const found = candidates.find((candidate) => roundsTo(candidate, power, single));
    if (found) return Number(`${found}e${power}`);
  }
}

/**
 * A number's first so many digits, rounded, and the power of ten that the last one stands for.
 * @param {number} number
 * @param {number} length
 * @returns {[string, number]}
 */
function inDigits(number, length) {
  const [mantissa, exponent] = number.toExponential(length - 1).split("e");
  return [mantissa.replace(".", ""), Number(exponent) - length + 1];
}

/**
 * Whether `digits` times ten to a power is less than a double, equal to it or more, as -1, 0 or 1.
 * @param {number} digits
 * @param {number} power
 * @param {number} double
 */
function compare(digits, power, double) {
  const rounded = Number(`${digits}e${power}`);
  if (rounded !== double) return Math.sign(rounded - double);
  const [exact, exactPower] = inDigits(double, 101);
  return Math.sign(Number(BigInt(digits) * 10n ** BigInt(power - exactPower) - BigInt(exact)));
}

/**
 * Whether `digits` times ten to a power rounds to a single.
 * @param {number} digits
 * @param {number} power
 * @param {number} single
 */
function roundsTo(digits, power, single) {
  const double = Number(`${digits}e${power}`);
  const [below, above] = [-1, 1].map((side) => Math.fround(double * (1 + side * Number.EPSILON)));
  if (below === above) return below === single;
  // The double is about half-way between two singles, so rounding it again could go the wrong way.
  const side = compare(digits, power, (below + above) / 2);
  return (side === 0 ? Math.fround(double) : side < 0 ? below : above) === single;
}

/**
 * @param {Cursor} cursor
 * @param {number} count
 * @returns {string[]}
 */
export function takeMoments(cursor, count) {
  if (count === 0) return [];
  const [spelling, step] = [cursor.number(Spelling.joined), cursor.number(86_400)];
  const [steps, nanos] = [takeIntegers(cursor, count), takeIntegers(cursor, count)];
  return steps.map((count, at) => {
    const time = new Date(1000 * step * count);
    const year = time.getUTCFullYear();
    ensure(year >= 0 && year <= 9999 && nanos[at] >= 0 && nanos[at] < 1e9);
    const [day, clock] = time.toISOString().slice(0, 19).split("T");
    if (spelling === Spelling.date) return `"${day}"`;
    const fraction = `.${String(nanos[at]).padStart(9, "0")}`.replace(/\.?(000)+$/, "");
    const [middle, end] = [
      spelling === Spelling.spaced ? " " : "T",
      spelling === Spelling.utc ? "Z" : "",
    ];
    return `"${day}${middle}${clock}${fraction}${end}"`;
  });
}
