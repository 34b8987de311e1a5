// The page's start. It shows the view that the address names, or else the page as it was written.

import { followAddress, setting } from "./address.js";
import { showChanges } from "./changes.js";
import { siteAddress, startChecker } from "./checker.js";
import { Client } from "./client.js";
import { byId, fill } from "./dom.js";
import { checkFront, fillInAddress } from "./front.js";
import { leavePlace, restoreScroll } from "./place.js";
import { showRecord } from "./record.js";
import { showAudit, showReleases } from "./releases.js";
import { showTable } from "./table.js";
import { announceFailure } from "./verdict.js";
import { Visit } from "./visit.js";

const VIEWS = new Map([
  ["table", showTable],
  ["record", showRecord],
  ["changes", showChanges],
  ["releases", showReleases],
  ["audit", showAudit],
]);

/** verify.html holds the worker's script itself, and is the only page that may read another site. */
const inlineWorker = document.getElementById("worker")?.textContent;
const ownSite = new URL(document.body.dataset.site ?? ".", location.href);
const pageTitle = document.title;
/** @type {Visit | undefined} */
let currentVisit;

/** @param {Client} client */
function route(client) {
  followAddress();
  const show = VIEWS.get(setting("view") ?? "");
  const address = inlineWorker ? siteAddress(setting("site") ?? "") : ownSite.href;
  currentVisit?.leaveView();
  document.body.classList.toggle("wide", Boolean(show));
  [byId("front").hidden, byId("view").hidden] = [Boolean(show), !show];
  if (!show) {
    document.title = pageTitle;
    fill(byId("view")).dataset.title = "";
    document.querySelector("#views [aria-current]")?.removeAttribute("aria-current");
  }
  if (inlineWorker && !show) return [fill(byId("verdict")), fill(byId("views"))];
  if (!address) {
    return announceFailure({
      kind: "request",
      message: "A site's address starts with https:// or http://.",
    });
  }
  if (currentVisit?.address !== address) {
    const verifyPage = inlineWorker ? undefined : new URL("verify.html", address).href;
    currentVisit = new Visit(client, address, () => route(client), verifyPage);
    currentVisit.leaveView();
  }
  if (!show) restoreScroll();
  (show ?? checkFront)(currentVisit);
}

function start() {
  if (!inlineWorker && ownSite.protocol === "file:") {
    const advice = "Serve this folder with any web server to explore it.";
    return announceFailure({
      kind: "unsupported",
      message: `A page that is opened as a file cannot read the files beside it. ${advice}`,
    });
  }
  document.body.classList.add("scripted");
  const script = inlineWorker
    ? URL.createObjectURL(new Blob([inlineWorker], { type: "text/javascript" }))
    : (document.body.dataset.worker ?? "");
  const client = new Client(script);
  if (inlineWorker) startChecker(client);
  else fillInAddress(ownSite.href);
  addEventListener("hashchange", ({ oldURL }) => {
    leavePlace(oldURL);
    route(client);
  });
  route(client);
}

start();
