#!/usr/bin/env python3
"""Time reading an old version of the million rows to Arrow, against Lance, Delta Lake and Parquet.

    bench/to_arrow.py WORKLOAD SCRATCH

The peers need `pip install deltalake pylance pyarrow duckdb`. Each time is the best of three in
one process, from opening the place to holding the whole table.
"""

import subprocess
import sys
from pathlib import Path

from measuring import ATTESTORY, SCAN, empty_folder, measure, prepare

PEERS = {"Lance": "lance-read-old", "Delta Lake": "delta-read-old", "Parquet": "parquet-read"}


def scan(place: Path, rev: str, *columns: str) -> float:
    rows, seconds = subprocess.check_output([SCAN, "keep", place, rev, "Work", *columns]).split()
    assert int(rows) == 1_000_000
    return float(seconds)


def report_scans(workload: Path, scratch: Path) -> None:
    work = empty_folder(scratch / "arrow")
    own, site = work / "own", work / "site"
    measure(ATTESTORY, "init", own)
    for table in ["v1.csv", "v2.csv"]:
        measure(ATTESTORY, "-C", own, "import", scratch / table, "--type", "Work")
        measure(ATTESTORY, "-C", own, "publish", site)
    command: list[str | Path] = [sys.executable, workload / "peer-lake", scratch, work / "peers"]
    lines = subprocess.check_output(command, text=True).splitlines()[1:]
    peers = {step: float(seconds) for step, seconds, _ in map(str.split, lines)}
    times = {name: peers[step] for name, step in PEERS.items()} | {
        "the old version": scan(own, "v1.0.0"),
        "the new one, through its patches": scan(own, "HEAD"),
        "two columns": scan(own, "v1.0.0", "year", "score"),
        "verified, from the site": scan(site, "v1.0.0"),
    }
    for name, seconds in times.items():
        print(f"to Arrow: {name:33} {seconds:6.3f} s, {seconds / times['Lance']:5.2f} of Lance's")


if __name__ == "__main__":
    report_scans(*prepare(__doc__))
