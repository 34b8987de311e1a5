// Markup in names, cells, messages and a readme stays text, on a site and on the server.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { chromium, Visitor } from "./rig/browser.js";
import { faultyHost, serve } from "./rig/services.js";
import { TARGET, Workshop } from "./rig/workshop.js";

const TYPE = `<img src=x onerror=alert(1)>"'`;
const MARKUP = `</script></title></pre>]]>${TYPE}<script>alert(2)</script><iframe>&amp;`;

const workshop = new Workshop();
for (const member of ["name", "description", "author", "keywords"])
  workshop.run("meta set", member, MARKUP);
workshop.run(
  "meta set readme",
  `# ${MARKUP}\n\n[run](javascript:alert(3)) [too](JaVa\tScript:alert(4)) ![x](x.png)\n\n${MARKUP}`,
);
workshop.run(
  "meta set licence --parse",
  JSON.stringify({ name: MARKUP, url: "javascript:alert(5)" }),
);
for (const n of [1, 2]) {
  workshop.import(TYPE, [
    { id: MARKUP, [MARKUP]: MARKUP + n, list: [MARKUP, n] },
    { id: "gone", list: [] },
  ]);
  workshop.run("publish site --downloads=all -m", `${MARKUP}\u0001`);
}
workshop.run("withhold --yes --reason", MARKUP, TYPE, "gone");
const browser = await chromium();
after(() => browser.close());

async function staysText(visitor, address, ...texts) {
  await visitor.open(address);
  await visitor.sees(MARKUP, ...texts);
  const found = await visitor.page.evaluate(() => ({
    elements: document.querySelectorAll(
      "img, iframe, script:not([src], [type='application/ld+json'])",
    ).length,
    links: [...document.links].filter((it) => it.protocol !== "http:").length,
  }));
  assert.deepEqual(found, { elements: 0, links: 0 }, address);
}

test("in every view of a site", async () => {
  const [{ address }, visitor] = [
    await faultyHost(workshop.path("site")),
    await Visitor.of(browser),
  ];
  const settings = new URLSearchParams({
    type: TYPE,
    id: MARKUP,
    search: MARKUP,
    where: MARKUP,
    test: "contains",
    value: MARKUP,
    sort: MARKUP,
  });
  for (const view of ["table", "record", "changes", "releases", "audit"]) {
    await staysText(visitor, `${address}/#view=${view}&${settings}`, "Checked.");
  }
  await staysText(visitor, `${address}/#view=table`, `Withheld: ${MARKUP}`);
  await staysText(visitor, `${address}/#view=table&at=${encodeURIComponent(MARKUP)}`);
  await staysText(visitor, `${address}/`, "Checked.");
  const markup = JSON.parse(
    await visitor.page.$eval("[type='application/ld+json']", (it) => it.textContent),
  );
  assert.deepEqual(
    [markup["@type"], markup.name, markup.distribution.length],
    ["Dataset", MARKUP, 2],
  );

  // The policy would stop a script that did get in.
  await visitor.page.evaluate(() =>
    document.body.append(
      Object.assign(document.createElement("script"), { textContent: "window.ran = true" }),
    ),
  );
  assert.equal(await visitor.page.evaluate(() => window.ran), undefined);
});

test("in every page of the server", async () => {
  const [address, visitor] = [await serve(workshop), await Visitor.of(browser)];
  await staysText(visitor, address, "Checked.");
  const release = await visitor.page.$eval(".semver", (link) => link.href);
  const [type, id] = [TYPE, MARKUP].map(encodeURIComponent);
  for (const path of [
    "changes",
    `records/${type}?from=${id}x`,
    `record/${type}?id=${id}`,
    `record/${type}?id=gone`,
  ]) {
    await staysText(visitor, `${release}/${path}`);
  }
});

test("in the feed and the data package, which their formats' own readers accept", () => {
  const check = (site) => {
    const script = new URL("rig/read_catalogues.py", import.meta.url).pathname;
    return JSON.parse(execFileSync(`${TARGET}/ci-tools/bin/python`, [script, workshop.path(site)]));
  };
  const { entries, ...rest } = check("site");
  assert.deepEqual(rest, { title: MARKUP, feedProblem: null, packageProblems: [], tables: 1 });
  const [erasure, ...releases] = entries.map((it) => it.summary);
  assert.ok(erasure.includes(`erased 1 record from every release: ${MARKUP}\n`), erasure);
  assert.deepEqual(releases, [
    `${MARKUP}\ufffd\n1 record changed.`,
    `${MARKUP}\ufffd\nThe first release, with 2 records.`,
  ]);

  workshop.write(
    "people.csv",
    'Name,born,height,is_alive,phone\nAda,1815-12-10,1.65,false,+44 20\n"B, b",,2,true,\n',
  );
  workshop.run("import people.csv --key Name --new-rows public --type", "Some People");
  workshop.run("import people.csv --keyless --new-rows public --type some-people");
  workshop.run("publish copy --url https://example.org/data");
  assert.deepEqual([check("site").packageProblems, check("site").tables], [[], 3]);
  assert.deepEqual([check("copy").packageProblems, check("copy").tables], [[], 1]);
  assert.equal(check("copy").entries[0].link, "https://example.org/data/#view=changes&at=v2.0.0");
});
