// What surrounds each view: its heading, and the choice of a release.

import { addressOf, changed, go, setting } from "./address.js";
import { byId, choice, element, fill, form, labelled } from "./dom.js";
import { settle } from "./place.js";

/** @import { Context, ReleaseSummary } from "../worker/context.js" */
/** @import { Content } from "./dom.js" */

/**
 * The links to each view of a release, or by default of the last.
 * @param {ReleaseSummary} [release]
 */
export function offerViews(release) {
  const links = [
    ["table", "Data"],
    ["changes", "Changes"],
    ["releases", "Releases"],
  ].map(([view, text]) => {
    const href = addressOf(view, { at: view === "releases" ? undefined : release?.semver });
    const isCurrent = view === setting("view") && "page";
    return element("a", { id: `to-${view}`, href, "aria-current": isCurrent }, text);
  });
  fill(byId("views"), links);
}

/**
 * Puts a view in the page.
 * @param {Context} context
 * @param {string} title
 * @param {(Content | Content[])[]} parts
 */
export function present({ name, release }, title, ...parts) {
  document.title = `${title} · ${name}`;
  offerViews(release);
  const heading = element("h1", { id: "heading", tabindex: -1 }, title);
  const view = byId("view");
  const isNew = view.dataset.title !== title;
  view.dataset.title = title;
  fill(view, heading, ...parts);
  // The caller goes on to fill the view, and the focus is then given back if it can be.
  queueMicrotask(() => settle(isNew));
}

/** @param {ReleaseSummary} release */
function releaseName({ semver, asOf, notice }) {
  return `${semver} (${asOf}${notice ? ", retracted" : ""})`;
}

/**
 * The day of a release, after the date that its publisher claims for its data.
 * @param {ReleaseSummary} release
 */
export function datesOf({ asOf, published }) {
  const claim = asOf === published ? "" : `As of ${asOf}, says the publisher. Published `;
  return element("time", {}, claim + published);
}

/**
 * A list of the recent releases, and a field for a date, which both change one setting.
 * @param {Context} context
 * @param {ReleaseSummary} chosen
 * @param {{ name: string, label: string }} setting
 */
export function releaseChoice({ recent }, chosen, { name, label }) {
  const releases = recent.some((it) => it.seq === chosen.seq) ? recent : [...recent, chosen];
  const choose = (/** @type {string} */ value) =>
    go(changed({ [name]: value, [`${name}-day`]: undefined, offset: undefined }));
  const list = choice(
    { id: name, onchange: () => choose(list.value) },
    releases.map((it) => [it.semver, releaseName(it)]),
    chosen.semver,
  );
  const day = element("input", { id: `${name}-day`, name: "day", type: "date", required: true });
  const button = element(
    "button",
    { id: `${name}-go`, "aria-label": `${label}: go to the date` },
    "Go",
  );
  return form(
    (field) => choose(field("day")),
    labelled(label, list),
    labelled("or as of", day),
    button,
  );
}

/** @param {ReleaseSummary} release */
export function retractionNotice({ notice }) {
  return notice && element("p", { class: "notice" }, notice);
}

/**
 * Says so if the release is retracted, or if it is not the latest.
 * @param {Context} context
 */
export function newerNotice({ release, recent }) {
  const latest = recent.find((it) => !it.notice) ?? release;
  if (release.seq === latest.seq) return retractionNotice(release);
  const href = changed({ at: latest.semver, "at-day": undefined, offset: undefined });
  return element(
    "p",
    { class: "notice" },
    release.notice ? `${release.notice} — ` : `This is ${release.semver}. `,
    "The latest release is ",
    element("a", { href }, latest.semver),
    ".",
  );
}

/** @param {ReleaseSummary} release */
export function rowsClaim({ semver }) {
  return `Every row shown is in ${semver}, as the publisher signed it.`;
}
