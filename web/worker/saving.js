// A table, or the records that a query chooses, as a file.

import { canonical } from "../reader/json.js";
import { Problem } from "../reader/problem.js";
import { cellText, orderOf, valuesOf } from "./query.js";
import { Scan } from "./scan.js";
import { selectionOf } from "./selection.js";

/** @import { Description } from "../reader/description.js" */
/** @import { DataRecord } from "../reader/table.js" */
/** @import { Query } from "./query.js" */
/** @import { Caller } from "./scan.js" */
/** @import { Session } from "./session.js" */

/**
 * There is no `file` if the caller stopped it.
 * @param {Session} session
 * @param {{ at: string, type: string, query: Query, only?: string[], format: string }} request
 * @param {Caller} caller
 */
export async function savedTable({ site }, { at, type, query, only, format }, caller) {
  const version = await site.at(at, type);
  const layout = new Layout(await version.description(type), only);
  const writer = format === "csv" ? new CsvWriter(layout) : new NdjsonWriter(layout);
  const lines = selectionOf(version.table(type), query, (_, record) => {
    if (record.isMissing) {
      throw new Problem(
        "missing",
        `The site has no data for “${record.id}”, and no reason for that.`,
      );
    }
    return record.data === undefined ? undefined : writer.line(record);
  });
  const scan = new Scan(lines, undefined, orderOf(query));
  const progress = await scan.run(site, caller, () => ({ progress: { ...scan.progress } }));
  if (!scan.progress.isDone) return progress;
  const kept = scan.items().flatMap((item) => item.kept ?? []);
  const counts = { rows: kept.length, withheld: scan.progress.found - kept.length };
  return { ...progress, file: { ...counts, escaped: writer.escaped, blob: writer.blob(kept) } };
}

/** @typedef {{ id: string, text: string, width: number }} Line */

/** The columns of a file. A schema need not list them all, so more can turn up in any record. */
class Layout {
  /**
   * @param {Description} description
   * @param {string[]} [only] The columns that were chosen, if not all. The key is always there.
   */
  constructor({ columns, key, hasOwnIds }, only) {
    this.isChosen = (/** @type {string} */ name) =>
      !only || only.includes(name) || key.includes(name);
    this.names = new Set([...columns, ...(only ?? [])].filter(this.isChosen));
    this.hasOwnIds = hasOwnIds;
  }

  /**
   * A record's values in the chosen columns.
   * @param {DataRecord} record
   */
  take(record) {
    const values = valuesOf(record);
    for (const name of values.keys()) {
      if (this.isChosen(name)) this.names.add(name);
      else values.delete(name);
    }
    return values;
  }

  /** The name of the ids' column, if they need one. It is known once every record has been taken. */
  get idNames() {
    let name = "id";
    while (this.names.has(name)) name = `_${name}`;
    return this.hasOwnIds ? [name] : [];
  }
}

class CsvWriter {
  /** How many cells a spreadsheet would have run as formulas. */
  escaped = 0;

  /** @param {Layout} layout */
  constructor(layout) {
    this.layout = layout;
  }

  /**
   * @param {DataRecord} record
   * @returns {Line}
   */
  line(record) {
    const [{ names, hasOwnIds }, values] = [this.layout, this.layout.take(record)];
    const cells = [...(hasOwnIds ? [record.id] : []), ...Array.from(names, (it) => values.get(it))];
    return { id: record.id, text: this.#join(cells), width: cells.length };
  }

  /** @param {unknown[]} cells */
  #join(cells) {
    const fields = cells.map((cell) => {
      let text = cellText(cell);
      if (typeof cell === "string" && /^'*[=+\-@\t\r]/.test(text) && !NUMBER.test(text)) {
        this.escaped++;
        text = `'${text}`;
      }
      return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    });
    return fields.join(",") || '""';
  }

  /** @param {Line[]} lines */
  blob(lines) {
    const header = [...this.layout.idNames, ...this.layout.names];
    const rows = lines.map(({ text, width }) => `${text}${",".repeat(header.length - width)}\n`);
    return blobOf([`${this.#join(header)}\n`, ...rows], "text/csv");
  }
}

const NUMBER = /^'*[+-](\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

class NdjsonWriter {
  escaped = 0;

  /** @param {Layout} layout */
  constructor(layout) {
    this.layout = layout;
  }

  /**
   * @param {DataRecord} record
   * @returns {Line}
   */
  line(record) {
    const values = this.layout.take(record);
    return { id: record.id, text: canonical(Object.fromEntries(values)), width: values.size };
  }

  /** @param {Line[]} lines */
  blob(lines) {
    const [idName] = this.layout.idNames;
    const withId = (/** @type {Line} */ { id, text, width }) =>
      `{"${idName}":${JSON.stringify(id)}${width > 0 ? "," : ""}${text.slice(1)}`;
    const texts = lines.map((line) => `${idName ? withId(line) : line.text}\n`);
    return blobOf(texts, "application/x-ndjson");
  }
}

/**
 * A browser takes a few long parts much sooner than a million short ones.
 * @param {string[]} lines
 * @param {string} type
 */
function blobOf(lines, type) {
  const length = Math.ceil(lines.length / 32);
  return new Blob(
    Array.from({ length }, (_, at) => lines.slice(32 * at, 32 * (at + 1)).join("")),
    { type },
  );
}
