// A leaf that is stored by column, in full or as a patch to its bases.

import { Cursor } from "./bytes.js";
import { setCells } from "./cells.js";
import { canonical, membersOf, parseCanonical } from "./json.js";
import { MAX_LEAF_BYTES, takeTexts } from "./lists.js";
import { ensure } from "./problem.js";

/** @import { Cell } from "./cells.js" */

/**
 * An id and its body, which is canonical data or a stub: `#hash size file…`.
 * @typedef {{ id: string, body: string }} Row
 */

/**
 * @typedef {object} Columns
 * @property {string[]} ids
 * @property {Cell[]} wholes The body of each row that is a stub, or is not an object.
 * @property {Map<string, Cell[]>} cells
 */

export const MAX_LEAF_ROWS = 8192;
const MAX_LEAF_CELLS = 1 << 25;
const Action = { keep: 0, skip: 1, insert: 2, insertWhole: 3 };

/**
 * @param {Cursor} cursor The leaf, after its list of bases.
 * @param {Columns[]} bases
 * @returns {Columns}
 */
export function applyColumnPatch(cursor, bases) {
  const leaf = followSteps(cursor, bases);
  let added = 0;
  for (let left = cursor.number(); left > 0; left--) {
    const name = cursor.text();
    const column = [...(leaf.cells.get(name) ?? Array(leaf.ids.length))];
    added += setCells(takePart(cursor), leaf.ids, column);
    leaf.cells.set(name, column);
    ensure(leaf.cells.size * leaf.ids.length <= MAX_LEAF_CELLS && added <= MAX_LEAF_BYTES);
  }
  ensure(cursor.isDone);
  for (const [name, column] of leaf.cells) if (!column.some(Boolean)) leaf.cells.delete(name);
  return leaf;
}

/**
 * A site compresses whole blocks, so its parts are never compressed themselves.
 * @param {Cursor} cursor
 */
function takePart(cursor) {
  const header = cursor.number();
  ensure(header % 2 === 0);
  return new Cursor(cursor.bytes(header / 2));
}

/**
 * The leaf's rows, with the cells that they had in the bases.
 * @param {Cursor} cursor
 * @param {Columns[]} bases
 * @returns {Columns}
 */
function followSteps(cursor, bases) {
  const steps = cursor.list(2 * MAX_LEAF_ROWS, () => {
    const step = cursor.number();
    return { action: step % 4, rows: Math.floor(step / 4) };
  });
  const count = (/** @type {number[]} */ ...actions) =>
    steps.reduce((sum, step) => sum + (actions.includes(step.action) ? step.rows : 0), 0);
  const old = bases.flatMap((base) => base.ids.map((_, row) => ({ base, row })));
  const total = count(Action.keep, Action.insert, Action.insertWhole);
  ensure(total <= MAX_LEAF_ROWS && count(Action.keep, Action.skip) <= old.length);
  const newIds = takeTexts(takePart(cursor), count(Action.insert, Action.insertWhole));
  const newWholes = takeTexts(takePart(cursor), count(Action.insertWhole));

  /** @type {{ id: string, whole: Cell, from?: { base: Columns, row: number } }[]} */
  const rows = [];
  let [nextOld, nextId, nextWhole] = [0, 0, 0];
  for (const { action, rows: length } of steps) {
    for (let done = 0; done < length; done++) {
      if (action === Action.skip) {
        nextOld++;
      } else if (action === Action.keep) {
        const from = old[nextOld++];
        rows.push({ id: from.base.ids[from.row], whole: from.base.wholes[from.row], from });
      } else {
        const whole = action === Action.insertWhole ? newWholes[nextWhole++] : undefined;
        rows.push({ id: newIds[nextId++], whole: whole && checkedBody(whole) });
      }
    }
  }
  const names = [...new Set(bases.flatMap((base) => [...base.cells.keys()]))];
  ensure(names.length * total <= MAX_LEAF_CELLS);
  const kept = (/** @type {string} */ name) =>
    rows.map(({ from }) => from?.base.cells.get(name)?.[from.row]);
  return {
    ids: rows.map((row) => row.id),
    wholes: rows.map((row) => row.whole),
    cells: new Map(names.map((name) => [name, kept(name)])),
  };
}

/**
 * Refuses a body that is neither a stub nor canonical data.
 * @param {string} body
 */
export function checkedBody(body) {
  if (body.startsWith("#")) ensure(/^#[0-9a-f]{64} \d+( [0-9a-f]{64})*$/.test(body));
  else parseCanonical(body);
  return body;
}

/**
 * @param {Columns} leaf
 * @returns {Row[]}
 */
export function toRows({ ids, wholes, cells }) {
  const names = [...cells.keys()].sort();
  const columns = names.map((name) => ({ label: `${JSON.stringify(name)}:`, of: cells.get(name) }));
  return ids.map((id, row) => {
    const members = [];
    for (const { label, of } of columns) if (of?.[row]) members.push(label + of[row]);
    return { id, body: wholes[row] ?? `{${members.join(",")}}` };
  });
}

/**
 * @param {Row[]} rows
 * @returns {Columns}
 */
export function toColumns(rows) {
  /** @type {Map<string, Cell[]>} */
  const cells = new Map();
  const wholes = rows.map(({ body }, row) => {
    if (!body.startsWith("{")) return body;
    for (const [name, value] of membersOf(JSON.parse(body))) {
      const column = cells.get(name) ?? Array(rows.length);
      column[row] = canonical(value);
      ensure(cells.set(name, column).size * rows.length <= MAX_LEAF_CELLS);
    }
    return undefined;
  });
  return { ids: rows.map((row) => row.id), wholes, cells };
}
