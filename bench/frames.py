#!/usr/bin/env python3
"""Time the Python package on the million rows, against Delta Lake, Lance and Parquet.

    bench/frames.py WORKLOAD SCRATCH

It needs a release build of the package, and `pip install deltalake pylance pyarrow duckdb`. Each time
is the best of three in one process. A table is in memory as Arrow before its write is timed.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import pyarrow.csv
from measuring import empty_folder, megabytes, prepare

import attestory

# Each of our steps, and the step that it is compared with.
PEERS = {
    "write": "lance-write",
    "upsert": "lance-upsert",
    "snapshot": "lance-snapshot",
    "read": "lance-read-old",
    "read verified": "lance-read-old",
    "query": "parquet-query",
    "publish": "write",
    "update all": "write",
}


def query(data: attestory.DataSet) -> None:
    works = data.table(at="v1.0.0", columns=["year", "score"])
    duckdb.from_arrow(works).aggregate("year, avg(score)").fetchall()


def one_round(tables: list[object], work: Path) -> dict[str, tuple[float, float]]:
    """Each step's seconds, and the megabytes that it adds."""
    (v1, v2, d2), data, results = tables, attestory.init(empty_folder(work) / "own"), {}

    def step(name: str, action: Callable[[], object]) -> None:
        before, start = megabytes(work), time.perf_counter()
        action()
        results[name] = time.perf_counter() - start, megabytes(work) - before

    step("write", lambda: data.commit(v1, "Work"))
    step("publish", lambda: data.publish(work / "site"))
    step("snapshot", lambda: data.commit(v2))
    # The snapshot has stored the very leaves that the upsert would make, so that has a copy.
    fresh = attestory.clone(work / "site", work / "copy", key=data.key)
    step("upsert", lambda: fresh.commit(d2, update=True))
    assert fresh.table().version == data.table().version
    step("read", lambda: attestory.open(work / "own").table(at="v1.0.0").to_arrow())
    step("read verified", lambda: attestory.open(work / "site", key=data.key).table().to_arrow())
    step("query", lambda: query(data))
    step("update all", lambda: data.execute("update Work set citations = citations + 1"))
    return results


def main() -> None:
    workload, scratch = prepare(__doc__)
    command: list[str | Path] = [sys.executable, workload / "peer-lake", scratch, scratch / "peers"]
    lines = subprocess.check_output(command, text=True).splitlines()[1:]
    print(*lines, sep="\n")
    peers = {step: float(seconds) for step, seconds, _ in map(str.split, lines)}
    tables = [pyarrow.csv.read_csv(scratch / f"{name}.csv") for name in ["v1", "v2", "d2"]]
    rounds = [one_round(tables, scratch / "frames") for _ in range(3)]
    peers["write"] = min(results["write"][0] for results in rounds)
    for step, peer in PEERS.items():
        seconds, added = min(results[step] for results in rounds)
        print(
            f"{step:14} {seconds:6.3f} s, {added:6.2f} MB, {seconds / peers[peer]:5.2f} of {peer}"
        )


if __name__ == "__main__":
    main()
