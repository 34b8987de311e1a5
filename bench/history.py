#!/usr/bin/env python3
"""Time reads of the million-row table after 5 commits and after 5,000.

    bench/history.py WORKLOAD SCRATCH

Each commit edits one row. Every tenth edits the record whose history is read.
"""

import csv
import itertools
import shutil
import statistics
import subprocess
from pathlib import Path

from measuring import ATTESTORY, empty_folder, measure, prepare

COMMITS = 5000


def median_seconds(store: Path, *arguments: str | Path) -> float:
    return statistics.median(measure(ATTESTORY, "-C", store, *arguments).seconds for _ in range(11))


def main() -> None:
    _, scratch = prepare(__doc__)
    work = empty_folder(scratch / "history")
    short, long, edit = work / "short", work / "long", work / "Work.csv"
    measure(ATTESTORY, "init", long)
    measure(ATTESTORY, "-C", long, "import", scratch / "v1.csv", "--type", "Work")
    with (scratch / "v1.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = itertools.islice(csv.reader(file), COMMITS + 1)

    for number in range(1, COMMITS):
        if number == 5:
            shutil.copytree(long, short)
        row = rows[number if number % 10 else 0]
        with edit.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, [row[0], f"Title {number}", *row[2:]]])
        command: list[str | Path] = [ATTESTORY, "-C", long, "import", edit, "--update"]
        subprocess.run(command, check=True, capture_output=True)

    record = ["Work", rows[0][0]]
    for read in [["log", "-n", "20"], ["get", *record]]:
        few, many = (median_seconds(store, *read) for store in [short, long])
        print(f"{read[0]}: {few * 1e3:.1f} ms, then {many * 1e3:.1f} ms: {many / few:.2f} times")
    history = median_seconds(long, "history", *record)
    export = median_seconds(short, "export", "-o", work / "export.csv")
    print(f"history: {history:.3f} s, {history / export:.2f} of an export's {export:.3f} s")


if __name__ == "__main__":
    main()
