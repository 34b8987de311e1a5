// A folder in which a test runs the real command.

import { execFile, execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { promisify } from "node:util";

export const TARGET = path.resolve(import.meta.dirname, "../../../target");
export const COMMAND = process.env.ATTESTORY ?? path.join(TARGET, "debug/attestory");

const ROOT = fs.mkdtempSync(path.join(os.tmpdir(), "attestory-web-"));
process.on("exit", () => fs.rmSync(ROOT, { recursive: true, force: true, maxRetries: 5 }));

export class Workshop {
  constructor() {
    this.folder = fs.mkdtempSync(path.join(ROOT, "workshop-"));
    this.env = { HOME: this.folder, ATTESTORY_AUTHOR: "A tester" };
    this.run("init .");
    this.key = this.run("key").trim();
  }

  path(name) {
    return path.join(this.folder, name);
  }

  read(name) {
    return fs.readFileSync(this.path(name), "utf8");
  }

  write(name, content) {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), content);
    return this.path(name);
  }

  get #options() {
    return { cwd: this.folder, env: this.env, encoding: "utf8", maxBuffer: 1 << 28 };
  }

  /** Runs the words of `line`, and then each further argument as one word. Gives the output. */
  run(line, ...words) {
    return execFileSync(COMMAND, [...line.split(" "), ...words], {
      ...this.#options,
      stdio: "pipe",
    });
  }

  /** The same for a command that needs a host in this process to answer meanwhile. */
  async runAside(line, ...words) {
    return (await promisify(execFile)(COMMAND, [...line.split(" "), ...words], this.#options))
      .stdout;
  }

  /** Runs a shell's script, with the command on its path. */
  script(text) {
    const env = { ...this.env, PATH: path.dirname(COMMAND) };
    return execFileSync("/bin/sh", ["-ec", `exec 2>&1\n${text}`], { ...this.#options, env });
  }

  /** Imports objects as a snapshot of a type. */
  import(type, rows, ...flags) {
    this.write("rows.ndjson", rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
    return this.run("import rows.ndjson --force --type", type, ...flags);
  }
}

const SPECIES = [
  "Quercus robur",
  "Tilia cordata",
  "Platanus × hispanica",
  "Betula pendula",
  "Ácer",
];
export const LONG_NOTE = "It stands by the gate, and was pruned in the spring. ".repeat(12);

export function tree(n, changes) {
  return {
    tag: `T${String(n).padStart(4, "0")}`,
    species: SPECIES[n % 5],
    planted: 1950 + ((n * 7) % 70),
    height_m: (40 + ((n * 37) % 190)) / 10,
    note:
      n === 41 ? `${LONG_NOTE}The crown is sound. ${LONG_NOTE}` : n === 7 ? "=1+1" : `Row ${n % 9}`,
    ...changes,
  };
}

/** An invented register of trees in three releases, published to `site`. T0005 is withheld. */
export function streetTrees(site, workshop = new Workshop()) {
  const rows = Array.from({ length: 3000 }, (_, n) => tree(n));
  rows[5].note = "TO-BE-ERASED";
  workshop.run("meta set name", "Street trees");
  workshop.run("meta set licence CC0-1.0");
  workshop.import("wardens", [{ id: "w1", street: "Mill Lane" }], "--date=2024-01-10");
  workshop.import("trees", rows.slice(0, 2900), "--key=tag", "--date=2024-01-10");
  workshop.run("publish --downloads", site);
  workshop.import("trees", rows, "--date=2024-06-10");
  workshop.run("publish -m", "The east side");
  rows[12].height_m = 11.5;
  rows[41].note = rows[41].note.replace("sound", "rotten");
  workshop.import("trees", [...rows.toSpliced(58, 1), tree(3000)], "--date=2025-02-01");
  workshop.run("publish");
  workshop.run("withhold trees T0005 --yes --reason", "Asked by its owner");
  return workshop;
}
