#!/usr/bin/env python3
"""Time the same steps on one million rows and on ten million, and print the ratios.

    bench/ten_million.py WORKLOAD SCRATCH

SCRATCH needs 10 GB.
"""

import statistics
from pathlib import Path

from measuring import ATTESTORY, TABLES, Measure, empty_folder, measure, prepare

ROUNDS = 3
LARGE = {
    "large-v1.csv": "10000000 --format csv",
    "large-v2.csv": "10000000 --format csv --edit 0.01",
}


def run(scratch: Path, prefix: str) -> dict[str, Measure]:
    work = empty_folder(scratch / "sizes")
    measure(ATTESTORY, "init", work / "own")

    def step(*arguments: str | Path) -> Measure:
        return measure(ATTESTORY, "-C", work / "own", *arguments)

    return {
        "import": step("import", scratch / f"{prefix}v1.csv", "--type", "Work"),
        "snapshot": step("import", scratch / f"{prefix}v2.csv", "--type", "Work"),
        "diff": step("diff"),
        "export": step("export", "--format", "csv"),
        "gc": step("gc"),
        "publish": step("publish", work / "site"),
        "clone": measure(ATTESTORY, "clone", work / "site", work / "copy"),
    }


def main() -> None:
    _, scratch = prepare(__doc__, TABLES | LARGE)
    rounds = [[run(scratch, prefix) for prefix in ["", "large-"]] for _ in range(ROUNDS)]
    print(f"{'':10} {'1M, s':>8} {'MB':>5} {'10M, s':>8} {'MB':>5} {'ratio':>7}")
    for step in rounds[0][0]:
        sizes = [[both[size][step] for both in rounds] for size in range(2)]
        seconds = [statistics.median(it.seconds for it in size) for size in sizes]
        memory = [max(it.megabytes for it in size) for size in sizes]
        cells = (f"{time:8.2f} {peak:5.0f}" for time, peak in zip(seconds, memory, strict=True))
        print(f"{step:10}", *cells, f"{seconds[1] / seconds[0]:6.1f}x")


if __name__ == "__main__":
    main()
