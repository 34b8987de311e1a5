// The view of what changed between two releases.

import { addressOf, changed, forType, go, offsetSetting, pin, setting } from "./address.js";
import { choice, element, fill, grouped, labelled } from "./dom.js";
import { changeDetail, editList, kindLabel } from "./edits.js";
import { newerNotice, present, releaseChoice } from "./frame.js";
import { PAGE_ROWS, pageLinks, position, ProgressBar, Region } from "./paging.js";

/** @import { ChangesPage } from "../worker/changes.js" */
/** @import { Visit } from "./visit.js" */

/** @param {Visit} visit */
export function showChanges(visit) {
  const [from, at, type, kind] = ["from", "at", "type", "kind"].map(setting);
  const request = { from, at, type, kind, offset: offsetSetting(), count: PAGE_ROWS };
  const [bar, kinds, list, turning] = [
    new ProgressBar("Comparing"),
    new Region(),
    new Region(),
    new Region(),
  ];
  const where = element("p", { class: "lead", role: "status" });
  let isPresented = false;
  visit.ask("changesPage", request, (page, work) => {
    const { context, offset, progress } = page;
    const [old, now] = [page.from?.semver, context.release.semver];
    // Without `from` it is always the release before, which a choice of another release keeps.
    pin({ at: now, type: page.type, from: from && old });
    if (!isPresented) {
      const title = old ? `Changes from ${old} to ${now}` : `The first release, ${now}`;
      // A message that only has counts would repeat those below.
      const { baseSemver, message: text } = context.release;
      const message =
        old === baseSemver && !/^\d+ added, \d+ removed, \d+ changed$/.test(text ?? "") && text;
      const above = [
        where,
        message && element("p", {}, message),
        newerNotice(context),
        changeChoices(page),
      ];
      const notes = offset === 0 && page.notes.map(noteOf);
      present(
        context,
        title,
        above,
        notes,
        kinds.element,
        bar.element,
        list.element,
        turning.element,
      );
    }
    isPresented = true;

    where.ariaBusy = String(work.isRunning);
    const items = `${kind ? `${kind} records` : "changes"}`;
    fill(
      where,
      position(items, offset, page.changes.length, progress.found),
      progress.isDone ? "" : " so far",
      page.type && `, in ${page.type}`,
    );
    bar.update(progress, work);
    kinds.update(page.counts, () => [kindLinks(page)]);
    list.update(page.changes, () => [changeList(page)]);
    const links = pageLinks(offset, progress.found, "below");
    turning.update(
      links.map((it) => it && it.href),
      () => [element("p", { class: "actions" }, links)],
    );
    return `Every value shown is in ${old ? `${old} or ` : ""}${now}, as the publisher signed it.`;
  });
}

/** @param {ChangesPage} page */
function changeChoices({ context, from, type, types, changedTypes }) {
  const list = choice(
    { id: "type", onchange: () => go(changed({ ...forType(list.value), offset: undefined })) },
    types.map((it) => [it, changedTypes.includes(it) ? it : `${it} (no changes)`]),
    type,
  );
  return element(
    "div",
    { class: "controls" },
    releaseChoice(context, from ?? context.release, { name: "from", label: "From" }),
    releaseChoice(context, context.release, { name: "at", label: "To" }),
    types.length > 1 && element("div", { class: "actions" }, labelled("Type", list)),
  );
}

/** @param {ChangesPage["notes"][0]} note */
function noteOf({ text, edits }) {
  if (edits.length === 0) return element("p", {}, text);
  return element(
    "details",
    { open: edits.length <= 6 },
    element("summary", {}, text),
    editList(edits),
  );
}

/** @param {ChangesPage} page */
function kindLinks({ counts }) {
  const link = (/** @type {string | undefined} */ kind, /** @type {string} */ text) => {
    const href = changed({ kind, offset: undefined });
    const isCurrent = kind === setting("kind") && "true";
    return element(
      "a",
      { class: "button", id: `kind-${kind ?? "all"}`, href, "aria-current": isCurrent },
      text,
    );
  };
  const links = Object.entries(counts).map(([kind, count]) =>
    link(kind, `${grouped(count)} ${kind}`),
  );
  return element("p", { class: "actions" }, link(undefined, "All"), links);
}

/** @param {ChangesPage} page */
function changeList({ changes, type, context, from }) {
  const items = changes.map((change) => {
    const at = change.kind === "removed" ? from?.semver : context.release.semver;
    const link = element(
      "a",
      { class: "id", href: addressOf("record", { at, type, id: change.id }) },
      change.id,
    );
    return element("li", {}, link, kindLabel(change), changeDetail(change));
  });
  return element("ol", { class: "releases" }, items);
}
