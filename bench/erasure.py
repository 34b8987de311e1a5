#!/usr/bin/env python3
"""Time the erasure of 10,000 scattered records, and the last check of a publish.

    bench/erasure.py WORKLOAD SCRATCH

The check's time is summed over its threads, so its share of the wall time is an upper bound.
"""

import csv
import json
import random
import statistics
import subprocess
import time
from pathlib import Path

from measuring import ATTESTORY, TABLES, empty_folder, measure, prepare

ROUNDS = 3
WITHHELD = 10_000


def write_ids(table: Path, path: Path) -> None:
    """Takes each id by chance, since a list of all would count in the commands' peak memory."""
    chosen = set(random.Random(1).sample(range(1, 1_000_001), WITHHELD))
    with table.open(encoding="utf-8", newline="") as file:
        ids = [row[0] for number, row in enumerate(csv.reader(file)) if number in chosen]
    path.write_text("\n".join(ids), encoding="utf-8")


def share_of_check(store: Path) -> float:
    """Publishes, and gives the check's time over that of all the rest."""
    start = time.perf_counter()
    published = subprocess.check_output([ATTESTORY, "-C", store, "publish", "--json"])
    seconds = time.perf_counter() - start
    check = float(json.loads(published)["inspected"]["seconds"])
    return check / (seconds - check)


def run(data: Path, work: Path) -> dict[str, float]:
    store, ids = empty_folder(work) / "store", data / "withheld-ids"
    ours: list[str | Path] = [ATTESTORY, "-C", store]
    measure(ATTESTORY, "init", store)
    imported = measure(*ours, "import", data / "v1.csv", "--type", "Work")
    measure(*ours, "publish", work / "site")
    measure(*ours, "import", data / "v2.csv", "--type", "Work")
    plain_share = share_of_check(store)
    withheld = measure(
        *ours, "withhold", "Work", "--ids", ids, "--reason", "Asked", "--yes", "--local"
    )
    erased = measure(*ours, "publish")
    measure(*ours, "import", data / "v1.csv", "--type", "Work", "--new-rows", "public")
    return {
        "import, seconds": imported.seconds,
        "withhold, over the import's time": withheld.seconds / imported.seconds,
        "withhold, peak MB": withheld.megabytes,
        "the publish that erases, over the import's time": erased.seconds / imported.seconds,
        "the publish that erases, peak MB": erased.megabytes,
        "the check, over the rest of a publish of the 1% edit": plain_share,
        "the same, once those records are withheld": share_of_check(store),
    }


def main() -> None:
    _, scratch = prepare(__doc__, {name: TABLES[name] for name in ["v1.csv", "v2.csv"]})
    write_ids(scratch / "v1.csv", scratch / "withheld-ids")
    rounds = [run(scratch, scratch / "erasure") for _ in range(ROUNDS)]
    for name in rounds[0]:
        print(f"{name}: {statistics.median(figures[name] for figures in rounds):.3f}")


if __name__ == "__main__":
    main()
