// The view of one type's records in one release.

import { addressOf, changed, forType, go, offsetSetting, pin, setting } from "./address.js";
import {
  activeFilters,
  chosenColumns,
  columnPanel,
  filterPanel,
  NO_SELECTION,
  querySetting,
  searchAndJump,
  sortingHeader,
} from "./controls.js";
import { choice, counted, element, fill, grouped, labelled, save } from "./dom.js";
import { newerNotice, present, releaseChoice, rowsClaim } from "./frame.js";
import { grid } from "./grid.js";
import { PAGE_ROWS, pageLinks, position, ProgressBar, Region } from "./paging.js";

/** @import { TablePage } from "../worker/tables.js" */
/** @import { Visit } from "./visit.js" */

/** Of a wider table, the visitor chooses which to see. */
const COLUMNS_AT_FIRST = 100;

/** @param {Visit} visit */
export function showTable(visit) {
  const [at, type, jump] = ["at", "type", "jump"].map(setting);
  const request = {
    at,
    type,
    jump,
    offset: offsetSetting(),
    count: PAGE_ROWS,
    query: querySetting(),
  };
  const [bar, rows, columnChoice] = [
    new ProgressBar("Reading every row"),
    new Region(),
    new Region(),
  ];
  const where = element("p", { class: "lead", role: "status" });
  const turning = [new Region(), new Region()];
  let isPresented = false;
  visit.ask("tablePage", request, (page, work) => {
    const { context, offset, progress } = page;
    pin({ at: context.release.semver, type: page.type });
    if (!isPresented) {
      const tools = element(
        "div",
        { class: "tools" },
        filterPanel(page),
        columnChoice.element,
        savePanel(visit, page),
      );
      const choices = element(
        "div",
        { class: "controls" },
        typeChoice(page),
        releaseChoice(context, context.release, { name: "at", label: "Release" }),
        searchAndJump(),
      );
      const above = [
        where,
        newerNotice(context),
        choices,
        tools,
        activeFilters(),
        jumpNote(page),
        ...page.doubts.map((text) => element("p", { class: "notice" }, text)),
        bar.element,
      ];
      present(context, page.type, above, turning[0].element, rows.element, turning[1].element);
    }
    isPresented = true;

    const total = progress?.found ?? page.total;
    const shown =
      chosenColumns()?.filter((name) => page.columns.includes(name)) ??
      page.columns.slice(0, COLUMNS_AT_FIRST);
    const isChosen = progress && total < page.total;
    const rest = `${progress && !progress.isDone ? " so far" : ""}, in ${context.release.semver}`;
    where.ariaBusy = String(work.isRunning);
    fill(
      where,
      position(isChosen ? "matching records" : "records", offset, page.rows.length, total),
      rest,
    );
    bar.update(progress, work);
    columnChoice.update(page.columns, () => [columnPanel(page.columns, shown)]);
    rows.update(page.rows, () => [grid(page, shown, sortingHeader)]);
    for (const [place, region] of turning.entries()) {
      const links = pageLinks(offset, total, ["above", "below"][place]);
      region.update(
        links.map((it) => it && it.href),
        () => [element("p", { class: "actions" }, links)],
      );
    }
    return rowsClaim(context.release);
  });
}

/** @param {TablePage} page */
function typeChoice({ context: { types }, type }) {
  const list = choice(
    {
      id: "type",
      onchange: () => go(changed({ ...NO_SELECTION, column: undefined, ...forType(list.value) })),
    },
    types.map((it) => [it.type, `${it.type} (${grouped(it.count)})`]),
    type,
  );
  return types.length > 1 && element("div", { class: "actions" }, labelled("Type", list));
}

/** @param {TablePage} page */
function jumpNote({ jumped, type, context }) {
  if (!jumped || jumped.id !== undefined) return undefined;
  const id = setting("jump")?.trim();
  const link = element(
    "a",
    { href: addressOf("record", { at: context.release.semver, type, id }) },
    "See its history, or prove its absence",
  );
  return element(
    "p",
    { class: "notice" },
    `No record has the id “${id}”, so this starts at the nearest. `,
    link,
    ".",
  );
}

/**
 * @param {Visit} visit
 * @param {TablePage} page
 */
function savePanel(visit, { context, type, progress }) {
  const [at, bar, note] = [
    context.release.semver,
    new ProgressBar("Saving"),
    element("p", { role: "status" }),
  ];
  const [query, only] = [querySetting(), chosenColumns()?.filter((name) => name !== "_id")];
  const isWhole = !progress && !only;
  const button = (/** @type {string} */ format) => {
    const onclick = () =>
      visit.ask(
        "savedTable",
        { at, type, query, only, format },
        (outcome, work) => {
          bar.update(outcome.progress, work);
          bar.element.hidden = !work.isRunning;
          if (!("file" in outcome))
            return void fill(note, work.isRunning ? "" : "Stopped. Nothing was saved.");
          const { blob, rows, withheld, escaped } = outcome.file;
          save(blob, `${type}-${at}${isWhole ? "" : "-selection"}.${format}`);
          fill(
            note,
            `Saved ${counted(rows, "record")}.`,
            withheld > 0 && ` Left out ${counted(withheld, "withheld record")}.`,
            escaped > 0 &&
              ` Put an apostrophe before ${counted(escaped, "cell")} that a spreadsheet would run as a formula. NDJSON is exact.`,
          );
        },
        (message) => fill(note, message),
      );
    return element("button", { id: `save-${format}`, onclick }, `Save as ${format.toUpperCase()}`);
  };
  const what = element(
    "span",
    { class: "faint" },
    isWhole ? "The whole table." : "Every page of this selection.",
  );
  const buttons = element("p", { class: "actions" }, button("csv"), button("ndjson"), what);
  return element(
    "details",
    {},
    element("summary", { id: "save" }, "Save"),
    buttons,
    bar.element,
    note,
  );
}
