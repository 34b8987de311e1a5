#!/usr/bin/env python3
"""Commit a year of nightly snapshots of 100,000 rows, and compare the result with a fresh import.

    bench/nightly.py WORKLOAD SCRATCH

Each night adds to one field in another 1% of the rows, and the edits accumulate. There is no gc
until the end.
"""

import csv
import filecmp
import random
import statistics
from pathlib import Path

from measuring import ATTESTORY, SMALL_TABLE, empty_folder, measure, megabytes, prepare

NIGHTS = 365


def main() -> None:
    _, scratch = prepare(__doc__, SMALL_TABLE)
    work, rng = empty_folder(scratch / "nightly"), random.Random(1)
    with (scratch / "small.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    column, table = header.index("citations"), work / "Work.csv"

    def export(store: Path) -> float:
        return measure(ATTESTORY, "-C", store, "export", "-o", f"{store}.csv").seconds

    old, fresh = work / "old", work / "fresh"
    measure(ATTESTORY, "init", old)
    sizes, imports, ratios = [], [], []
    for night in range(NIGHTS):
        for row in rng.sample(rows, len(rows) // 100 if night else 0):
            row[column] = str(int(row[column]) + 1)
        with table.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        imports.append(measure(ATTESTORY, "-C", old, "import", table).seconds)
        sizes.append(megabytes(old))
        # Chains of patches grow and are cut short again, so one night would not tell.
        if night >= NIGHTS - 32:
            measure(ATTESTORY, "init", empty_folder(fresh))
            measure(ATTESTORY, "-C", fresh, "import", table)
            ratios.append(statistics.median(export(old) / export(fresh) for _ in range(5)))
            assert filecmp.cmp(f"{old}.csv", f"{fresh}.csv", shallow=False)

    print(f"store: {sizes[0]:.1f} MB, then {sizes[-1]:.1f} MB: {sizes[-1] / sizes[0]:.1f} times")
    print(f"a night's import: median {statistics.median(imports):.2f} s, most {max(imports):.2f}")
    print(f"export against a fresh one: {ratios[-1]:.2f} times, and at most {max(ratios):.2f}")
    withhold = ["withhold", "Work", rows[0][0], "--reason", "Asked", "--yes"]
    for command in [["fsck"], withhold, ["gc"]]:
        step = measure(ATTESTORY, "-C", old, *command)
        print(f"{command[0]}: {step.seconds:.1f} s, {step.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
