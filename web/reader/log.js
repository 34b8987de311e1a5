// The leaves of a site's log: its releases, retractions and withholdings.

import { fromBase64, fromUtf8, sha256 } from "./bytes.js";
import { Recent } from "./cache.js";
import { canonical, parseCanonical } from "./json.js";
import { ensure, Problem } from "./problem.js";
import { TILE_WIDTH } from "./tiles.js";

/** @import { KeyChain } from "./keys.js" */
/** @import { Verifier } from "./note.js" */
/** @import { Tiles } from "./tiles.js" */

/**
 * An Underlay log entry.
 * @typedef {object} Entry
 * @property {string} collectionId
 * @property {number} seq
 * @property {string} semver
 * @property {string | null} baseSemver
 * @property {string} versionHash
 * @property {string | null} prev
 * @property {string} createdAt
 * @property {string | null} message
 * @property {string} keyId
 * @property {string} sig
 */

/** @typedef {{ semver: string, createdAt: string, reason: string }} Retraction */
/** @typedef {{ index: number, leaf: string, entry: Entry, asOf: string, retraction?: Retraction }} Release */
/** @typedef {{ createdAt: string, reason: string, hashes: string[] }} Withholding */
/** @typedef {{ release?: Release, retracted?: Retraction, withheld?: Withholding, keyChange?: string }} LogLeaf */

/**
 * @param {number} index
 * @param {string} leaf
 * @returns {LogLeaf} A kind of leaf that a later version writes has no member.
 */
export function parseLogLeaf(index, leaf) {
  const { release: entry, asOf, retracted, withheld, keyChange } = parseCanonical(leaf) ?? {};
  return {
    release: entry && { index, leaf, entry, asOf: asOf ?? entry.createdAt },
    retracted,
    withheld,
    keyChange,
  };
}

/**
 * @param {Entry} entry
 * @param {Verifier} verifier
 */
export async function checkSignature({ sig, ...signed }, verifier) {
  const signature = fromBase64(sig.replaceAll("-", "+").replaceAll("_", "/"));
  const isNamed = signed.keyId === (await sha256(verifier.raw)).slice(0, 16);
  const isSigned = isNamed && (await verifier.verifies(canonical(signed), signature));
  ensure(isSigned, `The release ${signed.semver} is not signed by the log's key.`);
}

export class Log {
  /** @type {Recent<LogLeaf[]>} */
  #bundles = new Recent(256);
  /** @type {Map<string, Withholding>} */
  #withheld = new Map();

  /**
   * @param {Tiles} tiles
   * @param {KeyChain} [keys]
   */
  constructor(tiles, keys) {
    this.tiles = tiles;
    this.keys = keys;
  }

  /**
   * A host that left a change of key out of the state could go on with a key that has been retired.
   * @param {LogLeaf[]} leaves
   * @param {number} start
   */
  #checkKeys(leaves, start) {
    const named = new Map(this.keys?.steps.map((it) => [it.index, it.note]));
    const agree = leaves.every((it, at) => it.keyChange === named.get(start + at));
    ensure(!this.keys || agree, "The site's state names other keys than its log has.");
  }

  /** Newest first. Older bundles are fetched only if the caller goes on to them. */
  async *leaves() {
    for (let index = Math.ceil(this.tiles.checkpoint.size / TILE_WIDTH) - 1; index >= 0; index--) {
      yield* await this.#bundles.get(String(index), async () => {
        const texts = (await this.tiles.bundle(index)).map(fromUtf8);
        const leaves = texts.map((text, at) => parseLogLeaf(index * TILE_WIDTH + at, text));
        this.#checkKeys(leaves, index * TILE_WIDTH);
        for (const { withheld } of leaves) {
          withheld?.hashes.forEach((hash) => this.#withheld.set(hash, withheld));
        }
        return leaves.reverse();
      });
    }
  }

  /**
   * Newest first. A retraction is later in the log than its release, and so is met before it.
   * @returns {AsyncGenerator<Release>}
   */
  async *releases() {
    const retractions = new Map();
    for await (const { release, retracted } of this.leaves()) {
      if (retracted) retractions.set(retracted.semver, retracted);
      if (release) yield { ...release, retraction: retractions.get(release.entry.semver) };
    }
  }

  /**
   * The release that a semver or a version hash names. The default is the last that has not been
   * retracted, or if all have, the last.
   * @param {string} [name]
   */
  async find(name) {
    const isLatest = !name || name === "latest";
    let last;
    for await (const release of this.releases()) {
      const { semver, versionHash } = release.entry;
      last ??= release;
      if (isLatest ? !release.retraction : [semver, semver.slice(1), versionHash].includes(name))
        return release;
    }
    if (isLatest && last) return last;
    const advice = "If it is only minutes old, a cache in front of the host may not have it yet.";
    throw new Problem("noRelease", `There is no release ${name}. ${advice}`);
  }

  /**
   * The withholding that names the hash of a record or a file, if any does.
   * @param {string} hash
   */
  async withholdingOf(hash) {
    const leaves = this.leaves();
    while (!this.#withheld.has(hash) && !(await leaves.next()).done);
    return this.#withheld.get(hash);
  }
}
