// The cells that a leaf sets in one column.

import { canonical, parseCanonical } from "./json.js";
import { MAX_LEAF_BYTES, takeIntegers, takeTexts } from "./lists.js";
import { takeFloats, takeItems, takeMoments } from "./numbers.js";
import { ensure } from "./problem.js";

/** @import { Cursor } from "./bytes.js" */

/**
 * A member's canonical form, or nothing if the row lacks it.
 * @typedef {string | undefined} Cell
 */

const Tag = {
  kept: 0,
  number: 5,
  text: 6,
  json: 7,
  fromId: 8,
  double: 9,
  single: 10,
  moment: 11,
  doubles: 12,
  singles: 13,
};
/** What the tags from 1 to 4 stand for. */
const CONSTANT_CELLS = [undefined, "null", "false", "true"];

/**
 * Sets cells of `column`, and gives how many characters it has added.
 * @param {Cursor} cursor
 * @param {string[]} ids
 * @param {Cell[]} column
 */
export function setCells(cursor, ids, column) {
  const tags = takeTags(cursor, ids.length);
  const rowsWith = (/** @type {number[]} */ ...wanted) =>
    [...tags.keys()].filter((row) => wanted.includes(tags[row]));
  const [numbers, textual] = [rowsWith(Tag.number).length, rowsWith(Tag.text, Tag.json)];

  const divisor = Number(`1e${numbers > 0 ? cursor.number(15) : 0}`);
  const integers = takeIntegers(cursor, numbers);
  const pattern = tags.includes(Tag.fromId) ? takePattern(cursor) : String;
  const texts = takeTexts(cursor, textual.length, (at) => sharedText(column[textual[at]]));
  const spelled = new Map([
    [Tag.double, takeFloats(cursor, rowsWith(Tag.double).length, 8).values()],
    [Tag.single, takeFloats(cursor, rowsWith(Tag.single).length, 4).values()],
    [Tag.moment, takeMoments(cursor, rowsWith(Tag.moment).length).values()],
  ]);
  const lengths = takeIntegers(cursor, rowsWith(Tag.doubles, Tag.singles).length).toReversed();
  const list = (/** @type {number} */ width) =>
    `[${takeItems(cursor, Number(lengths.pop()), width).join(",")}]`;

  let [nextInteger, nextText, added] = [0, 0, 0];
  for (const [row, tag] of tags.entries()) {
    if (tag === Tag.kept) continue;
    else if (tag === Tag.number) column[row] = String(integers[nextInteger++] / divisor);
    else if (tag === Tag.text) column[row] = JSON.stringify(texts[nextText++]);
    else if (tag === Tag.json) column[row] = canonical(parseCanonical(texts[nextText++]));
    else if (tag === Tag.fromId) column[row] = pattern(ids[row]);
    else if (tag >= Tag.doubles) column[row] = list(tag === Tag.doubles ? 8 : 4);
    else if (spelled.has(tag)) column[row] = spelled.get(tag)?.next().value;
    else column[row] = CONSTANT_CELLS[tag - 1];
    added += column[row]?.length ?? 0;
    ensure(added <= MAX_LEAF_BYTES);
  }
  ensure(cursor.isDone);
  return added;
}

/**
 * Each row's tag.
 * @param {Cursor} cursor
 * @param {number} rows
 */
function takeTags(cursor, rows) {
  const tags = new Uint8Array(rows);
  let next = 0;
  for (const run of cursor.list(rows, () => cursor.number())) {
    const [tag, end] = [run % 16, next + Math.floor(run / 16)];
    ensure(tag <= Tag.singles && end <= rows);
    tags.fill(tag, next, (next = end));
  }
  return tags;
}

/**
 * @param {Cursor} cursor
 * @returns {(id: string) => Cell}
 */
function takePattern(cursor) {
  const kind = cursor.number();
  if (kind === 0) {
    const [before, after] = [cursor.text(), cursor.text()];
    return (id) => JSON.stringify(before + id + after);
  }
  return (id) => canonical(kind === 1 ? parseCanonical(id) : JSON.parse(id)[kind - 2]);
}

/**
 * What a new text can share its ends with.
 * @param {Cell} cell
 * @returns {string}
 */
function sharedText(cell = "") {
  if (cell.startsWith('"')) return JSON.parse(cell);
  return /^[[{]/.test(cell) ? cell : "";
}
