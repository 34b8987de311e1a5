#!/usr/bin/env python3
"""Time a history and `publish --each` after 60 and after 600 nights of `import --via`.

    bench/timeline.py WORKLOAD SCRATCH

Each night edits 5 of 300 rows, and one row has a correction. Each time is the median of five.
"""

import csv
import datetime
import itertools
import os
import random
import shutil
import statistics
import subprocess
from pathlib import Path

from measuring import ATTESTORY, SMALL_TABLE, empty_folder, measure, prepare

FEW, MANY, ROWS, EDITS, ROUNDS = 60, 600, 300, 5, 5
HISTORY = ["sql", 'select * from "t@*"', "--format", "csv"]


def make_nights(table: Path, work: Path) -> None:
    """Leaves a data set for each of the two numbers of nights, in a folder of that name."""
    with table.open(encoding="utf-8", newline="") as file:
        header, *rows = itertools.islice(csv.reader(file), ROWS + 1)
    rng, column, source = random.Random(1), header.index("citations"), work / "t.csv"

    def run(*arguments: str | Path) -> None:
        subprocess.run([ATTESTORY, "-C", work / "own", *arguments], check=True, capture_output=True)

    measure(ATTESTORY, "init", work / "own")
    for night in range(1, MANY + 1):
        for row in rng.sample(rows, EDITS):
            row[column] = str(int(row[column]) + 1)
        with source.open("w", encoding="utf-8", newline="") as out:
            csv.writer(out).writerows([header, *rows])
        day = str(datetime.date(2020, 1, 1) + datetime.timedelta(night))
        run("import", source, "--via", "upstream", "--date", day)
        if night == 1:
            run("set", "t", rows[0][0], "title=Corrected", "--date", day)
        if night in (FEW, MANY):
            shutil.copytree(work / "own", work / str(night))


def time_steps(data_set: Path, work: Path) -> dict[str, float]:
    shutil.copytree(data_set, empty_folder(work) / "own")
    # Each turn signs another log, which a reader that remembered the last would refuse.
    os.environ["XDG_STATE_HOME"] = str(work / "state")
    own: list[str | Path] = [ATTESTORY, "-C", work / "own"]
    return {
        "a history": measure(*own, *HISTORY).seconds,
        "publish --each": measure(*own, "publish", work / "site", "--each").seconds,
        "a history from the site": measure(*own, *HISTORY, "--from", work / "site").seconds,
    }


def main() -> None:
    _, scratch = prepare(__doc__, SMALL_TABLE)
    work = empty_folder(scratch / "timeline")
    make_nights(scratch / "small.csv", work)
    turns = enumerate([FEW, MANY] * ROUNDS)
    times = [time_steps(work / str(nights), work / f"turn-{turn}") for turn, nights in turns]
    for step in times[0]:
        few, many = (statistics.median(it[step] for it in times[at::2]) for at in (0, 1))
        print(f"{step}: {few:.3f} s and {many:.3f} s, which is {many / few:.1f} times as long")
    empty_folder(work)


if __name__ == "__main__":
    main()
