// The lists of integers and of texts in a leaf that is stored by column.

import { fromUtf8, utf8 } from "./bytes.js";
import { ensure } from "./problem.js";

/** @import { Bytes, Cursor } from "./bytes.js" */

export const MAX_LEAF_BYTES = 288 << 20;
const Form = { plain: 0, afterPrevious: 1, afterOld: 2, dictionary: 3 };

/**
 * @param {Cursor} cursor
 * @param {number} count
 * @returns {number[]}
 */
export function takeIntegers(cursor, count) {
  if (count === 0) return [];
  const zigzag = cursor.number();
  const integers = Array(count).fill(zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2);
  const width = cursor.number(7);
  for (let plane = 0, weight = 1; plane < width; plane++, weight *= 256) {
    const bytes = cursor.bytes(count);
    for (let at = 0; at < count; at++) integers[at] += bytes[at] * weight;
  }
  return integers;
}

/**
 * @param {Cursor} cursor
 * @param {number} count
 * @param {(at: number) => string} [oldText] Gives the text that each one replaces.
 * @returns {string[]}
 */
export function takeTexts(cursor, count, oldText) {
  if (count === 0) return [];
  const form = cursor.byte();
  if (form !== Form.dictionary) return takeEach(cursor, form, count, oldText);
  const size = cursor.number(count);
  const words = takeEach(cursor, cursor.byte(), size);
  return takeIntegers(cursor, count).map((position) => {
    ensure(position in words);
    return words[position];
  });
}

/**
 * @param {Cursor} cursor
 * @param {number} form
 * @param {number} count
 * @param {(at: number) => string} [oldText]
 */
function takeEach(cursor, form, count, oldText) {
  if (form === Form.plain) {
    const lengths = takeIntegers(cursor, count);
    return cutTexts(cursor.bytes(totalLength(lengths)), lengths);
  }
  ensure(form === Form.afterPrevious || (form === Form.afterOld && oldText));
  const [prefixes, suffixes, middles] = [0, 1, 2].map(() => takeIntegers(cursor, count));
  const lengths = middles.map((middle, at) => prefixes[at] + middle + suffixes[at]);
  const bytes = new Uint8Array(totalLength(lengths));
  let [start, other] = [0, new Uint8Array()];
  for (const [at, length] of lengths.entries()) {
    const [prefix, suffix] = [prefixes[at], suffixes[at]];
    if (form === Form.afterOld && oldText) other = utf8(oldText(at));
    ensure(prefix >= 0 && suffix >= 0 && prefix + suffix <= other.length);
    bytes.set(other.subarray(0, prefix), start);
    bytes.set(cursor.bytes(middles[at]), start + prefix);
    bytes.set(other.subarray(other.length - suffix), start + length - suffix);
    other = bytes.subarray(start, (start += length));
  }
  return cutTexts(bytes, lengths);
}

/** @param {number[]} lengths */
function totalLength(lengths) {
  const total = lengths.reduce((sum, length) => sum + length, 0);
  ensure(lengths.every((length) => length >= 0) && total <= MAX_LEAF_BYTES);
  return total;
}

/**
 * @param {Bytes} bytes
 * @param {number[]} lengths
 */
function cutTexts(bytes, lengths) {
  const whole = fromUtf8(bytes);
  const isAscii = whole.length === bytes.length;
  let end = 0;
  return lengths.map((length) => {
    end += length;
    return isAscii ? whole.slice(end - length, end) : fromUtf8(bytes.subarray(end - length, end));
  });
}
