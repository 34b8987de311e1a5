// The explorer in Chromium, on nginx under a sub-path.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { chromium, LOOKS, Visitor } from "./rig/browser.js";
import { followMainPath } from "./rig/main-path.js";
import { nginx } from "./rig/services.js";
import { LONG_NOTE, streetTrees, tree, Workshop } from "./rig/workshop.js";

const workshop = streetTrees("www/open data/trees");
const { address } = await nginx(workshop, "location /slow/segments/ { limit_rate 300k; }");
const site = `${address}/open%20data/trees/`;
const browser = await chromium();
after(() => browser.close());

const ids = (visitor) => visitor.texts("#view tbody th");

async function visitorAt(fragment, options) {
  const visitor = await Visitor.of(browser, options);
  await visitor.open(site + fragment);
  return visitor;
}

test("a visitor goes from the front page to a proof", async () => {
  await followMainPath(await Visitor.of(browser), site, workshop);
});

for (const look of Object.keys(LOOKS)) {
  test(`every view is accessible and fits the window: ${look}`, async () => {
    const visitor = await Visitor.of(browser, { look });
    const views = {
      front: ["", "Cite this release"],
      table: ["#view=table&sort=planted&where=species&test=contains&value=a", "Matching records"],
      record: ["#view=record&type=trees&id=T0041", "added"],
      changes: ["#view=changes&from=v1.0.0", "Changes 1 to 50 of 104,"],
      releases: ["#view=releases", "The east side"],
      audit: ["#view=audit", "3 of 3 releases"],
      verify: ["verify.html", "Check the proof"],
    };
    for (const [name, [fragment, text]] of Object.entries(views)) {
      await visitor.open(site + fragment);
      await visitor.sees(text, name === "verify" ? "" : "Checked.");
      if (name === "table")
        await visitor.page.$$eval("details", (all) => all.forEach((it) => (it.open = true)));
      await visitor.inspect(name);
    }
    const background = await visitor.page.evaluate(
      () => getComputedStyle(document.body).backgroundColor,
    );
    assert.equal(background === "rgb(23, 25, 27)", LOOKS[look].isDark);
  });
}

test("the front page is complete with no script, and then shows no tick", async () => {
  const visitor = await visitorAt("", { hasScript: false });
  await visitor.sees(
    "Street trees",
    "CC0-1.0",
    "Quercus robur",
    "height_m",
    "1 record added, 1 removed, 2 changed.",
    "Download CSV",
    "1 more is withheld",
    "URL-OF-THIS-PAGE",
  );
  assert.ok(!(await visitor.hasTick()) && !(await visitor.text()).includes("Explore"));
});

test("the commands on the front page work as they are pasted", async () => {
  const visitor = await visitorAt("");
  await visitor.sees("Checked.");
  const commands = (await visitor.texts("#front pre")).filter((it) => it.startsWith("attestory "));
  const output = new Workshop().script(commands.join("\n"));
  assert.match(output, /^tag,.*\nT0000,/);
  assert.match(output, /Verified.*T0000/);
  assert.ok((await visitor.text(".citation")).includes(`${site}#view=table&at=v1.2.0`));
});

test("a release or a date is chosen, the address names it, and Back returns", async () => {
  const visitor = await visitorAt("#view=table&at=2024-03-01");
  await visitor.sees("of 2,900, in v1.0.0", "The latest release is v1.2.0");
  const { hash } = new URL(visitor.page.url());
  assert.equal(hash, "#view=table&at=v1.0.0&type=trees&at-day=2024-03-01");
  await visitor.page.select("#at", "v1.1.0");
  await visitor.sees("of 3,000, in v1.1.0");
  await visitor.page.select("#type", "wardens");
  await visitor.sees("Mill Lane");
  await visitor.page.goBack();
  await visitor.page.goBack();
  await visitor.sees("of 2,900, in v1.0.0");
  for (const [fragment, text] of [
    ["at=2020-01-01", "The first release is as of 2024-01-10."],
    ["at=v9.0.0", "There is no release v9.0.0."],
    ["type=shrubs", "v1.2.0 has no public type “shrubs”."],
  ]) {
    await visitor.open(`${site}#view=table&${fragment}`);
    await visitor.sees(text);
    assert.ok(!(await visitor.hasTick()));
  }
});

test("an answer that comes just after the address has changed does not change it back", async () => {
  const visitor = await visitorAt("#view=table");
  await visitor.sees("in v1.2.0");
  await visitor.page.evaluate(() => {
    // A browser changes the address first and tells the page later. Here that takes a second.
    const moveOn = () => {
      history.replaceState(null, "", "#view=table&at=v1.0.0");
      setTimeout(() => dispatchEvent(new HashChangeEvent("hashchange")), 1000);
    };
    addEventListener("hashchange", moveOn, { once: true });
    location.hash = "#view=table&at=v1.1.0";
  });
  await visitor.sees("of 2,900, in v1.0.0");
});

test("search, filters and sorting choose the rows that a plain model does, on every page", async () => {
  const rows = Array.from({ length: 3001 }, (_, n) => tree(n)).filter((it) => it.tag !== "T0058");
  const chosen = rows.filter((it) => it.species === "Ácer" && it.planted >= 2000);
  const expected = chosen.sort((a, b) => b.height_m - a.height_m).map((it) => it.tag);
  const visitor = await visitorAt("#view=table");
  await visitor.sees("Records 1 to 50");
  await visitor.enter("#search", "ACER row");
  await visitor.sees("of 600,");
  await visitor.click("Filter");
  await visitor.page.select("#where", "planted");
  await visitor.page.select("#test", "ge");
  await visitor.enter("#value", "2000");
  await visitor.sees(`of ${expected.length},`);
  for (const text of ["sorted by height_m ✕", "sorted by height_m, descending"]) {
    await visitor.click("height_m");
    await visitor.sees(text, `of ${expected.length},`);
  }
  assert.deepEqual(await ids(visitor), expected.slice(0, 50));
  await visitor.click("Next");
  await visitor.sees("51 to 100");
  assert.deepEqual(await ids(visitor), expected.slice(50, 100));

  await visitor.click("Columns");
  await visitor.click("None");
  await visitor.page.click("input[value=planted]");
  await visitor.click("Show these");
  await visitor.sees("Columns (1 of 4)");
  await visitor.open(visitor.page.url());
  await visitor.sees("51 to 100");
  assert.deepEqual(await visitor.texts("#view thead th"), ["tag", "planted"]);
  await visitor.click("Save");
  const csv = `tag,planted\n${chosen.map((it) => `${it.tag},${it.planted}\n`).join("")}`;
  assert.deepEqual(await visitor.saves("Save as CSV"), {
    name: "trees-v1.2.0-selection.csv",
    text: csv,
  });
});

test("a whole table is saved as the site's download has it, and says what that leaves out", async () => {
  const visitor = await visitorAt("#view=table");
  await visitor.sees("Withheld: Asked by its owner");
  await visitor.click("Save");
  const text = workshop.read("www/open data/trees/latest/trees.csv");
  assert.deepEqual(await visitor.saves("Save as CSV"), { name: "trees-v1.2.0.csv", text });
  await visitor.sees(
    "Saved 2,999 records. Left out 1 withheld record. Put an apostrophe before 1 cell",
  );
  assert.equal(
    (await visitor.saves("Save as NDJSON")).text,
    workshop.read("www/open data/trees/latest/trees.ndjson"),
  );
});

test("only the changed part of a long value is marked", async () => {
  const visitor = await visitorAt("#view=changes&kind=changed");
  await visitor.sees("Changed records 1 to 2 of 2");
  assert.deepEqual(
    [await visitor.texts("#view del"), await visitor.texts("#view ins")],
    [
      ["10.4", "sound"],
      ["11.5", "rotten"],
    ],
  );
  assert.ok((await visitor.texts("dd.is"))[1].length < LONG_NOTE.length / 2);
});

test("the keyboard alone pages, jumps and opens a record", async () => {
  const visitor = await visitorAt("#view=table");
  await visitor.sees("Records 1 to 50");
  const focused = () =>
    visitor.page.evaluate(() => document.activeElement.id || document.activeElement.innerText);
  const tabTo = async (target) => {
    for (let presses = 0; (await focused()) !== target; presses++) {
      assert.ok(presses < 120, `the keyboard does not reach ${target}`);
      await visitor.page.keyboard.press("Tab");
    }
  };
  await tabTo("next-above");
  for (const text of ["Records 51 to 100", "Records 101 to 150"]) {
    await visitor.page.keyboard.press("Enter");
    await visitor.sees(text);
  }
  await tabTo("jump");
  await visitor.page.keyboard.type("T0058\n");
  await visitor.sees("No record has the id “T0058”");
  await tabTo("T0059");
  await visitor.page.keyboard.press("Enter");
  await visitor.sees("A record of trees");
  assert.equal(await focused(), "heading");
});

test("a long search is stopped and goes on, and pages past what it keeps", async () => {
  const large = new Workshop();
  large.import(
    "t",
    Array.from({ length: 60_000 }, (_, n) => ({
      id: `r${String(n).padStart(5, "0")}`,
      n,
      noise: Math.sin(n),
    })),
  );
  large.run("publish", workshop.path("www/slow"));
  const visitor = await Visitor.of(browser);
  await visitor.open(`${address}/slow/#view=table&search=r`);
  await visitor.click("Stop");
  await visitor.sees("so this is not all", "so far");
  await visitor.click("Go on");
  await visitor.sees("of 60,000, in v1.0.0");
  await visitor.click("Last");
  await visitor.sees("59,951 to 60,000 of 60,000, in");
  assert.equal((await ids(visitor)).at(-1), "r59999");
  await visitor.open(`${address}/slow/#view=table&sort=n&order=descending&offset=19990`);
  await visitor.sees("19,991 to 20,040 of 60,000, in");
  assert.deepEqual(
    await ids(visitor),
    Array.from({ length: 50 }, (_, n) => `r${40_009 - n}`),
  );
});

test("Back returns to the same place in a table, and a view that fails leaves a way on", async () => {
  const visitor = await visitorAt("#view=table");
  await visitor.click("T0045");
  await visitor.sees("A record of trees");
  await visitor.page.goBack();
  await visitor.sees("Records 1 to 50");
  assert.ok((await visitor.page.evaluate(() => scrollY)) > 500);
  await visitor.open(`${site}#view=table&type=shrubs`);
  await visitor.click("Data");
  await visitor.sees("Records 1 to 50");
});

test("a date is looked up for each type, and passes over a retracted release", async () => {
  const own = new Workshop();
  for (const name of ["wards 01", "wards 15", "visits 08", "visits 20"]) {
    const [type, day] = name.split(" ");
    own.write(`${type}.csv`, `id,note\na,${name}\n`);
    own.run(`import ${type}.csv --date 2020-01-${day}`);
  }
  own.run(`publish ${workshop.path("www/two")} --each`);
  own.run("retract v2.1.0 --reason <b>Miscounted</b>");
  const visitor = await Visitor.of(browser);
  await visitor.open(`${address}/two/#view=table&type=visits&at=2020-01-09`);
  await visitor.sees("visits 08", "Checked.");
  await visitor.page.select("#type", "wards");
  await visitor.sees("wards 01", "Checked.");
  await visitor.open(`${address}/two/#view=table&type=visits&at=2020-02-01`);
  await visitor.sees("visits 08", "Checked.");
  await visitor.page.select("#at", "v2.1.0");
  await visitor.sees("visits 20", "<b>Miscounted</b>", "Checked.");
});
