// One page of a table.

import { firstType } from "../reader/dates.js";
import { canonical } from "../reader/json.js";
import { Problem } from "../reader/problem.js";
import { columnsOf, contextOf } from "./context.js";
import { clipped } from "./marks.js";
import { cellText, choosesAll, doubtsOn, orderOf, valuesOf } from "./query.js";
import { Scan, windowAt } from "./scan.js";
import { selectionOf } from "./selection.js";

/** @import { Row } from "../reader/columns.js" */
/** @import { Table } from "../reader/table.js" */
/** @import { Query } from "./query.js" */
/** @import { Caller, Progress } from "./scan.js" */
/** @import { Session } from "./session.js" */

/** @typedef {Awaited<ReturnType<typeof tablePage>>} TablePage */

const CELL_CHARACTERS = 300;

/**
 * @param {Session} session
 * @param {{ at?: string, type?: string, offset: number, count: number, jump?: string, query: Query }} request
 * @param {Caller} caller
 */
export async function tablePage(session, { at, type, offset, count, jump, query }, caller) {
  type ??= await firstType(session.site, at);
  const version = await session.site.at(at, type);
  if (!type) throw new Problem("request", `${version.release.entry.semver} has no public data.`);
  version.requireType(type);
  const table = version.table(type);
  const [context, description] = await Promise.all([contextOf(version), version.description(type)]);
  const [isPlain, doubts] = [
    choosesAll(query) && query.sort === undefined,
    doubtsOn(query, description),
  ];
  const landing = jump === undefined || !isPlain ? undefined : await findId(table, jump);

  /**
   * @param {Row[]} rows
   * @param {Progress} [progress]
   */
  const page = async (rows, progress) => {
    const records = [];
    for await (const some of table.records(rows)) {
      records.push(...some.map(({ record }) => ({ ...record, values: valuesOf(record) })));
    }
    const { keyColumn, columns } = columnsOf(description, records);
    const shown = records.map(({ id, withheld, isMissing, values }) => {
      return { id, withheld, isMissing, cells: columns.map((name) => shownCell(values.get(name))) };
    });
    const [total, jumped] = [table.count, landing && { id: landing.id }];
    return {
      context,
      type,
      keyColumn,
      columns,
      rows: shown,
      offset,
      total,
      jumped,
      doubts,
      progress,
    };
  };

  if (isPlain) {
    offset = Math.max(0, Math.min(landing?.offset ?? offset, table.count - 1));
    return page(await table.slice(offset, count));
  }
  const window = windowAt(offset, count);
  const scan = await session.scan(["table", type, table.root, query, window], () => {
    return new Scan(
      selectionOf(table, query, (row) => row),
      window,
      orderOf(query),
    );
  });
  return scan.run(session.site, caller, () => {
    return page(
      scan.items(offset, count).map((item) => item.kept),
      { ...scan.progress },
    );
  });
}

/** @param {unknown} value */
function shownCell(value) {
  const text = value === null ? canonical(value) : clipped(cellText(value), CELL_CHARACTERS);
  return { text, isNumber: typeof value === "number", isNull: value === null };
}

/**
 * Where an id is, as typed, or else without spaces around it and in either case.
 * If no record has it, the nearest place has no `id`.
 * @param {Table} table
 * @param {string} typed
 * @returns {Promise<{ offset: number, id?: string }>}
 */
async function findId(table, typed) {
  const trimmed = typed.trim();
  for (const id of new Set([typed, trimmed, trimmed.toUpperCase(), trimmed.toLowerCase()])) {
    const { offset, row } = await table.locate(id);
    if (row) return { offset, id };
  }
  return { offset: (await table.locate(trimmed)).offset };
}
