// The one way to a site's objects. It gives nothing that does not match the hash that was asked for.

import { fromUtf8, sha256, utf8 } from "./bytes.js";
import { Recent } from "./cache.js";
import { Chains } from "./chains.js";
import { parseCanonical } from "./json.js";
import { areAscending, encodeLeaf, identityOf, stubOf } from "./nodes.js";
import { ensure } from "./problem.js";
import { Kind } from "./store.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Row } from "./columns.js" */
/** @import { Store } from "./store.js" */

const NOT_AS_SIGNED = "The site's data is not what the publisher signed.";

export class Objects {
  /** @type {Recent<{ text: string, value: any } | undefined>} */
  #documents = new Recent(2048);
  /** @type {Recent<Row[]>} */
  #leaves = new Recent(24);
  #chains;

  /**
   * @param {Store} store
   * @param {boolean} isChecked False only where the browser cannot hash.
   */
  constructor(store, isChecked) {
    this.store = store;
    this.isChecked = isChecked;
    this.#chains = new Chains(store);
  }

  /**
   * @param {string} hash
   * @param {Bytes} bytes
   */
  async #check(hash, bytes) {
    ensure(!this.isChecked || (await sha256(bytes)) === hash, NOT_AS_SIGNED);
    return bytes;
  }

  /**
   * A root, a schema or an interior node.
   * @param {string} hash
   * @param {number} kind
   */
  async document(hash, kind) {
    const document = await this.#documentUnlessLeaf(hash, kind);
    ensure(document);
    return document;
  }

  /**
   * The level of a tree's root node.
   * @param {string} hash
   * @returns {Promise<number>}
   */
  async levelOf(hash) {
    return (await this.#documentUnlessLeaf(hash, Kind.node, Kind.leaf))?.value.l ?? 0;
  }

  /**
   * @param {string} hash
   * @param {number[]} kinds
   */
  #documentUnlessLeaf(hash, ...kinds) {
    return this.#documents.get(hash, async () => {
      // A schema seldom changes, so it is likeliest to be in the oldest layer.
      const layer = kinds[0] === Kind.schema ? this.store.layers.length - 1 : 0;
      const { kind, bytes } = await this.store.require(hash, kinds, layer);
      if (kind === Kind.leaf) return undefined;
      const text = fromUtf8(await this.#check(hash, bytes));
      return { text, value: parseCanonical(text) };
    });
  }

  /**
   * @param {string} type
   * @param {string} hash
   */
  leaf(type, hash) {
    return this.#leaves.get(hash + type, async () => {
      const rows = await this.#chains.rows(hash);
      if (this.isChecked) await this.#check(hash, utf8(await encodeLeaf(type, rows)));
      ensure(areAscending(rows.map((row) => row.id)), "A leaf has its ids out of order.");
      return rows;
    });
  }

  /**
   * A row's canonical data, if the site has it.
   * @param {string} type
   * @param {Row} row
   */
  async data(type, { id, body }) {
    const stub = stubOf(body);
    if (!stub) return body;
    const bytes = await this.#chains.record(stub.hash);
    if (!bytes) return undefined;
    const data = fromUtf8(bytes);
    parseCanonical(data);
    const { hash } = this.isChecked ? await identityOf(type, { id, body: data }) : stub;
    ensure(hash === stub.hash, NOT_AS_SIGNED);
    return data;
  }

  /**
   * A file's bytes, if the site has them.
   * @param {string} hash
   */
  async file(hash) {
    const found = await this.store.get(hash, [Kind.file]);
    return found && this.#check(hash, found.bytes);
  }
}
