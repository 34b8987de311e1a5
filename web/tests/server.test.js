// The server's pages in Chromium, on a bucket and behind the proxy that the manual gives.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { chromium, LOOKS, Visitor } from "./rig/browser.js";
import { followMainPath } from "./rig/main-path.js";
import { faultyHost, freePort, minio, nginx, recipe, serve } from "./rig/services.js";
import { streetTrees, Workshop } from "./rig/workshop.js";

const workshop = new Workshop();
await minio(workshop);
streetTrees("s3://bucket/trees", workshop);
const browser = await chromium();
after(() => browser.close());

/** Serves behind nginx, with the directives of the manual, and gives the public address. */
async function behindProxy(flags) {
  const port = await freePort();
  const inner = await serve(workshop, `${flags} --public-url http://127.0.0.1:${port}`);
  const directives = recipe("server.md", "nginx").replace("http://127.0.0.1:8080", inner);
  return (await nginx(workshop, directives, { port })).address;
}

Object.assign(workshop.env, { ATTESTORY_SIGNING_KEY: workshop.run("key --secret").trim() });
workshop.run("collection add city/trees --root s3://bucket/root");
const token = workshop.run("token add city/trees --write --root s3://bucket/root").trim();
const [hosted, single] = [await behindProxy("--root s3://bucket/root"), await behindProxy("")];

/** Pushes a release of the data set to the hosted collection. */
async function push(at, base, deletes = "") {
  const call = async (path, body) => {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${hosted}/api/collections/city/trees/${path}`, {
      method: "POST",
      headers,
      body,
    });
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  };
  const schemas = Object.fromEntries(
    ["trees", "wardens"].map((type) => [type, JSON.parse(workshop.run("schema show", type))]),
  );
  const metadata = { name: "Street trees", licence: "CC0-1.0" };
  const session = (await call("push", JSON.stringify({ base, schemas, metadata }))).session_id;
  await call(`push/${session}/records`, workshop.run("export --at", at));
  if (deletes) await call(`push/${session}/deletes`, deletes);
  await call(`push/${session}/commit`);
}
await push("v1.0.0", null);
await push("v1.2.0", "v1.0.0", '{"type":"trees","id":"T0058"}');

for (const look of Object.keys(LOOKS)) {
  test(`a reader browses from the collections to a proof: ${look}`, async () => {
    const visitor = await Visitor.of(browser, { look });
    const step = async (link, name, ...texts) => {
      if (link) await visitor.click(link);
      await visitor.sees(...texts);
      await visitor.inspect(`server-${name}`);
    };
    await visitor.open(hosted);
    await step(undefined, "collections", "3,000 records");
    await step("Street trees", "collection", "Cite this release", "Checked.");
    await visitor.page.click(".releases a[href$=changes]");
    await step(undefined, "changes", "101 added, 1 removed, 2 changed", "Changes 1 to 50 of 104");
    assert.deepEqual(await visitor.texts("ins"), ["11.5", "rotten"]);
    await step("T0041", "record", "History");
    const proof = await fetch(await visitor.page.$eval("a[href*='/proof/']", (link) => link.href));
    workshop.write("proof.json", await proof.text());
    assert.match(workshop.script(await visitor.text("pre")), /Verified/);
    await step("trees", "records", "Records 1 to 50 of 2,999");
    await visitor.enter("input", "t2041 ");
    await visitor.sees("Records 2,040 to 2,089");
    await visitor.click("Search, filter and sort");
    await visitor.sees("Search all columns", "Checked.");
  });
}

test("a data set's server has the explorer of its site, and its verify.html", async () => {
  const visitor = await Visitor.of(browser);
  await followMainPath(visitor, single, workshop);
  await visitor.click("verify.html");
  await visitor.sees("Check the proof");
  await visitor.enter("#site", `${hosted}/city/trees`);
  await visitor.sees("Checked. Every public record of every release");
});

test("a page elsewhere can read a public collection, and can send no token", async () => {
  const [{ address }, visitor] = [await faultyHost(workshop.folder), await Visitor.of(browser)];
  workshop.write("elsewhere.html", "<!doctype html><title>Elsewhere</title>");
  await visitor.open(`${address}/elsewhere.html`);
  const read = (headers) =>
    visitor.page.evaluate(
      (url, headers) =>
        fetch(url, { headers }).then(
          (it) => it.json(),
          () => "refused",
        ),
      `${hosted}/api/collections/city/trees/versions/latest/records/trees/T0012`,
      headers,
    );
  assert.equal((await read({ "cache-control": "no-cache" })).data.height_m, 11.5);
  assert.equal(await read({ authorization: `Bearer ${token}` }), "refused");
});

test("a record that is withheld leaves the pages before it leaves the site", async () => {
  const visitor = await Visitor.of(browser);
  workshop.run("withhold trees T0001 --yes --reason Asked --local");
  await visitor.open(await serve(workshop));
  await visitor.sees("2 more are withheld");
  assert.deepEqual(await visitor.texts("script, .verdict"), []);
  workshop.run("publish --no-release");
  await visitor.open(await serve(workshop));
  await visitor.sees("Checked.", "T0006");
  assert.ok(!(await visitor.text()).includes("T0001"));
});
