#!/usr/bin/env python3
"""Time attestory, DoltLite and git on the same table, in one run, and print the ratios.

    bench/compare.py WORKLOAD SCRATCH

WORKLOAD is the folder that has make-works and peer-doltlite. The peer needs
`pip install doltlite==0.51.3` and the sqlite3 shell. SCRATCH keeps the generated tables.
The run ends with those of to_arrow.py and sizes.py.
"""

import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from measuring import (
    ATTESTORY,
    SMALL_TABLE,
    TABLES,
    Measure,
    empty_folder,
    measure,
    megabytes,
    prepare,
)
from sizes import report_sizes
from to_arrow import report_scans
from with_git import run_git

ROUNDS = 3
# What Underlay's reference code gives for the two versions as record lines.
TREE_ROOTS = [
    "e54b3783f43055a0f8a042407f312cb287dc625d8a0c234e00afe19b82912f58",
    "957ea71b5d91a8d01e4ba26a3b6f7450eb764fafb78559a84407f259a4dadb49",
]


def run_doltlite(workload: Path, data: Path) -> tuple[dict[str, Measure], list[float]]:
    """Gives each step, and the size after each version and a gc."""
    command: list[str | Path] = [sys.executable, workload / "peer-doltlite", data, data / "peer"]
    table = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = [line.split() for line in table.splitlines()[1:]]
    steps = {step: Measure(float(wall), float(rss)) for step, wall, _, rss, _ in rows}
    return steps, [int(row[-1]) / 1e6 for row in rows if row[0] == "gc"][:2]


def run_ours(workload: Path, data: Path, work: Path) -> tuple[dict[str, Measure], list[str]]:
    empty_folder(work)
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
        facts.append(f"{label}: v1 takes {before[0]:.1f} MB")
        facts.append(f"{label}: v2 adds {added[0]:.3f} MB, and {added[1]:.3f} MB to the site")
        assert kind == "csv" or [first_root, root(kind)] == TREE_ROOTS

    header, row = (data / "d2.csv").read_text(encoding="utf-8").splitlines()[:2]
    (work / "one.csv").write_text(f"{header}\n{row}\n", encoding="utf-8")
    steps["commit-delta"] = load("delta", data / "d2.csv", "--update")
    steps["commit-one-row"] = load("one", work / "one.csv", "--update")
    # The peer writes whole old and new rows, which is what --json gives.
    steps["diff"] = run("delta", "diff", "--json")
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


def median(rounds: list[dict[str, Measure]], step: str) -> Measure:
    """The median time, and the most memory."""
    seconds = statistics.median(steps[step].seconds for steps in rounds)
    return Measure(seconds, max(steps[step].megabytes for steps in rounds))


def main() -> None:
    workload, scratch = prepare(__doc__, TABLES | SMALL_TABLE)
    ours = []
    peers: dict[str, list[dict[str, Measure]]] = {"DoltLite": [], "git": []}
    for _ in range(ROUNDS):
        doltlite = run_doltlite(workload, scratch)
        steps, facts = run_ours(workload, scratch, scratch / "ours")
        ours.append(steps)
        git = run_git(scratch, scratch / "ours", scratch / "git")
        peers["DoltLite"].append(doltlite[0])
        peers["git"].append(git[0])
        for name, (first, *later) in [("DoltLite, after gc", doltlite[1]), ("git", git[1])]:
            added = ", or after gc ".join(f"{size - first:.1f} MB" for size in later)
            facts.append(f"{name}: v1 takes {first:.1f} MB; v2 adds {added}")
    facts.append(f"DoltLite starts in {median(peers['DoltLite'], 'start-only').seconds:.3f} s")

    print(f"{'':30} {'seconds':>8} {'MB':>5}", *(f"{it:>9} {'MB':>5} {'ratio':>7}" for it in peers))
    for step in ours[0]:
        own = median(ours, step)
        theirs = (median(rounds, step.split(":")[0]) for rounds in peers.values())
        cells = (
            f"{it.seconds:9.3f} {it.megabytes:5.0f} {it.seconds / own.seconds:6.2f}x"
            for it in theirs
        )
        print(f"{step:30} {own.seconds:8.3f} {own.megabytes:5.0f}", *cells)
    print(*facts, sep="\n")
    report_scans(workload, scratch)
    report_sizes(workload, scratch)


if __name__ == "__main__":
    main()
