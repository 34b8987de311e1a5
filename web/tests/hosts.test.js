// The explorer and the command on real hosts, and on hosts with the faults that real ones have.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import zlib from "node:zlib";
import { chromium, Visitor } from "./rig/browser.js";
import { filesOf } from "./rig/folder.js";
import { followMainPath } from "./rig/main-path.js";
import { seeded } from "./rig/random.js";
import { faultyHost, minio, nginx, recipe } from "./rig/services.js";
import { streetTrees, tree } from "./rig/workshop.js";

const workshop = streetTrees("www/trees");
const browser = await chromium();
after(() => browser.close());
let clones = 0;

/** The command reads the site in place, clones it and audits its log. */
async function readWithCommand(site, expected = workshop.run("export")) {
  const [key, clone] = [`--key ${workshop.key}`, `clone-${clones++}`];
  assert.ok((await workshop.runAside(`export ${key} --from`, site)) === expected);
  await workshop.runAside(`clone ${key}`, site, clone);
  assert.ok(workshop.run(`-C ${clone} export`) === expected);
  assert.match(await workshop.runAside(`tlog audit ${key}`, site), /^No damage/);
}

test("over TLS it checks, and over plain HTTP it says that it cannot", async () => {
  const { port, tlsPort } = await nginx(workshop, recipe("hosting.md", "nginx"), { hasTls: true });
  await followMainPath(await Visitor.of(browser), `https://site.test:${tlsPort}/trees/`, workshop);
  const visitor = await Visitor.of(browser);
  for (const [view, text] of [
    ["", "Quercus"],
    ["#view=table&search=rotten", "T0041"],
    ["#view=changes", "T0058"],
    ["#view=record&type=trees&id=T0012", "added"],
  ]) {
    await visitor.open(`http://site.test:${port}/trees/${view}`);
    await visitor.sees("Not checked. This page came over plain HTTP", text);
    assert.ok(!(await visitor.hasTick()));
  }
});

test("in a public bucket", async () => {
  const address = await minio(workshop);
  workshop.run("publish s3://bucket/site --no-release");
  await followMainPath(await Visitor.of(browser), `${address}/bucket/site/index.html`, workshop);
  await readWithCommand(`${address}/bucket/site/index.html`);
  const cited = workshop.runAside(`export --from ${address}/bucket/site/#view=table&at=v1.0.0`);
  await assert.rejects(cited, /the site's own is http.*site\n.*--at v1.0.0/);
});

const NGINX_HABITS = {
  "ignores ranges": "max_ranges 0;",
  "compresses everything": "gzip on; gzip_types *; gzip_min_length 1;",
  "answers for a missing file with the front page": "try_files $uri $uri/ /trees/index.html;",
  "answers for a missing file with 403": "error_page 404 =403 /trees/index.html;",
};
for (const [habit, directives] of Object.entries(NGINX_HABITS)) {
  test(`on a host that ${habit}`, async () => {
    const { address } = await nginx(workshop, directives);
    await followMainPath(await Visitor.of(browser), `${address}/trees/`, workshop);
    await readWithCommand(`${address}/trees`);
    const refusal = /there is no site at .*\n.*check the address, which is that of the folder/;
    await assert.rejects(workshop.runAside(`log --from ${address}/elsewhere`), refusal);
  });
}

function busyAtTimes() {
  const random = seeded(5);
  return ({ name }) => !/\.(html|js)$/.test(name) && random(5) === 0 && { status: 503 };
}

const FAULTS = {
  "answers a fifth of requests with 503": busyAtTimes(),
  "gives ranges of a compressed form": ({ body }) =>
    body && { body: zlib.gzipSync(body), headers: { "content-encoding": "gzip" } },
  "has the line ends of Windows": ({ name, body }) =>
    body &&
    /^(checkpoint|state)|\.(html|js)$/.test(name) && {
      body: Buffer.from(String(body).replaceAll("\n", "\r\n")),
    },
};
for (const [fault, change] of Object.entries(FAULTS)) {
  test(`on a host that ${fault}`, async () => {
    const host = Object.assign(await faultyHost(workshop.path("www/trees")), { fault: change });
    await followMainPath(await Visitor.of(browser), `${host.address}/`, workshop);
    await readWithCommand(host.address);
  });
}

test("neither asks again before the time that a busy host names", async () => {
  const [host, visitor] = [await faultyHost(workshop.path("www/trees")), await Visitor.of(browser)];
  const readers = [
    () => workshop.runAside(`log --from ${host.address}`),
    () => visitor.open(`${host.address}/`).then(() => visitor.sees("Checked.")),
  ];
  for (const read of readers) {
    for (const asDate of [false, true]) {
      let [opening, refusals] = [undefined, 0];
      host.fault = ({ name }) => {
        if (name !== "checkpoint" || Date.now() >= opening) return undefined;
        opening ??= 1000 * Math.floor(Date.now() / 1000) + 1900;
        refusals++;
        return {
          status: 429,
          headers: { "retry-after": asDate ? new Date(opening + 100).toUTCString() : "2" },
        };
      };
      await read();
      assert.equal(refusals, 1);
    }
  }
});

test("a pack is read in place, whether or not its host has ranges", async () => {
  workshop.run("publish www/trees.pack --no-release");
  for (const directives of ["", "max_ranges 0;"]) {
    const { address } = await nginx(workshop, directives);
    await readWithCommand(`${address}/trees.pack?download=1`);
    const visitor = await Visitor.of(browser);
    await visitor.open(`${address}/trees/verify.html`);
    await visitor.enter("#site", `${address}/trees.pack?download=1`);
    await visitor.sees("Checked. Every public record of every release");
  }
});

test("a cache that mixes two ages of a site is got past, or else named as the cause", async () => {
  const old = filesOf(workshop.path("www/trees"));
  workshop.run("withhold trees T0001 --yes --local --reason Asked");
  workshop.import("trees", [tree(4000)], "--update", "--new-rows=public");
  workshop.run("publish");
  const host = await faultyHost(workshop.path("www/trees"));
  for (const stale of [["checkpoint"], ["state"], ["checkpoint", "state"]]) {
    const cached = (name) => stale.includes(name) && { body: old.get(name) };
    host.fault = ({ name, url }) => !url.search && cached(name);
    const visitor = await Visitor.of(browser);
    await visitor.open(`${host.address}/#view=table`);
    await visitor.sees("Checked. Every row shown is in v1.3.0", "of 2,999,");
    await visitor.open(`${host.address}/#view=table&at=v1.2.0`);
    await visitor.sees("Checked. Every row shown is in v1.2.0", "T0001\tWithheld: Asked");
    if (stale.length === 1) await readWithCommand(host.address);
    // Two files of the same age are a true earlier site, whose segments have since been replaced.
    const earlier = await workshop.runAside(`export --at v1.2.0 --from ${host.address}`);
    assert.ok(earlier === workshop.run("export --at v1.2.0"));
    const fromFeed = await Visitor.of(browser);
    await fromFeed.open(`${host.address}/#view=changes&at=v1.3.0`);
    await fromFeed.sees("Checked.", "T4000");

    // This cache takes no notice of a query.
    host.fault = ({ name }) => cached(name);
    const stranger = await Visitor.of(browser);
    await stranger.open(`${host.address}/#view=table`);
    await stranger.sees("cache", "Try again");
    assert.ok(!(await stranger.hasTick()));
    await assert.rejects(workshop.runAside(`export --from ${host.address}`), /a cache/);
    await assert.rejects(workshop.runAside(`clone ${host.address} clone-${clones++}`), /a cache/);
  }
});
