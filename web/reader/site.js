// Opens a site, and decides whether to trust it.

import { fromUtf8 } from "./bytes.js";
import { isDay, versionOn } from "./dates.js";
import { Host } from "./host.js";
import { KeyChain } from "./keys.js";
import { checkSignature, Log } from "./log.js";
import { canCheck, parseCheckpoint, Verifier } from "./note.js";
import { Objects } from "./objects.js";
import { Pack } from "./pack.js";
import { ensure, Problem } from "./problem.js";
import { Kind, parseState, Store } from "./store.js";
import { Tiles } from "./tiles.js";
import { Version } from "./version.js";

/** @import { Source } from "./host.js" */
/** @import { Release } from "./log.js" */
/** @import { Checkpoint } from "./note.js" */
/** @import { State } from "./store.js" */

/**
 * What a reader knows of a site beforehand. With no key, the site's own is taken on trust.
 * `key` was given, and the rest is from the last visit.
 * @typedef {{ key?: string, knownKey?: string, keyChanges?: string[], checkpoint?: string }} Expected
 */

const MAX_NOTE_BYTES = 1 << 20;
const MAX_STATE_BYTES = 16 << 20;
const CACHE_ADVICE =
  "A cache in front of the host is probably out of date. Try again in some minutes.";

export class Site {
  /**
   * Records whose data is gone, though no withholding names them.
   * @type {Set<string>}
   */
  missing = new Set();

  /**
   * @param {Source} source
   * @param {Checkpoint} checkpoint
   * @param {State} state
   * @param {KeyChain} [keys] There are none where no signature can be checked.
   */
  constructor(source, checkpoint, state, keys) {
    this.checkpoint = checkpoint;
    this.state = state;
    this.keys = keys;
    this.sealedSize = sealedSizeOf(state);
    this.log = new Log(new Tiles(source, checkpoint, this.sealedSize, Boolean(keys)), keys);
    this.objects = new Objects(new Store(source, state.layers), Boolean(keys));
  }

  /**
   * @param {string} address A folder's address with a slash at its end, or a pack's.
   * @param {Expected} expected
   * @param {boolean} isFresh Whether to go past all caches.
   */
  static async open(address, expected = {}, isFresh = false) {
    const host = new Host(address, isFresh);
    return Site.from(
      /\.pack$/i.test(new URL(address).pathname) ? await Pack.open(host) : host,
      expected,
    );
  }

  /**
   * @param {Source} source
   * @param {Expected} expected
   */
  static async from(source, expected) {
    // The checkpoint is written after the state, so reading it first finds all that it covers.
    const note = await source.file("checkpoint", MAX_NOTE_BYTES);
    const stateBytes = note && (await source.file("state", MAX_STATE_BYTES));
    if (!note || !stateBytes) {
      throw new Problem("noSite", "There is no site at this address, or it may not be read.");
    }
    // git can turn the line ends of a checked-out site into those of Windows.
    const checkpoint = parseCheckpoint(fromUtf8(note).replaceAll("\r\n", "\n"));
    const state = parseState(stateBytes);
    const { key, keyChanges } = state.refs;
    const keys = (await canCheck())
      ? (await KeyChain.of(key, keyChanges)).before(checkpoint.size)
      : undefined;
    const site = new Site(source, checkpoint, state, keys);
    if (keys) await site.#check(keys, expected);
    if (site.sealedSize < checkpoint.size) {
      throw new Problem("stale", `The site's data is older than its checkpoint. ${CACHE_ADVICE}`);
    }
    return site;
  }

  /**
   * @param {KeyChain} keys
   * @param {Expected} expected
   */
  async #check(keys, { key, knownKey, keyChanges, checkpoint }) {
    const checkHas = async (/** @type {string | undefined} */ wanted) => {
      if (!wanted || keys.has((await Verifier.parse(wanted)).text)) return;
      throw new Problem(
        "otherKey",
        `The site is not signed by the key ${wanted}, or by one that has replaced it.`,
      );
    };
    await checkHas(key);
    ensure(
      await keys.hasSigned(this.checkpoint),
      "The checkpoint is not signed by the site's key.",
    );
    await this.log.tiles.checkEdge();
    const earlier = checkpoint && parseCheckpoint(checkpoint);
    const isShorter = earlier && earlier.size > this.checkpoint.size;
    if (!earlier || (!isShorter && (await this.log.tiles.startsWith(earlier))))
      return checkHas(knownKey);
    if (knownKey && (await keys.outranks(await KeyChain.of(knownKey, keyChanges)))) {
      const message =
        "The publisher's recovery key has replaced the history that you saw here before.";
      throw new Problem("recovered", `${message} A thief had probably signed that.`);
    }
    await checkHas(knownKey);
    if (isShorter) {
      const sizes = `Its log had ${earlier.size} entries, and now has ${this.checkpoint.size}.`;
      const causes = "Releases were taken back, or the host serves an old copy.";
      throw new Problem("rolledBack", `${sizes} ${causes}`);
    }
    const message = `The first ${earlier.size} entries of the log are not those that you saw here before.`;
    throw new Problem("rewritten", `${message} The publisher's key has signed two histories.`);
  }

  /** Whether the state has erasures that the checkpoint may not explain yet. */
  get isCheckpointBehind() {
    return this.sealedSize > this.checkpoint.size;
  }

  /** @param {Release} release */
  async version(release) {
    if (this.keys) await checkSignature(release.entry, this.keys.before(release.index).signer);
    const hash = release.entry.versionHash.replace("ulv2:", "");
    return new Version(this, release, await this.objects.document(hash, Kind.root));
  }

  /**
   * The version of a semver, a version hash or a day, or by default of the last release.
   * @param {string} [name]
   * @param {string} [type] The type for which a day is looked up.
   */
  async at(name, type) {
    return isDay(name) ? versionOn(this, name, type) : this.version(await this.log.find(name));
  }
}

/**
 * How many leaves of the log the state has the data of. A copy of a site has a checkpoint as its seal.
 * @param {State} state
 */
function sealedSizeOf({ refs: { seal } }) {
  const pending = /^attestory pending \S+ (\d+) /.exec(seal);
  return pending ? Number(pending[1]) : parseCheckpoint(seal).size;
}
