// What every view says of releases and of a record's columns.

import { canonical } from "../reader/json.js";

/** @import { Description } from "../reader/description.js" */
/** @import { Release } from "../reader/log.js" */
/** @import { Version } from "../reader/version.js" */

/** @typedef {ReturnType<typeof summaryOf>} ReleaseSummary */
/** @typedef {Awaited<ReturnType<typeof contextOf>>} Context */

/** No more than a bundle of the log has, so that the list costs at most one more request. */
const RELEASES_OFFERED = 100;

/** @param {Release} release */
export function summaryOf({ entry, asOf, retraction }) {
  const { seq, semver, baseSemver, versionHash, message } = entry;
  const [published, day] = [entry.createdAt.slice(0, 10), asOf.slice(0, 10)];
  const notice =
    retraction &&
    `${semver} was retracted on ${retraction.createdAt.slice(0, 10)}: ${retraction.reason}`;
  return { seq, semver, baseSemver, versionHash, message, published, asOf: day, notice };
}

/** @param {Version} version */
export async function contextOf({ site, release, metadata, types }) {
  const recent = [];
  for await (const each of site.log.releases()) {
    if (recent.push(summaryOf(each)) === RELEASES_OFFERED) break;
  }
  const name = [metadata.name, metadata.title].find((it) => typeof it === "string");
  return {
    name: name ?? [...types.keys()].join(", "),
    release: summaryOf(release),
    recent,
    types: [...types].map(([type, { count }]) => ({ type, count })),
  };
}

/**
 * The column that only repeats the id, if there is one, and then the others in the type's order.
 * @param {Description} description
 * @param {{ id: string, values: Map<string, unknown> }[]} records
 */
export function columnsOf({ key, columns }, records) {
  const names = new Set([...columns, ...records.flatMap((it) => [...it.values.keys()])]);
  const candidate = key.length === 1 ? key[0] : "id";
  const repeatsId = records.every(({ id, values }) => {
    const value = values.get(candidate);
    return values.size === 0 || value === id || canonical(value) === id;
  });
  const keyColumn = repeatsId && names.delete(candidate) ? candidate : undefined;
  return { keyColumn, columns: [...names] };
}
