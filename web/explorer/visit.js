// A visit to one site: it asks the worker, and keeps the verdict true to what the page shows.

import { hasAddressMovedOn, setting } from "./address.js";
import { byId, element, fill, keepingFocus } from "./dom.js";
import { offerViews } from "./frame.js";
import { Memory } from "./memory.js";
import { announceChecking, announceFailure, announceTrust } from "./verdict.js";

/** @import { SiteJobs } from "../worker/jobs.js" */
/** @import { Client } from "./client.js" */

/**
 * @template {keyof SiteJobs} J
 * @typedef {Awaited<ReturnType<SiteJobs[J]>>} Outcome
 */

/** @typedef {{ isRunning: boolean, stop: () => void, resume: () => void }} Work */

export class Visit {
  /** Ends the work of the view that is being shown. */
  #view = new AbortController();

  /**
   * @param {Client} client
   * @param {string} address
   * @param {() => void} redraw
   * @param {string} [verifyPage] Where verify.html is, unless this page is that.
   */
  constructor(client, address, redraw, verifyPage) {
    this.client = client;
    this.address = address;
    this.redraw = redraw;
    this.verifyPage = verifyPage;
    this.memory = new Memory(address);
  }

  /** Drops the answers that the last view was waiting for. */
  leaveView() {
    this.#view.abort();
    this.#view = new AbortController();
    announceChecking();
  }

  /**
   * Asks for what a view shows. `show` gets each answer, and says what has then been checked.
   * @template {keyof SiteJobs} J
   * @param {J} job
   * @param {Parameters<SiteJobs[J]>[1]} request
   * @param {(outcome: Outcome<J>, work: Work) => string | void} show
   * @param {(message: string) => void} [refused] Takes a failure that says nothing against the site.
   */
  ask(job, request, show, refused) {
    const { signal } = this.#view;
    const givenKey = setting("key")?.trim().replaceAll(" ", "+");
    const { known } = this.memory;
    const expected = {
      key: givenKey,
      knownKey: known?.key,
      keyChanges: known?.keyChanges,
      checkpoint: known?.checkpoint,
    };
    const resume = () => this.ask(job, request, show, refused);
    /** @type {() => void} */
    const stop = this.client.send({ job, address: this.address, expected, request }, (answer) => {
      const { result, trust, failure, isPartial = false } = answer;
      if (signal.aborted || hasAddressMovedOn()) return;
      if (failure && refused && ["request", "network"].includes(failure.kind))
        return refused(failure.message);
      if (failure) return this.#fail(failure);
      if (!trust) return;
      this.memory.learn(trust);
      keepingFocus(() => {
        const claim = show(result, { isRunning: isPartial, stop, resume });
        const visit = { ...this, givenKey };
        if (claim) announceTrust(trust, claim, visit);
      });
    });
    signal.addEventListener("abort", stop);
  }

  /** @param {import("../worker/jobs.js").Failure} failure */
  #fail(failure) {
    this.#view.abort();
    fill(
      byId("view"),
      element("h1", { class: "unseen" }, "This view cannot be shown"),
    ).dataset.title = "";
    if (["request", "noRelease"].includes(failure.kind)) offerViews();
    announceFailure(failure, { memory: this.memory, retry: this.redraw });
  }
}
