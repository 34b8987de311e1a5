// Seeded data sets whose releases between them use every encoding and every kind of patch.

import { createHash } from "node:crypto";
import { Workshop } from "./workshop.js";

/** Gives whole numbers below its argument. */
export function seeded(seed) {
  let state = 2 * seed + 1;
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

const AWKWARD = [
  "",
  " ",
  'a "quote"',
  "back\\slash",
  "two\nlines",
  "\ufeffmark",
  "é😀\uffff",
  "\u0001",
  "=1+1",
  "a,b",
  "+44 20",
  "-5",
];
const NUMBERS = [
  0,
  -1,
  1.5,
  -0.001,
  1e21,
  1e-7,
  123456789012345,
  -99999999999999,
  0.1 + 0.2,
  5e-324,
];

function generators(random) {
  const pick = (list) => list[random(list.length)];
  const word = () =>
    Array.from({ length: 3 + random(9) }, () => pick([..."abcdefghijklmnopqrstuvwxyzé😀"])).join(
      "",
    );
  const prose = (words) => Array.from({ length: words }, word).join(" ");
  const moment = () => new Date((random(2e6) - 1e6) * 36e6 + random(3) * 1001).toISOString();
  const flat = (n) => ({
    n,
    url: `https://example.org/${n}/page`,
    price: random(100000) / 100,
    odd: pick(NUMBERS),
    kind: pick(["oak", "ash", "elm"]),
    flag: pick([true, false, null, undefined]),
    text: pick(AWKWARD),
    name: word(),
    path: `/a/long/shared/start/${word()}/and/the/same/end`,
    essay: prose(8),
    exact: Math.log(2 + random(1e6)),
    day: moment().slice(0, 10),
    time: moment().replace(".000", ""),
    local: moment().slice(0, 19),
    spaced: `${moment().slice(0, 17).replace("T", " ")}00.${pick(["000001", "123456789"])}`,
    "\uffff": 1,
    "😀": 2,
    ["__proto__"]: "own",
  });
  const nested = (n) => ({
    a: n % 7,
    b: `${pick(["k", "😀", "\uffff"])}${n}`,
    list: [word(), n, { deep: prose(4) }],
    doubles: Array.from({ length: 5 }, () => Math.log(2 + random(1e6))),
    singles: Array.from({ length: 9 + random(3) }, () => (100001 + 10 * random(89999)) / 1e7),
    place: { x: random(9), y: word() },
    long: n % 40 === 0 ? prose(900) : word(),
  });
  const loose = (n) =>
    n % 9 === 0 ? [n, prose(3)] : n % 50 === 1 ? { big: prose(900) } : { [`k${n}`]: prose(6) };
  return { flat, nested, loose, pick, word };
}

/** Publishes six releases to `site`. A type with no objects, as `lists` is at first, is stored by row. */
export function randomSite(seed, rows = 2500) {
  const [workshop, random] = [new Workshop(), seeded(seed)];
  const { flat, nested, loose, pick, word } = generators(random);
  const make = (count, row) => Array.from({ length: count }, (_, n) => row(n));
  const data = {
    flat: make(rows, flat),
    nested: make(300, nested),
    loose: make(200, (n) => ({ id: `r${n}`, type: "loose", data: loose(n) })),
    lists: make(200, (n) => ({ id: `l${n}`, type: "lists", data: [word(), n, word()] })),
    // Its rows share few names, until those with names of their own go.
    thinned: make(300, (n) => ({
      id: `t${n}`,
      type: "thinned",
      data: { [n < 200 ? `k${n}` : "k"]: word() },
    })),
    mixed: make(150, (n) => ({
      id: `m${n}`,
      type: "mixed",
      data: n % 30 ? { k: n, w: word() } : word(),
    })),
  };
  const publish = () => {
    workshop.import("flat", data.flat, "--key=n");
    workshop.import("nested", data.nested, "--key=a,b");
    for (const type of ["loose", "lists", "mixed", "thinned"]) {
      workshop.write("lines.ndjson", data[type].map((line) => JSON.stringify(line)).join("\n"));
      workshop.run("import lines.ndjson --format records --force");
    }
    workshop.run("publish site");
  };
  const sometimes = (list, oneIn, edit) => list.forEach((row) => random(oneIn) === 0 && edit(row));
  const churn = (list, fresh) => {
    for (let times = 0; times < 5; times++) list.splice(random(list.length), 1);
    list.push(fresh);
  };

  publish();
  for (let release = 1; release < 5; release++) {
    sometimes(data.flat, 30, (row) =>
      Object.assign(row, { essay: `${row.essay}!`, flag: pick([true, undefined]) }),
    );
    if (release === 2) data.flat.forEach((row) => (row.price = random(1000)));
    // Some leaves lose their last row, and so join the next.
    if (release === 3) data.flat = data.flat.filter(({ n }) => !endsLeaf(String(n)));
    churn(data.flat, flat(rows + release));
    sometimes(data.nested, 10, (row) => row.list.push(release));
    sometimes(data.nested, 20, (row) => row.singles.push(pick([0.123456, 0.1234567890123])));
    data.nested.forEach(
      (row) => row.long.length > 99 && (row.long = row.long.replace(" ", ` ${word()} `)),
    );
    sometimes(data.loose, 20, ({ data }) =>
      Array.isArray(data) ? data.push(1) : (data[Object.keys(data)[0]] += "é"),
    );
    churn(data.loose, { id: `new${release}`, type: "loose", data: loose(release) });
    sometimes(data.lists, 20, ({ data }) => Array.isArray(data) && data[1]++);
    churn(data.lists, { id: `l${release}x`, type: "lists", data: release === 3 ? { a: 1 } : "" });
    churn(data.mixed, { id: `new${release}`, type: "mixed", data: release });
    if (release === 1) data.thinned = data.thinned.slice(200);
    if (release === 4) {
      workshop.run("column rename nested place where");
      data.nested = data.nested.map(({ place, ...rest }) => ({ ...rest, where: place }));
    }
    publish();
  }
  workshop.run("access private flat", String(pick(data.flat).n));
  workshop.run("publish");
  workshop.run("withhold loose --yes --reason Asked", data.loose[0].id);
  const { a, b } = pick(data.nested);
  workshop.run("withhold nested --yes --reason Asked", JSON.stringify([a, b]));
  workshop.run("withhold flat --yes --reason Asked", String(pick(data.flat).n));
  return workshop;
}

function endsLeaf(id) {
  return createHash("sha256").update(id).digest().readUInt16BE(6) % 1024 === 0;
}
