// The view of one record, with its proof and its history.

import { addressOf, pin, setting } from "./address.js";
import { element, fill, save } from "./dom.js";
import { changeDetail, kindLabel } from "./edits.js";
import { datesOf, newerNotice, present, releaseChoice, retractionNotice } from "./frame.js";
import { gapNote } from "./grid.js";
import { ProgressBar, Region } from "./paging.js";

/** @import { RecordPage } from "../worker/records.js" */
/** @import { Content } from "./dom.js" */
/** @import { Visit } from "./visit.js" */

/** @param {Visit} visit */
export function showRecord(visit) {
  const request = { at: setting("at"), type: setting("type") ?? "", id: setting("id") ?? "" };
  const [bar, events] = [new ProgressBar("Reading older releases"), new Region()];
  let isPresented = false;
  visit.ask("recordPage", request, (page, work) => {
    const { context, record, type, id } = page;
    const at = context.release.semver;
    pin({ at });
    if (!isPresented) {
      const table = element("a", { href: addressOf("table", { at, type, jump: id }) }, type);
      const lead = element(
        "p",
        { class: "lead" },
        record ? "A record of " : "Not a public record of ",
        table,
        `, in ${at}`,
      );
      const gap = record && gapNote(record);
      const choices = element(
        "div",
        { class: "controls" },
        releaseChoice(context, context.release, { name: "at", label: "Release" }),
      );
      const body = gap
        ? [element("p", {}, gap)]
        : [record && fieldTable(page.fields, visit), ...proofSection(visit, page)];
      present(
        context,
        id,
        lead,
        newerNotice(context),
        choices,
        body,
        element("h2", {}, "History"),
        bar.element,
        events.element,
      );
    }
    isPresented = true;
    bar.update(page.progress, work);
    events.update([page.events.length, page.progress.isDone], () => [eventList(page)]);
    const fact = record ? "This record is in" : "No public record has this id in";
    return `${fact} ${at}, as the publisher signed it. Its history is checked in the same way.`;
  });
}

/**
 * @param {{ name: string, value: unknown }[]} fields
 * @param {Visit} [visit] Without one, files cannot be saved.
 */
export function fieldTable(fields, visit) {
  const line = (/** @type {{ name: string, value: unknown }} */ { name, value }) => {
    const files = visit ? [...new Set(filesIn(value))].map((hash) => fileButton(visit, hash)) : [];
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, name),
      element("td", {}, valueOf(value), files),
    );
  };
  return element("table", { class: "fields" }, element("tbody", {}, fields.map(line)));
}

/**
 * @param {unknown} value
 * @returns {Content}
 */
function valueOf(value) {
  if (value === undefined) return element("i", { class: "faint" }, "absent");
  if (typeof value === "string" && value !== "") return value;
  if (typeof value !== "object" || value === null)
    return element("code", {}, JSON.stringify(value));
  return element("pre", { tabindex: 0 }, JSON.stringify(value, null, 2));
}

/**
 * The hashes of the files that a value references.
 * @param {any} value
 * @returns {string[]}
 */
function filesIn(value) {
  if (typeof value !== "object" || value === null) return [];
  const hash = /^sha256:([0-9a-f]{64})$/.exec(
    typeof value.$file === "string" ? value.$file : "",
  )?.[1];
  return hash ? [hash] : Object.values(value).flatMap(filesIn);
}

/**
 * @param {Visit} visit
 * @param {string} hash
 */
function fileButton(visit, hash) {
  const note = element("span", { role: "status" });
  const onclick = () =>
    visit.ask(
      "fileBlob",
      { hash },
      (blob) => save(blob, hash),
      (message) => fill(note, message),
    );
  return element(
    "p",
    { class: "actions" },
    element("button", { onclick }, `Save the file ${hash.slice(0, 8)}`),
    note,
  );
}

/**
 * @param {Visit} visit
 * @param {RecordPage} page
 */
function proofSection(visit, { context, record, type, id }) {
  if (!isSecureContext) return [];
  const [at, note] = [context.release.semver, element("span", { role: "status" })];
  const saveProof = (/** @type {string} */ text) =>
    save(new Blob([text], { type: "application/json" }), `${type}-${id}-${at}.proof.json`);
  const onclick = () =>
    visit.ask("proofText", { at, type, id }, saveProof, (message) => fill(note, message));
  const checker = visit.verifyPage
    ? element("a", { href: visit.verifyPage }, "verify.html")
    : "this page";
  const meaning = `A proof shows that the record is ${record ? "" : "not "}in ${at}. Anyone can check it offline, with `;
  return [
    element("h2", {}, "Proof"),
    element("p", {}, meaning, checker, " or ", element("code", {}, "attestory verify"), "."),
    element(
      "p",
      { class: "actions" },
      element("button", { id: "save-proof", onclick }, "Save the proof"),
      note,
    ),
  ];
}

/** @param {RecordPage} page */
function eventList({ events, progress, type, id }) {
  if (events.length === 0)
    return progress.isDone && element("p", {}, "No release has had a public record with this id.");
  const items = events.map(({ release, change }) => {
    const link = element(
      "a",
      { class: "semver", href: addressOf("record", { at: release.semver, type, id }) },
      release.semver,
    );
    return element(
      "li",
      {},
      link,
      datesOf(release),
      kindLabel(change),
      retractionNotice(release),
      changeDetail(change),
    );
  });
  return element("ol", { class: "releases" }, items);
}
