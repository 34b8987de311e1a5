// Rebuilds leaves and large records through their chains of patches. It checks no hash.

import { Cursor } from "./bytes.js";
import { Recent } from "./cache.js";
import { applyColumnPatch, toColumns, toRows } from "./columns.js";
import { applyRecordPatch, applyRowPatch } from "./patches.js";
import { ensure } from "./problem.js";
import { Kind } from "./store.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Columns, Row } from "./columns.js" */
/** @import { Store } from "./store.js" */

const BY_COLUMN = 32;
const MAX_BASES = 8;
/** A writer keeps a chain to 32 objects, though racing writers can leave a longer one. */
const MAX_CHAIN_READS = 128;
const TOO_LONG = "A chain of patches is too long.";

export class Chains {
  /** @type {Recent<Columns | Row[]>} */
  #rebuilt = new Recent(48);

  /** @param {Store} store */
  constructor(store) {
    this.store = store;
  }

  /** @param {string} hash */
  async rows(hash) {
    return asRows(await this.#leaf(hash, { reads: 0 }));
  }

  /**
   * @param {string} hash
   * @param {{ reads: number }} spent
   * @param {number} newest The layer of the patch that names it. A base is no newer than its patch.
   * @returns {Promise<Columns | Row[]>}
   */
  async #leaf(hash, spent, newest = 0) {
    // Only finished leaves are kept, so a leaf that names itself as its base cannot wait for itself.
    const known = this.#rebuilt.peek(hash);
    if (known) return known;
    ensure(++spent.reads <= MAX_CHAIN_READS, TOO_LONG);
    const { bytes, layer } = await this.store.require(hash, [Kind.leaf], newest);
    const isByColumn = bytes[0] === BY_COLUMN;
    const cursor = new Cursor(bytes.subarray(isByColumn ? 1 : 0));
    const hashes = cursor.list(MAX_BASES, () => cursor.hash());
    const bases = await Promise.all(hashes.map((base) => this.#leaf(base, spent, layer)));
    const leaf = isByColumn
      ? applyColumnPatch(cursor, bases.map(asColumns))
      : applyRowPatch(cursor, bases.flatMap(asRows));
    return this.#rebuilt.get(hash, async () => leaf);
  }

  /**
   * The data of a large record, if the site has it.
   * @param {string} hash
   * @returns {Promise<Bytes | undefined>}
   */
  async record(hash, reads = 0) {
    ensure(reads < MAX_CHAIN_READS, TOO_LONG);
    const bytes = (await this.store.get(hash, [Kind.record]))?.bytes;
    // A record that is stored in full is JSON, and so never starts with a zero.
    if (bytes?.[0] !== 0) return bytes;
    const cursor = new Cursor(bytes.subarray(1));
    const base = await this.record(cursor.hash(), reads + 1);
    return base && applyRecordPatch(cursor, base);
  }
}

/** @param {Columns | Row[]} leaf */
function asRows(leaf) {
  return Array.isArray(leaf) ? leaf : toRows(leaf);
}

/** @param {Columns | Row[]} leaf */
function asColumns(leaf) {
  return Array.isArray(leaf) ? toColumns(leaf) : leaf;
}
