// The view of all releases, and that of a check of the whole site.

import { addressOf, offsetSetting } from "./address.js";
import { counted, element, fill } from "./dom.js";
import { datesOf, present, retractionNotice } from "./frame.js";
import { PAGE_ROWS, pageLinks, position, ProgressBar } from "./paging.js";

/** @import { ReleaseSummary } from "../worker/context.js" */
/** @import { Visit } from "./visit.js" */

/** @param {Visit} visit */
export function showReleases(visit) {
  visit.ask(
    "releasesPage",
    { offset: offsetSetting(), count: PAGE_ROWS },
    ({ context, releases, offset }) => {
      const total = context.recent[0].seq;
      const audit =
        isSecureContext &&
        element(
          "a",
          { class: "button", href: addressOf("audit") },
          "Check every record of every release",
        );
      present(
        context,
        "Releases",
        element(
          "p",
          { class: "lead" },
          position("releases", offset, releases.length, total),
          ", newest first",
        ),
        element("ol", { class: "releases" }, releases.map(releaseItem)),
        element("p", { class: "actions" }, pageLinks(offset, total, "below"), audit),
      );
      return "Every release shown is in the log that the publisher signed.";
    },
  );
}

/** @param {ReleaseSummary} release */
function releaseItem(release) {
  const at = release.semver;
  return element(
    "li",
    {},
    element("a", { class: "semver", href: addressOf("table", { at }) }, at),
    datesOf(release),
    element(
      "a",
      { href: addressOf("changes", { at }), "aria-label": `Changes in ${at}` },
      "Changes",
    ),
    retractionNotice(release),
    release.message && element("p", {}, release.message),
    element("code", { class: "faint" }, release.versionHash),
  );
}

/** @param {Visit} visit */
export function showAudit(visit) {
  const [bar, where] = [
    new ProgressBar("Checking"),
    element("p", { class: "lead", role: "status" }),
  ];
  let isPresented = false;
  visit.ask("auditPage", {}, ({ context, progress }, work) => {
    if (!isPresented) {
      const explore = element(
        "a",
        { class: "button", href: addressOf("table") },
        "Explore the data",
      );
      present(
        context,
        context.name,
        where,
        element("p", {}, visit.address),
        bar.element,
        element("p", { class: "actions" }, explore),
      );
    }
    isPresented = true;
    bar.update(progress, work);
    where.ariaBusy = String(work.isRunning);
    fill(where, `${progress.found} of ${counted(context.recent[0].seq, "release")} read`);
    const all =
      "Every public record of every release is as the publisher signed it, or is withheld in the log.";
    return progress.isDone
      ? all
      : "The checkpoint is signed. Not all of the records have been read yet.";
  });
}
