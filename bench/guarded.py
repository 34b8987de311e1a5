#!/usr/bin/env python3
"""Time a snapshot of the million rows with secrets, against the same snapshot with none.

    bench/guarded.py WORKLOAD SCRATCH

Both data sets get the same files, which mark half of the rows in a column. One takes that for its
private column, and has 5,000 records withheld. Each night changes 1% of the rows.
"""

import csv
import random
import statistics
import zlib
from pathlib import Path

from measuring import ATTESTORY, TABLES, empty_folder, measure, prepare

ROUNDS = 15
WITHHELD = 5_000


def write_marked(table: Path, path: Path) -> None:
    """Copies a table, with a column that is true for half of its ids."""
    with (
        table.open(encoding="utf-8", newline="") as source,
        path.open("w", encoding="utf-8", newline="") as out,
    ):
        rows, writer = csv.reader(source), csv.writer(out)
        writer.writerow([*next(rows), "closed"])
        writer.writerows([*row, ["false", "true"][zlib.crc32(row[0].encode()) % 2]] for row in rows)


def write_ids(table: Path, path: Path) -> None:
    chosen = set(random.Random(1).sample(range(1, 1_000_001), WITHHELD))
    with table.open(encoding="utf-8", newline="") as file:
        ids = [row[0] for number, row in enumerate(csv.reader(file)) if number in chosen]
    path.write_text("\n".join(ids), encoding="utf-8")


def main() -> None:
    _, scratch = prepare(__doc__, {name: TABLES[name] for name in ["v1.csv", "v2.csv"]})
    work = empty_folder(scratch / "guarded")
    nights = [work / "v1.csv", work / "v2.csv"]
    for night in nights:
        write_marked(scratch / night.name, night)
    write_ids(nights[0], work / "ids")

    def run(store: str, *arguments: str | Path) -> float:
        return measure(ATTESTORY, "-C", work / store, *arguments).seconds

    for store, flags in {"plain": [], "secret": ["--private-column", "closed"]}.items():
        measure(ATTESTORY, "init", work / store)
        run(store, "import", nights[0], "--type", "Work", *flags)
    run("secret", "withhold", "Work", "--ids", work / "ids", "--reason", "Asked", "--yes")

    seconds: dict[str, list[float]] = {"plain": [], "secret": []}
    for number in range(1, ROUNDS + 1):
        for store, times in seconds.items():
            times.append(run(store, "import", nights[number % 2], "--type", "Work"))
    plain, secret = (statistics.median(times) for times in seconds.values())
    print(f"with no secrets: {plain:.2f} s")
    print(f"with secrets: {secret:.2f} s, which is {secret / plain:.2f} times that")


if __name__ == "__main__":
    main()
