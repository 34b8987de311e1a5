// One page of what changed between two releases.

import { firstType, isDay } from "../reader/dates.js";
import { Diff } from "../reader/diff.js";
import { changedFields } from "../reader/fields.js";
import { compareIds } from "../reader/json.js";
import { columnsOf, contextOf, summaryOf } from "./context.js";
import { marked } from "./marks.js";
import { valuesOf } from "./query.js";
import { Scan, windowAt } from "./scan.js";

/** @import { Description } from "../reader/description.js" */
/** @import { RecordChange, RowChange } from "../reader/diff.js" */
/** @import { Version } from "../reader/version.js" */
/** @import { Caller } from "./scan.js" */
/** @import { Session } from "./session.js" */

/** @typedef {Awaited<ReturnType<typeof changesPage>>} ChangesPage */
/** @typedef {ReturnType<typeof shownChange>} ShownChange */

/**
 * It compares with the release before, unless `from` names another.
 * @param {Session} session
 * @param {{ from?: string, at?: string, type?: string, kind?: string, offset: number, count: number }} request
 * @param {Caller} caller
 */
export async function changesPage(session, { from, at, type, kind, offset, count }, caller) {
  const { site } = session;
  if (isDay(at) || isDay(from)) type ??= await firstType(site, at);
  const now = await site.at(at, type);
  const base = from ?? now.release.entry.baseSemver;
  const old = base === null ? undefined : await site.at(base, type);
  const types = [...new Set([...(old?.types.keys() ?? []), ...now.types.keys()])].sort(compareIds);
  const changedTypes = types.filter((it) => old?.table(it).root !== now.table(it).root);
  type ??= changedTypes[0] ?? types[0] ?? "";
  if (types.length > 0 && !types.includes(type)) now.requireType(type);

  const [diff, window] = [await Diff.between(old, now, type), windowAt(offset, count)];
  const question = ["changes", old?.release.index, now.release.index, type, kind, window];
  const scan = await session.scan(question, () => {
    const counts = { added: 0, removed: 0, changed: 0 };
    return Object.assign(new Scan(counting(diff, counts, kind), window), { counts });
  });
  const description = await (now.types.has(type) ? now : (old ?? now)).description(type);
  const context = await contextOf(now);
  const head = { context, from: old && summaryOf(old.release), type, types, changedTypes, offset };
  const notes = await notesBetween(old, now, types);
  return scan.run(site, caller, async () => {
    const changes = [];
    for (const change of scan.items(offset, count)) {
      changes.push(shownChange(await diff.records(change), description));
    }
    return { ...head, notes, changes, counts: { ...scan.counts }, progress: { ...scan.progress } };
  });
}

/**
 * Counts changes of every kind, and gives those of one kind, or all.
 * @param {Diff} diff
 * @param {Record<RowChange["kind"], number>} counts
 * @param {string} [kind]
 */
async function* counting(diff, counts, kind) {
  for await (const { items, share } of diff.batches()) {
    for (const change of items) counts[change.kind]++;
    yield { items: items.filter((change) => !kind || change.kind === kind), share };
  }
}

/**
 * The changed fields of an edited record, or all of one that came or went, in the type's order.
 * @param {RecordChange} change
 * @param {Description} description
 */
export function shownChange({ id, kind, old, new: now }, description) {
  const sides = [old, now].flatMap((side) => side ?? []);
  const withheld = sides.find((side) => side.withheld !== undefined)?.withheld;
  const isMissing = sides.some((side) => side.isMissing);
  if (withheld !== undefined || isMissing) return { id, kind, withheld, isMissing, edits: [] };

  const [was, is] = [old, now].map((side) => JSON.parse(side?.data ?? "{}"));
  const records = sides.map((side) => ({ id, values: valuesOf(side) }));
  const { keyColumn, columns } = columnsOf(description, records);
  const ranks = new Map(columns.map((name, rank) => [name, rank]));
  const rankOf = (/** @type {string} */ column) => ranks.get(column) ?? -1;
  const edits = changedFields(was, is)
    .filter((edit) => kind === "changed" || edit.column !== keyColumn)
    .sort((a, b) => rankOf(a.column) - rankOf(b.column));
  return { id, kind, withheld, isMissing, edits: edits.map(marked) };
}

/**
 * What changed besides records.
 * @param {Version | undefined} old
 * @param {Version} now
 * @param {string[]} types
 */
async function notesBetween(old, now, types) {
  if (!old) return [];
  const notes = [];
  const note = (/** @type {string} */ text, was = {}, is = {}) => {
    return { text, edits: changedFields(was, is).map(marked) };
  };
  for (const type of types) {
    const [was, is] = [old, now].map((version) => version.types.get(type)?.schema);
    if (!was || !is) {
      notes.push(note(`The type ${type} was ${was ? "removed" : "added"}.`));
    } else if (was !== is) {
      const [before, after] = await Promise.all([old.description(type), now.description(type)]);
      notes.push(note(`The schema of ${type} changed.`, before.schema, after.schema));
    }
  }
  const metadata = note("The metadata changed.", old.metadata, now.metadata);
  if (metadata.edits.length > 0) notes.push(metadata);
  if (old.files !== now.files) notes.push(note("Files were added or removed."));
  const isPublicSame = types.every((type) => old.table(type).root === now.table(type).root);
  if (notes.length === 0 && isPublicSame && old.privateSet !== now.privateSet) {
    notes.push(note("Only private data changed."));
  }
  return notes;
}
