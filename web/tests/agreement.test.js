// The reader in JavaScript gives the same rows, diffs and proofs as the one in Rust.

import assert from "node:assert/strict";
import fs from "node:fs";
import inspector from "node:inspector/promises";
import { test } from "node:test";
import { filesOf, recordsOf, sourceOf } from "./rig/folder.js";
import { randomSite, seeded } from "./rig/random.js";
import { Workshop } from "./rig/workshop.js";

// The count of what has run must start before the reader is loaded.
const profiler = new inspector.Session();
profiler.connect();
await profiler.post("Profiler.enable");
await profiler.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
const { Cursor } = await import("../reader/bytes.js");
const { takeItems } = await import("../reader/numbers.js");
const { Kind, Store } = await import("../reader/store.js");
const { Diff } = await import("../reader/diff.js");
const { historyOf } = await import("../reader/history.js");
const { prove, verifyProof } = await import("../reader/proof.js");
const { Site } = await import("../reader/site.js");
const { savedTable } = await import("../worker/saving.js");

const [FIRST_SEED, END_SEED] = (process.env.WEB_SEEDS ?? "0..3").split("..").map(Number);
const lines = (text) => text.split("\n").filter(Boolean).map(JSON.parse);
const open = (workshop) =>
  Site.from(sourceOf(filesOf(workshop.path("site"))), { key: workshop.key });

async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

async function compareRows(workshop, version, type) {
  const exported = lines(
    workshop.run(
      "export --from site --format records --at",
      version.release.entry.semver,
      "--type",
      type,
    ),
  );
  const records = (await recordsOf(version.table(type))).filter((it) => it.withheld !== "Asked");
  assert.deepEqual(
    records.map(({ id, data }) => ({ id, type, data: JSON.parse(data) })),
    exported,
  );
  return records;
}

async function compareDiff(workshop, old, now, type) {
  const diff = await Diff.between(old, now, type);
  const changes = (await all(diff.batches())).flatMap((batch) => batch.items);
  const expected = lines(
    workshop.run(
      "diff --json --from site --type",
      type,
      ...[old, now].map((it) => it.release.entry.semver),
    ),
  );
  const ours = await Promise.all(changes.map((change) => diff.records(change)));
  const dataOf = (side) => (side?.data === undefined ? null : JSON.parse(side.data));
  assert.deepEqual(
    ours.map((it) => [it.id, it.kind, dataOf(it.old), dataOf(it.new)]),
    expected.map((it) => [it.id, it.change, it.old ?? null, it.new ?? null]),
  );
}

async function compareProof(workshop, version, type, id) {
  const expected = workshop.run(
    "prove --from site --at",
    version.release.entry.semver,
    "--",
    type,
    id,
  );
  assert.equal(await prove(version, type, id), expected);
  const { data } = await verifyProof(expected, version.site.keys.signer);
  assert.deepEqual(data && JSON.parse(data), JSON.parse(JSON.parse(expected).record)?.data);
}

for (let seed = FIRST_SEED; seed < END_SEED; seed++) {
  test(`both readers agree on the random data set of seed ${seed}`, async () => {
    const [workshop, random] = [randomSite(seed), seeded(seed)];
    const site = await open(workshop);
    const versions = await Promise.all(
      (await all(site.log.releases())).map((it) => site.version(it)),
    );
    assert.equal(versions.length, 6);
    for (const [position, version] of versions.entries()) {
      for (const type of version.types.keys()) {
        const records = await compareRows(workshop, version, type);
        await compareProof(workshop, version, type, records[random(records.length)].id);
        await compareProof(workshop, version, type, ["0a", "~", "😀😀"][random(3)]);
        for (const other of [versions[position + 1], versions[random(6)]].filter(Boolean)) {
          await compareDiff(workshop, other, version, type);
        }
      }
      await compareProof(workshop, version, "absent", "a");
    }

    const id = String(random(2500));
    const events = (await all(historyOf(site, "flat", id))).flatMap((batch) => batch.items);
    const expected = lines(workshop.run("history flat --json --from site", id));
    assert.deepEqual(
      events.map((it) => [it.release.entry.semver, it.change.kind]).sort(),
      expected.map((it) => [it.semver, it.change]).sort(),
    );

    const caller = { signal: new AbortController().signal, report() {} };
    const { file } = await savedTable({ site }, { type: "flat", query: {}, format: "csv" }, caller);
    assert.equal(
      await file.blob.text(),
      workshop.run("export --from site --type flat --format csv"),
    );
  });
}

test("the random data sets have run every branch of the decoders", async () => {
  const { result } = await profiler.post("Profiler.takePreciseCoverage");
  const decoders = result.filter(({ url }) =>
    /reader\/(lists|cells|columns|patches|chains)\.js$/.test(url),
  );
  assert.equal(decoders.length, 5);
  const unused = decoders.flatMap(({ url, functions }) => {
    const source = fs.readFileSync(new URL(url), "utf8");
    return functions
      .flatMap((it) => it.ranges)
      .filter((it) => it.count === 0)
      .map((it) => source.slice(it.startOffset, it.endOffset));
  });
  assert.deepEqual(unused, []);
});

test("they give any single the same digits", async () => {
  const [workshop, random] = [new Workshop(), seeded(1)];
  // Besides any bits: powers of two and their neighbours, the least numbers, and those half-way between two spellings.
  const kinds = [
    () => random(0x7f800000),
    () => ((1 + random(254)) << 23) + random(3) - 1,
    () => random(2 ** random(24)),
    () => new Uint32Array(Float32Array.of((2 ** 23 + random(2 ** 23)) / 2 ** random(12)).buffer)[0],
  ];
  const lists = Array.from({ length: 40 }, () => {
    const bits = Uint32Array.from({ length: 1000 }, (_, at) => kinds[at % 4]());
    return new Uint8Array(bits.buffer);
  });
  const spelled = (bytes) =>
    takeItems(new Cursor(bytes), 1000, 4).map((it) => Number(it).toExponential());
  const rows = lists.map((bytes, id) => `{"id":"r${id}","v":[${spelled(bytes)}]}`);
  workshop.run("import --type t", workshop.write("singles.ndjson", rows.join("\n")));
  workshop.run("publish site");

  // A list is stored as singles only if those give back its text.
  const files = filesOf(workshop.path("site"));
  const { layers } = JSON.parse(workshop.read("site/state"));
  const { root } = JSON.parse(workshop.run("show --json")).root.public.types.t;
  const { bytes } = await new Store(sourceOf(files), layers).require(root, [Kind.leaf]);
  assert.ok(lists.every((list) => Buffer.from(bytes).includes(list)));
});

test("they agree on a log of several tiles, and each earlier checkpoint is found to be its start", async () => {
  const workshop = new Workshop();
  const days = Array.from({ length: 530 }, (_, n) =>
    new Date(Date.UTC(2020, 0, 1 + n)).toISOString().slice(0, 10),
  );
  const files = days.map((day, n) => workshop.write(`days/${day}.csv`, `id,n\na,${n}\n`));
  const checkpoints = [1, 255, 256, 300, 512, 530].map((count) => {
    workshop.run("import --type t --each", ...files.slice(0, count));
    workshop.run("publish site --each");
    return workshop.read("site/checkpoint");
  });
  const source = sourceOf(filesOf(workshop.path("site")));
  for (const checkpoint of checkpoints) await Site.from(source, { key: workshop.key, checkpoint });
  const site = await open(workshop);
  for (const n of [0, 255, 256, 511, 529]) {
    const version = await site.at(days[n]);
    assert.equal(version.release.entry.semver, `v1.${n}.0`);
    await compareProof(workshop, version, "t", "a");
  }
});
