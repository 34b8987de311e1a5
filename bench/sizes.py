#!/usr/bin/env python3
"""Measure what real tables take on disk, and what a night that redraws two columns adds.

    bench/sizes.py WORKLOAD SCRATCH

The real tables are in the folder `data` beside WORKLOAD.
"""

import gzip
import random
import zipfile
from pathlib import Path

from measuring import ATTESTORY, SMALL_TABLE, empty_folder, measure, megabytes, prepare

ROWS, COLUMNS = 40_000, 30


def real_tables(data: Path, scratch: Path) -> dict[str, tuple[Path, str]]:
    """Each table's file, and its key."""
    with zipfile.ZipFile(data / "nycflights13.zip") as archive:
        flights = Path(archive.extract("flights.csv", scratch))
    return {
        "airports": (data / "airports-20260905.csv.gz", "icao"),
        "cities": (data / "cities15000-3.0.2.ndjson.gz", "geonameid"),
        "flights": (flights, "time_hour,carrier,flight"),
        "works": (scratch / "small.csv", "id"),
    }


def gzipped_megabytes(file: Path) -> float:
    stored = file.read_bytes()
    return len(gzip.compress(gzip.decompress(stored) if file.suffix == ".gz" else stored, 6)) / 1e6


def added_by_two_columns(work: Path) -> list[float]:
    """What the second night adds to the data set and to its site, in MB."""
    rng, table, sizes = random.Random(1), work / "numbers.csv", []
    rows = [[rng.getrandbits(16) for _ in range(COLUMNS)] for _ in range(ROWS)]
    measure(ATTESTORY, "init", work / "own")
    for _ in range(2):
        header = ",".join(["id", *(f"c{column}" for column in range(COLUMNS))])
        lines = (",".join(map(str, [number, *row])) for number, row in enumerate(rows))
        table.write_text("\n".join([header, *lines]), encoding="utf-8")
        measure(ATTESTORY, "-C", work / "own", "import", table)
        measure(ATTESTORY, "-C", work / "own", "publish", work / "site")
        sizes.append([megabytes(work / "own"), megabytes(work / "site")])
        for row in rows:
            row[7], row[21] = rng.getrandbits(16), rng.getrandbits(16)
    return [after - before for before, after in zip(*sizes, strict=True)]


def report_sizes(workload: Path, scratch: Path) -> None:
    print(f"{'kB':10} {'data set':>9} {'site':>9} {'gzipped':>9}")
    for name, (file, key) in real_tables(workload.parent / "data", scratch).items():
        work = empty_folder(scratch / "sizes")
        measure(ATTESTORY, "init", work / "own")
        measure(ATTESTORY, "-C", work / "own", "import", file, "--type", name, "--key", key)
        own = megabytes(work / "own")
        measure(ATTESTORY, "-C", work / "own", "publish", work / "site")
        sizes = [own, megabytes(work / "site"), gzipped_megabytes(file)]
        print(f"{name:10}", *(f"{1000 * size:9.0f}" for size in sizes))
    own, site = added_by_two_columns(empty_folder(scratch / "sizes"))
    print(f"two redrawn columns add {1000 * own:.0f} kB, and {1000 * site:.0f} kB to the site")


if __name__ == "__main__":
    report_sizes(*prepare(__doc__, SMALL_TABLE))
