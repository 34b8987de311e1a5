#!/usr/bin/env python3
"""Time attestory and DoltLite on the same table, in one run, and print the ratios.

    bench/compare.py WORKLOAD SCRATCH

WORKLOAD is the folder that has make-works and peer-doltlite. The peer needs
`pip install doltlite==0.51.3` and the sqlite3 shell. SCRATCH keeps the generated tables.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ATTESTORY = ROOT / "target/release/attestory"
TABLES = {
    "v1.csv": "--format csv",
    "v2.csv": "--format csv --edit 0.01",
    "d2.csv": "--format csv --edit 0.01 --only-edited",
    "v1.ndjson": "",
    "v2.ndjson": "--edit 0.01",
}


@dataclass
class Measure:
    seconds: float
    megabytes: float


def measure(*command: str | Path) -> Measure:
    """The wall time and peak memory of one process, whose output is dropped."""
    os.sync()
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Measure(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def generate(workload: Path, data: Path) -> None:
    data.mkdir(parents=True, exist_ok=True)
    for name, options in TABLES.items():
        if not (data / name).exists():
            with (data / "partial").open("wb") as out:
                command = [sys.executable, str(workload / "make-works"), "1000000"]
                subprocess.run(command + options.split(), stdout=out, check=True)
            (data / "partial").rename(data / name)


def run_peer(workload: Path, data: Path, scratch: Path) -> dict[str, Measure]:
    command: list[str | Path] = [sys.executable, workload / "peer-doltlite", data, scratch / "peer"]
    table = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = (line.split() for line in table.splitlines()[1:])
    return {step: Measure(float(wall), float(rss)) for step, wall, _, rss, _ in rows}


def run_ours(workload: Path, data: Path, work: Path) -> tuple[dict[str, Measure], list[str]]:
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    steps, facts = {}, []

    def run(name: str, *arguments: str | Path) -> Measure:
        return measure(ATTESTORY, "-C", work / name, *arguments)

    def load(name: str, file: Path, *options: str | Path) -> Measure:
        return run(name, "import", file, "--type", "Work", *options)

    def root(name: str) -> str:
        shown = subprocess.check_output([ATTESTORY, "-C", work / name, "show", "--json"])
        return str(json.loads(shown)["root"]["public"]["types"]["Work"]["root"])

    schema: list[str | Path] = ["--schema", workload / "works.schema.json"]
    for kind, label, options in [("csv", "CSV", []), ("ndjson", "record lines", schema)]:
        store, site = work / kind, work / f"{kind}-site"
        run(kind, "init")
        steps[f"import-v1: {label}"] = load(kind, data / f"v1.{kind}", *options)
        if kind == "csv":
            shutil.copytree(store, work / "delta")
            shutil.copytree(store, work / "one")
        run(kind, "publish", site)
        before, first_root = [megabytes(store), megabytes(site)], root(kind)
        steps[f"commit-snapshot: {label}"] = load(kind, data / f"v2.{kind}")
        run(kind, "publish")
        added = [megabytes(store) - before[0], megabytes(site) - before[1]]
        facts.append(f"{label}: v1 takes {before[0]:.1f} MB; tree root {first_root}")
        facts.append(f"{label}: v2 adds {added[0]:.2f} MB, and {added[1]:.2f} MB to the site")
        facts.append(f"{label}: v2 has the tree root {root(kind)}")

    header, row = (data / "d2.csv").read_text(encoding="utf-8").splitlines()[:2]
    (work / "one.csv").write_text(f"{header}\n{row}\n", encoding="utf-8")
    steps["commit-delta"] = load("delta", data / "d2.csv", "--update")
    steps["commit-one-row"] = load("one", work / "one.csv", "--update")
    steps["diff"] = run("delta", "diff")
    steps["export"] = run("delta", "export", "-o", work / "export.csv")
    steps["get"] = run("delta", "get", "Work", row.split(",")[0])

    # The peer has written the other branch's edits, under a header of its own.
    edits = (data / "peer/other.csv").read_text(encoding="utf-8").splitlines()[1:]
    (work / "other.csv").write_text("\n".join([header, *edits]), encoding="utf-8")
    run("delta", "branch", "other", "HEAD~")
    run("delta", "switch", "other")
    load("delta", work / "other.csv", "--update")
    run("delta", "switch", "main")
    steps["merge"] = run("delta", "merge", "other")
    return steps, facts


def prepare(description: str) -> tuple[Path, Path]:
    """Reads the arguments, builds the command and makes the tables. Gives both folders."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("workload", type=Path)
    parser.add_argument("scratch", type=Path)
    arguments = parser.parse_args()
    workload, scratch = arguments.workload.resolve(), arguments.scratch.resolve()
    subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    generate(workload, scratch)
    return workload, scratch


def main() -> None:
    workload, scratch = prepare(__doc__)
    ours, theirs = [], []
    for _ in range(3):
        theirs.append(run_peer(workload, scratch, scratch))
        steps, facts = run_ours(workload, scratch, scratch / "ours")
        ours.append(steps)

    print(f"{'median of rounds':32} {'seconds':>8} {'peak MB':>8} {'DoltLite':>9} {'ratio':>7}")
    for step in ours[0]:
        seconds = statistics.median(run[step].seconds for run in ours)
        peer = statistics.median(run[step.split(":")[0]].seconds for run in theirs)
        memory = max(run[step].megabytes for run in ours)
        print(f"{step:32} {seconds:8.3f} {memory:8.0f} {peer:9.3f} {peer / seconds:6.1f}x")
    print(*facts, sep="\n")


if __name__ == "__main__":
    main()
