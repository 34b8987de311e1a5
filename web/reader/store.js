// Finds objects in a site's segments, through the indexes that its state names.

import { concat, Cursor, fromHex, fromUtf8, hex, inflate } from "./bytes.js";
import { ensure, Problem } from "./problem.js";
import { Spans } from "./spans.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Source } from "./host.js" */

/** @typedef {{ entries: number, index: string[], segments: { name: string, bytes: number }[] }} Layer */
/** @typedef {{ layers: Layer[], refs: { key: string, keyChanges?: string[], seal: string } }} State */

export const Kind = { node: 1, leaf: 2, record: 3, file: 4, schema: 5, root: 6 };

const ENTRY_BYTES = 50;
/** An entry starts with its object's hash and kind, and its block's number. */
const PLACE_BYTES = 37;
const PAGE_ENTRIES = 80;
const PAGE_BYTES = PAGE_ENTRIES * ENTRY_BYTES + 4;
const FILE_PAGES = 5000;
const BLOCK_BYTES = 4 << 20;
const MAX_BLOCKS = 256;
const [MORE_BLOCKS, DEFLATED] = [2, 4];

/** How much a request asks for. A scan reads on through its files, and a lookup does not. */
const GRAIN = { lookup: 16 << 10, index: 32 << 10, scan: 1 << 20 };

/**
 * Reads the state. Nothing in it is trusted: it only says where bytes are.
 * @param {Bytes} bytes
 * @returns {State}
 */
export function parseState(bytes) {
  let state;
  try {
    state = JSON.parse(fromUtf8(bytes));
  } catch {
    throw new Problem("damaged", "The site's state file is not JSON.");
  }
  if (state.format === 1) {
    const advice = "That changes with its next publish, or with “attestory upgrade”.";
    throw new Problem(
      "unsupported",
      `This site has format 1, which no browser can read. ${advice}`,
    );
  } else if (![2, 3].includes(state.format) || !state.deflate || state.refs?.role !== "site") {
    throw new Problem("unsupported", "This is not a site in a format that this page knows.");
  }
  const names = (/** @type {Layer} */ it) => [...it.index, ...it.segments.map(({ name }) => name)];
  const isPlain = (/** @type {string} */ name) => /^\d+-[0-9a-f]+$/.test(name);
  ensure(state.layers.flatMap(names).every(isPlain), "The site's state file is malformed.");
  return state;
}

export class Store {
  /** How many scans are under way. */
  scans = 0;

  /**
   * @param {Source} source
   * @param {Layer[]} layers
   */
  constructor(source, layers) {
    this.spans = new Spans(source);
    this.layers = layers.toReversed();
  }

  /**
   * The object under a hash that has one of these kinds. Only its checksum has been checked.
   * @param {string} hash
   * @param {number[]} kinds
   * @param {number} likeliest The layer to try first, counting from the newest. Older ones come next.
   */
  async get(hash, kinds, likeliest = 0) {
    for (let tried = 0; tried < this.layers.length; tried++) {
      const layer = (likeliest + tried) % this.layers.length;
      for (const kind of kinds) {
        const bytes = await this.#object(this.layers[layer], hash, kind);
        if (bytes) return { kind, bytes, layer };
      }
    }
    return undefined;
  }

  /**
   * Like `get`, for an object that no withholding can remove.
   * @param {string} hash
   * @param {number[]} kinds
   */
  async require(hash, kinds, likeliest = 0) {
    const found = await this.get(hash, kinds, likeliest);
    if (!found) throw new Problem("missing", `The site lacks a part of this release: ${hash}.`);
    return found;
  }

  /**
   * @param {Layer} layer
   * @param {string} hash
   * @param {number} kind
   */
  async #object(layer, hash, kind) {
    const parts = [];
    for (let number = 0; number < MAX_BLOCKS; number++) {
      const place = hash + hex(Uint8Array.of(kind, 0, 0, 0, number));
      const entry = await this.#find(layer, place);
      if (!entry && number === 0) return undefined;
      ensure(entry);
      const [, segment, offset, length] = [1, 4, 4, 4].map((width) => entry.fixed(width));
      const { name, bytes: size } = layer.segments[segment] ?? {};
      ensure(name && length >= 9 && length <= BLOCK_BYTES + 9);
      const grain = this.scans > 0 ? GRAIN.scan : GRAIN.lookup;
      const block = await this.spans.read(
        { path: `segments/${name}`, size },
        offset,
        length,
        grain,
      );
      const cursor = new Cursor(checksummed(fromHex(place), block, name));
      const [flags, rawLength, payload] = [
        cursor.byte(),
        cursor.fixed(4),
        cursor.bytes(length - 9),
      ];
      ensure((flags & ~(MORE_BLOCKS | DEFLATED)) === 0 && rawLength <= BLOCK_BYTES);
      parts.push(flags & DEFLATED ? await inflate(payload, rawLength) : payload);
      if (!(flags & MORE_BLOCKS)) return concat(parts);
    }
    throw new Problem("unsupported", "This file is too large for a browser. Use the command.");
  }

  /**
   * The rest of the entry that starts with `place`. Hashes spread evenly, so its page can be guessed.
   * @param {Layer} layer
   * @param {string} place
   */
  async #find(layer, place) {
    let [low, high] = [0, Math.ceil(layer.entries / PAGE_ENTRIES)];
    let page = Math.floor((parseInt(place.slice(0, 8), 16) / 2 ** 32) * high);
    for (let stride = 1; low < high; stride *= 2) {
      if (page < low || page >= high) page = Math.floor((low + high) / 2);
      const entries = await this.#page(layer, page);
      const at = entries.findIndex((it) => hex(it.subarray(0, PLACE_BYTES)) >= place);
      if (at >= 0 && hex(entries[at]).startsWith(place)) {
        return new Cursor(entries[at].subarray(PLACE_BYTES));
      }
      if (at > 0) break;
      if (at === 0) [high, page] = [page, page - stride];
      else [low, page] = [page + 1, page + stride];
    }
    return undefined;
  }

  /**
   * @param {Layer} layer
   * @param {number} page
   */
  async #page(layer, page) {
    const [file, start] = [Math.floor(page / FILE_PAGES), (page % FILE_PAGES) * PAGE_BYTES];
    const total = layer.entries * ENTRY_BYTES + 4 * Math.ceil(layer.entries / PAGE_ENTRIES);
    const size = Math.min(FILE_PAGES * PAGE_BYTES, total - file * FILE_PAGES * PAGE_BYTES);
    const [name, length] = [layer.index[file], Math.min(PAGE_BYTES, size - start)];
    const path = `segments/${name}`;
    const stored = await this.spans.read({ path, size }, start, length, GRAIN.index);
    const cursor = new Cursor(
      checksummed(fromHex(page.toString(16).padStart(16, "0")), stored, name),
    );
    return Array.from({ length: (length - 4) / ENTRY_BYTES }, () => cursor.bytes(ENTRY_BYTES));
  }
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

/**
 * Takes off the CRC-32 that ends `stored`, which also covers a prefix that is not stored.
 * @param {Bytes} prefix
 * @param {Bytes} stored
 * @param {string} name
 */
function checksummed(prefix, stored, name) {
  const covered = stored.subarray(0, -4);
  let crc = -1;
  for (const part of [prefix, covered]) {
    for (let at = 0; at < part.length; at++) crc = CRC_TABLE[(crc ^ part[at]) & 255] ^ (crc >>> 8);
  }
  const isSound = ~crc >>> 0 === new Cursor(stored.subarray(-4)).fixed(4);
  ensure(isSound, `The file segments/${name} is damaged.`);
  return covered;
}
