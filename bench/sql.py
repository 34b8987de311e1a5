#!/usr/bin/env python3
"""Time queries against SQLite on tables of its own, and measure their memory on many rows.

    [MILLIONS=10] bench/sql.py WORKLOAD SCRATCH

Our times are of a whole process. SQLite's are within this one, from opening its file.
"""

import csv
import io
import os
import sqlite3
import statistics
import subprocess
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from measuring import ATTESTORY, empty_folder, measure, prepare
from scale import multiply

MILLIONS = int(os.environ.get("MILLIONS", "10"))
ROUNDS = 7
AVERAGE = "select year, round(avg(score), 6) from Work group by year"
JOIN = """select count(*), round(avg(dep_delay), 6), round(avg(temp), 6)
    from flights join weather using (origin, time_hour)"""
SELF_JOIN = "select count(*), sum(b.citations) from Work a join Work b using (url)"
KEYS = ["--key", "flights=time_hour,carrier,flight", "--key", "weather=origin,time_hour"]


def load(database: Path, name: str, text: io.TextIOBase) -> None:
    rows = csv.reader(text)
    header = next(rows)
    with sqlite3.connect(database) as connection:
        connection.execute(f"create table {name}({', '.join(f'{it} numeric' for it in header)})")
        values = ", ".join("nullif(?, 'NA')" for _ in header)
        connection.executemany(f"insert into {name} values ({values})", rows)


def plain(database: Path, query: str) -> list[list[float]]:
    with sqlite3.connect(database) as connection:
        return [list(row) for row in connection.execute(query)]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    pairs = [(seconds(ours), seconds(theirs)) for _ in range(ROUNDS)]
    own, other = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"{name:28} {own:6.3f} s against {other:6.3f} s: {own / other:.2f} times")


def run(place: Path, *arguments: str) -> str:
    return subprocess.check_output([ATTESTORY, "-C", place, *arguments], text=True)


def first_id(table: Path) -> str:
    with table.open(encoding="utf-8", newline="") as file:
        return next(csv.DictReader(file))["id"]


def compare_query(name: str, own: Path, database: Path, query: str) -> None:
    _, *rows = csv.reader(io.StringIO(run(own, "sql", query, "--format", "csv")))
    assert [[float(cell) for cell in row] for row in rows] == plain(database, query)
    compare(name, lambda: run(own, "sql", query), lambda: plain(database, query))


def report_times(workload: Path, table: Path, work: Path) -> None:
    own, database = work / "own", work / "plain.db"
    flights = workload.parent / "data/nycflights13.zip"
    measure(ATTESTORY, "init", own)
    measure(ATTESTORY, "-C", own, "import", table, "--type", "Work")
    measure(ATTESTORY, "-C", own, "import", flights, "--null", "NA", *KEYS)
    with table.open(encoding="utf-8", newline="") as file:
        load(database, "Work", file)
    with zipfile.ZipFile(flights) as archive:
        for member in archive.namelist():
            if Path(member).name in ["flights.csv", "weather.csv"]:
                load(database, Path(member).stem, io.TextIOWrapper(archive.open(member), "utf-8"))
    os.sync()
    compare_query("an average by year", own, database, AVERAGE)
    compare_query("flights joined with weather", own, database, JOIN)
    id_ = first_id(table)
    lookup = f"select * from Work where id = '{id_}'"
    assert id_ in run(own, "sql", lookup)
    compare(
        "a lookup, against get",
        lambda: run(own, "sql", lookup),
        lambda: run(own, "get", "Work", id_),
    )


def report_memory(table: Path, work: Path) -> None:
    own, large = work / "large", multiply(table, MILLIONS, work / "Work.csv")
    measure(ATTESTORY, "init", own)
    measure(ATTESTORY, "-C", own, "import", large)
    queries = {
        "an average by year": AVERAGE,
        "a join with itself": SELF_JOIN,
        "a lookup": f"select * from Work where id = '{first_id(large)}'",
    }
    for name, query in queries.items():
        step = measure(ATTESTORY, "-C", own, "sql", query)
        print(f"{MILLIONS} million rows, {name}: {step.seconds:.2f} s, {step.megabytes:.0f} MB")


def main() -> None:
    workload, scratch = prepare(__doc__)
    work = empty_folder(scratch / "sql")
    report_times(workload, scratch / "v1.csv", work)
    report_memory(scratch / "v1.csv", work)
    empty_folder(work)


if __name__ == "__main__":
    main()
