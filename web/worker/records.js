// One record, with its history, its proof and its files.

import { historyOf } from "../reader/history.js";
import { Problem } from "../reader/problem.js";
import { prove } from "../reader/proof.js";
import { shownChange } from "./changes.js";
import { columnsOf, contextOf, summaryOf } from "./context.js";
import { valuesOf } from "./query.js";
import { Scan } from "./scan.js";

/** @import { Caller } from "./scan.js" */
/** @import { Session } from "./session.js" */

/** @typedef {Awaited<ReturnType<typeof recordPage>>} RecordPage */
/** @typedef {{ at?: string, type: string, id: string }} RecordRequest */

/**
 * @param {Session} session
 * @param {RecordRequest} request
 * @param {Caller} caller
 */
export async function recordPage(session, { at, type, id }, caller) {
  const { site } = session;
  const version = await site.at(at, type);
  const [table, description] = [version.table(type), await version.description(type)];
  const { row } = await table.locate(id);
  const record = row && (await table.record(row));
  const values = valuesOf(record ?? { id });
  const { keyColumn, columns } = columnsOf(description, [{ id, values }]);
  const names = [...(keyColumn === undefined ? [] : [keyColumn]), ...columns];
  const fields = names.map((name) => ({ name, value: values.get(name) }));
  const head = { context: await contextOf(version), type, id, record, fields };

  const scan = await session.scan(["history", type, id], () => new Scan(historyOf(site, type, id)));
  const summary = () => {
    const events = scan.items().map(({ release, change }) => {
      return { release: summaryOf(release), change: shownChange(change, description) };
    });
    return { ...head, events, progress: { ...scan.progress } };
  };
  caller.report(summary());
  return scan.run(site, caller, summary);
}

/**
 * @param {Session} session
 * @param {RecordRequest} request
 */
export async function proofText({ site }, { at, type, id }) {
  if (!site.keys) throw new Problem("unsupported", "This browser cannot make a proof here.");
  return prove(await site.at(at, type), type, id);
}

/**
 * @param {Session} session
 * @param {{ hash: string }} request
 */
export async function fileBlob({ site }, { hash }) {
  const bytes = await site.objects.file(hash);
  if (bytes) return new Blob([bytes]);
  const withholding = await site.log.withholdingOf(hash);
  if (withholding) throw new Problem("request", `This file is withheld: ${withholding.reason}`);
  throw new Problem("missing", "The site lacks this file, and its log gives no reason for that.");
}
