// What the page remembers, and what it warns of.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium, Visitor } from "./rig/browser.js";
import { filesOf } from "./rig/folder.js";
import { faultyHost } from "./rig/services.js";
import { Workshop } from "./rig/workshop.js";

const browser = await chromium();
after(() => browser.close());

function release(workshop, n) {
  workshop.import("t", [
    { id: "a", n },
    { id: "b", n: 0 },
  ]);
  workshop.run("publish site");
  return filesOf(workshop.path("site"));
}

/** A site, and a visitor who reads whichever files a test has the host give. */
async function visited() {
  const workshop = new Workshop();
  const first = release(workshop, 1);
  const [host, visitor] = [await faultyHost(workshop.path("site")), await Visitor.of(browser)];
  const visit = async (files, ...texts) => {
    host.fault = ({ name }) => !/\.(html|js)$/.test(name) && { body: files.get(name) };
    await visitor.open(`${host.address}/#view=table`);
    await visitor.sees(...texts);
    assert.equal(await visitor.hasTick(), texts[0] === "Checked.");
  };
  return { workshop, first, host, visitor, visit };
}

test("a history that grows is accepted, and one that shrinks, forks or changes its key is not", async () => {
  const { workshop, first, visitor, visit } = await visited();
  const twin = new Workshop();
  fs.cpSync(workshop.folder, twin.folder, { recursive: true });
  await visit(first, "Checked.");
  const second = release(workshop, 2);
  await visit(second, "Checked.");
  await visitor.click("How it was checked");
  await visitor.sees(workshop.key, "the history has only grown since your last visit");

  await visit(first, "This site has less history than on your last visit.");
  twin.run("publish site --home");
  await visit(release(twin, 3), "This site's history has been rewritten.");
  await visit(release(twin, 4), "This site's history has been rewritten.");
  assert.deepEqual(await visitor.texts("#view td"), []);
  await visitor.inspect("rewritten");
  assert.equal((await visitor.saves("Save the checkpoint")).text, String(second.get("checkpoint")));
  await visit(release(new Workshop(), 5), "This site has another key than expected.");
  await visitor.click("Forget it");
  await visitor.sees("Checked.");
});

test("a key in the address must be the site's", async () => {
  const { workshop, host, visitor } = await visited();
  await visitor.open(`${host.address}/#view=table&key=${new Workshop().key}`);
  await visitor.sees("This site has another key than expected.");
  await visitor.open(`${host.address}/#view=table&key=${workshop.key}`);
  await visitor.sees("Checked.");
});

test("data that is damaged, or is gone with no word in the log, raises an alarm", async () => {
  const { workshop, first, visitor, visit } = await visited();
  const isSegment = ([name]) => name.startsWith("segments");
  const damaged = [...first]
    .filter(isSegment)
    .map(([name, bytes]) => [name, bytes.map((it) => it ^ 1)]);
  await visit(new Map([...first, ...damaged]), "This site failed its check.");
  await visit(
    new Map([...first].filter((it) => !isSegment(it))),
    "Data is missing, and the log does not explain it.",
  );

  // The host erases a record as a publisher would, and keeps the checkpoint from before.
  workshop.run("withhold t a --yes --reason Asked");
  const erased = filesOf(workshop.path("site"));
  const state = JSON.parse(erased.get("state"));
  state.refs.seal = JSON.parse(first.get("state")).refs.seal;
  const censored = new Map([
    ...erased,
    ["checkpoint", first.get("checkpoint")],
    ["state", Buffer.from(JSON.stringify(state))],
  ]);
  await visit(
    censored,
    "Data is missing, and the log does not explain it.",
    'no data for t "a"',
    "Missing, with no reason",
  );
  await visitor.click("Save");
  await visitor.click("Save as CSV");
  await visitor.sees("The site has no data for “a”");
  await visit(erased, "Checked.", "Withheld: Asked");
});

test("a site of format 1, and a page that is opened as a file, say that nothing is checked", async () => {
  const workshop = new Workshop();
  const fixture = new URL("../../crates/cli/tests/fixtures/format-1.tar.gz", import.meta.url);
  execFileSync("tar", ["xf", fixture.pathname, "-C", workshop.folder]);
  const oldState = workshop.read("site/state");
  workshop.run("-C own publish site --home --no-release");
  // A host that is being updated can have the new page before the new state.
  const newState = workshop.read("site/state");
  workshop.write("site/state", oldState);
  const [host, visitor] = [await faultyHost(workshop.path("site")), await Visitor.of(browser)];
  await visitor.open(`${host.address}/`);
  await visitor.sees("Not checked. This site has format 1", "Cite this release");
  assert.ok(!(await visitor.hasTick()));
  workshop.write("site/state", newState);
  await visitor.open(`${host.address}/#view=audit`);
  await visitor.sees("Checked. Every public record of every release");
  await visitor.open(pathToFileURL(workshop.path("site/index.html")).href);
  await visitor.sees("Not checked. A page that is opened as a file", "Cite this release");
});

test("verify.html checks a dropped proof offline, and a site elsewhere", async () => {
  const { workshop, host, visitor } = await visited();
  await visitor.open(
    pathToFileURL(workshop.write("saved/verify.html", workshop.read("site/verify.html"))).href,
  );
  await visitor.page.setOfflineMode(true);
  const drop = async (text, outcome) => {
    await visitor.page.evaluate((text) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], "proof.json"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }, text);
    await visitor.sees(outcome);
    assert.equal(await visitor.hasTick(), outcome.startsWith("Proved."));
  };
  const [present, stranger] = [workshop.run("prove t a"), new Workshop()];
  release(stranger, 1);
  await drop(
    `\ufeff${present.replaceAll("\n", "\r\n")}`,
    "Proved. The record “a” of t is in the public data of v1.0.0",
  );
  await visitor.inspect("proved");
  await drop(
    present.replace('\\"n\\":1', '\\"n\\":2'),
    "Its record is not the one that the release has.",
  );
  await drop(workshop.run("prove t z"), "Proved. The record “z” of t is not in");
  await drop(stranger.run("prove t a"), "Its checkpoint is not signed by this key.");
  await drop("id,n\na,1\n", "proof.json proves nothing. It is not JSON.");

  await visitor.page.setOfflineMode(false);
  await visitor.page.type("#site-key", workshop.key);
  await visitor.enter("#site", `${host.address}/index.html#view=table`);
  await visitor.sees("Checked. Every public record of every release", "1 of 1 release");
  await visitor.click("Explore the data");
  await visitor.sees("Records 1 to 2 of 2");
});

test("a site's own page reads no other site", async () => {
  const [{ host, visitor }, other] = [await visited(), await visited()];
  other.host.fault = ({ name }) => assert.fail(`${name} was asked for`);
  await visitor.open(`${host.address}/#view=table&site=${other.host.address}`);
  await visitor.sees("Checked.");
});
