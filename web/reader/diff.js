// The records of one type that differ between two releases.

import { renamed } from "./description.js";
import { compareIds } from "./json.js";
import { Table } from "./table.js";

/** @import { Row } from "./columns.js" */
/** @import { Place } from "./nodes.js" */
/** @import { DataRecord } from "./table.js" */
/** @import { Version } from "./version.js" */

/** @typedef {"added" | "removed" | "changed"} ChangeKind */
/** @typedef {{ id: string, kind: ChangeKind, old?: Row, new?: Row }} RowChange */
/** @typedef {{ id: string, kind: ChangeKind, old?: DataRecord, new?: DataRecord }} RecordChange */

export class Diff {
  /**
   * @param {Table} old
   * @param {Table} now
   * @param {Map<string, string>} renames The names that the old columns have now.
   */
  constructor(old, now, renames) {
    this.old = old;
    this.now = now;
    this.renames = renames;
  }

  /**
   * @param {Version | undefined} old There is none before the first release.
   * @param {Version} now
   * @param {string} type
   */
  static async between(old, now, type) {
    const renames = (await old?.description(type))?.renamesTo(await now.description(type));
    const before = old?.table(type) ?? new Table(now.site, type, { root: null, count: 0 });
    return new Diff(before, now.table(type), renames ?? new Map());
  }

  /**
   * The leaves that only one side has. It opens no node that both have.
   * @returns {Promise<Place[][]>}
   */
  async #ownLeaves() {
    const tables = [this.old, this.now];
    let sides = await Promise.all(tables.map((table) => table.top()));
    for (;;) {
      const hashes = sides.map((places) => new Set(places.map((place) => place.hash)));
      sides = sides.map((places, side) => places.filter((it) => !hashes[1 - side].has(it.hash)));
      const level = sides.flat().reduce((highest, place) => Math.max(highest, place.level), 0);
      if (level === 0) return sides;
      const open = async (/** @type {Place[]} */ places, /** @type {number} */ side) => {
        const parts = places.map((it) => (it.level === level ? tables[side].children(it) : [it]));
        return (await Promise.all(parts)).flat();
      };
      sides = await Promise.all(sides.map(open));
    }
  }

  /**
   * The changes in order of id, a leaf's worth at a time, with the share of the work that is done.
   * @returns {AsyncGenerator<{ items: RowChange[], share: number }>}
   */
  async *batches() {
    const [oldLeaves, newLeaves] = await this.#ownLeaves();
    const total = oldLeaves.length + newLeaves.length;
    /** @type {Row[][]} */
    let [old, now] = [[], []];
    while (old.length + now.length + oldLeaves.length + newLeaves.length > 0) {
      [old, now] = await Promise.all([
        refill(old, this.old, oldLeaves),
        refill(now, this.now, newLeaves),
      ]);
      const ends = [old, now].flatMap((rows) => rows.slice(-1).map((row) => row.id));
      const isReady = (/** @type {Row} */ row) => ends.every((end) => compareIds(row.id, end) <= 0);
      const changes = alignRows(old.filter(isReady), now.filter(isReady));
      [old, now] = [old, now].map((rows) => rows.filter((row) => !isReady(row)));
      const share = 1 - (oldLeaves.length + newLeaves.length) / total;
      yield { items: await this.withoutRenames(changes), share };
    }
  }

  /**
   * Leaves out the records in which only the names of columns have changed. A withheld one is
   * taken to be such a record, since the rename alone gives it another hash.
   * @param {RowChange[]} changes
   */
  async withoutRenames(changes) {
    if (this.renames.size === 0) return changes;
    const kept = [];
    for (const change of changes) {
      const sides = change.kind === "changed" ? await this.records(change) : undefined;
      if (!sides || sides.old?.data !== sides.new?.data) kept.push(change);
    }
    return kept;
  }

  /**
   * Both sides of a change, with their columns under the new names.
   * @param {RowChange} change
   * @returns {Promise<RecordChange>}
   */
  async records(change) {
    const [old, now] = await Promise.all([
      change.old && this.old.record(change.old),
      change.new && this.now.record(change.new),
    ]);
    if (old?.data) old.data = renamed(old.data, this.renames);
    return { id: change.id, kind: change.kind, old, new: now };
  }
}

/**
 * @param {Row[]} rows
 * @param {Table} table
 * @param {Place[]} leaves
 */
async function refill(rows, table, leaves) {
  const next = rows.length === 0 && leaves.shift();
  return next ? table.rows(next) : rows;
}

/**
 * The changes between two lists of rows that cover the same ids, in order.
 * @param {Row[]} old
 * @param {Row[]} now
 */
export function alignRows(old, now) {
  const unmatched = new Map(old.map((row) => [row.id, row]));
  /** @type {RowChange[]} */
  const changes = [];
  for (const row of now) {
    const was = unmatched.get(row.id);
    unmatched.delete(row.id);
    if (was?.body === row.body) continue;
    changes.push({ id: row.id, kind: was ? "changed" : "added", old: was, new: row });
  }
  for (const [id, row] of unmatched) changes.push({ id, kind: "removed", old: row });
  return changes.sort((a, b) => compareIds(a.id, b.id));
}
