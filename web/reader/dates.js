// The release that a day names. That is looked up for each type, since one table's archive can be
// added after another's.

import { Problem } from "./problem.js";

/** @import { Release } from "./log.js" */
/** @import { Site } from "./site.js" */
/** @import { Version } from "./version.js" */

/**
 * @param {string | undefined} name
 * @returns {name is string}
 */
export function isDay(name) {
  return /^\d{4}-\d\d-\d\d$/.test(name ?? "");
}

/** @param {Release} release */
function dayOf({ asOf }) {
  return asOf.slice(0, 10);
}

/**
 * The last version that is as of a day or earlier, and whose rows of a type are too.
 * @param {Site} site
 * @param {string} day
 * @param {string} [type]
 */
export async function versionOn(site, day, type) {
  let [earliest, originIndex] = ["", Infinity];
  for await (const release of site.log.releases()) {
    if (release.retraction) continue;
    if (!earliest || dayOf(release) < earliest) earliest = dayOf(release);
    if (dayOf(release) > day || release.index >= originIndex) continue;
    const version = await site.version(release);
    const origin = type === undefined ? undefined : await lateOrigin(version, type, day);
    if (!origin) return version;
    originIndex = origin.index;
  }
  const start = earliest && ` The first release is as of ${earliest}.`;
  const what = originIndex < Infinity ? `no ${type}` : "no data";
  throw new Problem("request", `There is ${what} as of ${day}.${what === "no data" ? start : ""}`);
}

/**
 * The release that brought a version's rows of a type, if that is as of a later day.
 * @param {Version} version
 * @param {string} type
 * @param {string} day
 */
async function lateOrigin({ site, release, types }, type, day) {
  const root = types.get(type)?.root;
  /** The earlier releases whose roots have not been read, since all of them are early enough. */
  let unread = [];
  let origin = release;
  for await (const earlier of site.log.releases()) {
    if (earlier.index >= release.index) continue;
    unread.push(earlier);
    if (dayOf(earlier) <= day && dayOf(origin) <= day && origin !== release) continue;
    for (const next of unread) {
      const isSame = (await site.version(next)).types.get(type)?.root === root;
      if (!isSame) return dayOf(origin) > day ? origin : undefined;
      origin = next;
    }
    unread = [];
  }
  return dayOf(origin) > day ? origin : undefined;
}

/**
 * The type to show first. For a day, it is one that had rows then.
 * @param {Site} site
 * @param {string} [name]
 */
export async function firstType(site, name) {
  const version = await site.at(name);
  for (const type of version.types.keys()) {
    if (!isDay(name) || !(await lateOrigin(version, type, name))) return type;
  }
  return [...version.types.keys()][0];
}
