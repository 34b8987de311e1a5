#!/usr/bin/env python3
"""Time every feature, through every interface, on tables that no other benchmark has.

    [SHAPES=essays,sparse] bench/gaps.py SCRATCH

It needs a release build of the command and of the package, and `pip install deltalake pyarrow numpy`.
A step that writes is shown over Delta Lake's time to write the same table, and one that reads over
its time to read it. The steps of a command include starting it. Each is run once, so look for the
largest ratios, and profile those. The last table has calls on a short and on a long history.
"""

import decimal
import os
import statistics
import sys
import time
import urllib.request
import uuid
import warnings
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import deltalake
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hosts import free_port, running
from measuring import ATTESTORY, empty_folder, measure

import attestory

RELEASES = [5, 5000]
RANDOM = np.random.default_rng(7)
WORDS = np.array(["".join(RANDOM.choice(list("abcdefghijklmnop"), 6)) for _ in range(5000)])
Step = tuple[str, Callable[[], object]]


def prose(rows: int, words: int) -> list[str]:
    return [" ".join(row) for row in RANDOM.choice(WORDS, (rows, words)).tolist()]


def essays(rows: int) -> dict[str, object]:
    return {"id": np.arange(rows), "title": prose(rows, 5), "body": prose(rows, 900)}


def sparse(rows: int) -> dict[str, object]:
    def column() -> object:
        return pa.array(RANDOM.integers(0, 1000, rows), mask=RANDOM.random(rows) < 0.95)

    return {"id": np.arange(rows)} | {f"answer {n}": column() for n in range(200)}


def nested(rows: int) -> dict[str, object]:
    place = pa.StructArray.from_arrays([RANDOM.random(rows), prose(rows, 1)], ["height", "town"])
    return {"id": np.arange(rows), "place": place, "tags": [it.split() for it in prose(rows, 3)]}


def ledger(rows: int) -> dict[str, object]:
    amounts = [decimal.Decimal(it).scaleb(-2) for it in RANDOM.integers(0, 10**8, rows).tolist()]
    return {
        "id": [str(uuid.UUID(bytes=RANDOM.bytes(16))) for _ in range(rows)],
        "at": pa.array(RANDOM.integers(0, 2 * 10**15, rows), pa.timestamp("us", "UTC")),
        "amount": pa.array(amounts, pa.decimal128(12, 2)),
        "settled": RANDOM.random(rows) < 0.9,
    }


SHAPES = {"essays": (essays, 20_000), "sparse": (sparse, 100_000)}
SHAPES |= {"nested": (nested, 500_000), "ledger": (ledger, 500_000), "small": (ledger, 1000)}


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def command(folder: Path, *arguments: str | Path) -> Callable[[], object]:
    return partial(measure, ATTESTORY, "-C", folder, *arguments)


def edited(table: pa.Table, first: int) -> pa.Table:
    """The table with another number in every hundredth row."""
    numbers = table["n"].to_numpy().copy()
    numbers[first::100] += 1
    return table.drop_columns("n").append_column("n", pa.array(numbers))


def writes(table: pa.Table, work: Path) -> Iterator[Step]:
    own, site, data = (
        work / "own",
        work / "site",
        attestory.init(work / "own", origin="example.org/own"),
    )
    second, third = edited(table, 0), edited(table, 1)
    pq.write_table(table, work / "t.parquet")
    yield "Python: commit", partial(data.commit, table, "t", key="id")
    yield "command: publish", command(own, "publish", site)
    yield "command: clone", partial(measure, ATTESTORY, "clone", site, work / "copy")
    data.branch("other")
    yield "Python: a snapshot with 1% edited", partial(data.commit, second)
    yield "command: publish that", command(own, "publish")
    yield "command: pull that", command(work / "copy", "pull")
    data.switch("other")
    few = third.take(np.arange(1, len(table), 100))
    yield "Python: upsert 1%", partial(data.commit, few, update=True)
    data.switch("main")
    yield "command: merge", command(own, "merge", "other")
    yield "SQL: update every row", partial(data.execute, "update t set n = n + 1")
    yield "command: column rename", command(own, "column", "rename", "t", "n", "m")
    yield "command: fsck", command(own, "fsck")
    yield "command: gc", command(own, "gc")
    attestory.init(work / "files")
    yield (
        "command: import Parquet",
        command(work / "files", "import", work / "t.parquet", "--key=id"),
    )
    for name in ["lines.ndjson", "cells.csv"]:
        command(work / "files", "export", "--type=t", "-o", work / name)()
        yield f"command: import {name}", command(work / "files", "import", work / name, "--key=id")
    last = str(table["id"][-1])
    yield (
        "command: withhold",
        command(work / "copy", "withhold", "t", last, "--reason=Asked", "--yes"),
    )


def reads(table: pa.Table, work: Path) -> Iterator[Step]:
    own, first = work / "own", str(table["id"][0])
    data, site = attestory.open(own), attestory.open(work / "site", key=attestory.open(own).key)
    yield "Python: to_arrow", lambda: data.table(at="v1.0.0").to_arrow()
    yield "Python: one column", lambda: data.table(at="v1.0.0", columns=["n"]).to_arrow()
    yield "Python: diff", lambda: data.diff("t", "v1.0.0", "v1.1.0").to_arrow()
    yield "Python: get", partial(data.get, "t", first)
    yield "SQL: count", lambda: data.sql("select count(*) from t").to_arrow()
    yield "SQL: group", lambda: data.sql("select m, count(*) from t group by m").to_arrow()
    yield "SQL: select *", lambda: data.sql("select * from t").to_arrow()
    yield "site: to_arrow", lambda: site.table().to_arrow()
    yield "site: prove", partial(site.prove, "t", first)
    for name in ["out.csv", "out.parquet"]:
        yield f"command: export {name}", command(own, "export", "-o", work / name)
    yield "command: diff --stat", command(own, "diff", "--stat", "v1.0.0", "v1.1.0")
    yield "command: history", command(own, "history", "t", first)
    address = f"127.0.0.1:{free_port()}"
    serve: list[str | Path] = [ATTESTORY, "-C", work / "own", "serve", "-q", f"--listen={address}"]
    with running(serve, f"http://{address}/health"):
        version = f"http://{address}/api/collections/local/own/versions/latest"
        for path in ["records?type=t&limit=1000", "table/t?format=parquet"]:
            yield f"server: {path}", partial(fetch, f"{version}/{path}")


def fetch(address: str) -> None:
    with urllib.request.urlopen(address) as reply:
        reply.read()


def report_shape(name: str, work: Path) -> None:
    columns, rows = SHAPES[name]
    table = pa.table(columns(rows) | {"n": RANDOM.integers(0, 100, rows)})
    lake = work / "delta"
    write = min(
        timed(lambda: deltalake.write_deltalake(lake, table, mode="overwrite")) for _ in "abc"
    )
    read = min(timed(lambda: deltalake.DeltaTable(lake).to_pyarrow_table()) for _ in "abc")
    print(
        f"{name}: {rows:,} rows, which Delta Lake writes in {write:.3f} s and reads in {read:.3f}"
    )
    for steps, peer in [(writes, write), (reads, read)]:
        for step, action in steps(table, work):
            seconds = timed(action)
            print(f"  {step:36} {seconds:7.3f} s {seconds / peer:7.2f}", flush=True)


def calls_on_history(releases: int, work: Path) -> dict[str, float]:
    own, site, days = work / "own", work / "site", empty_folder(work / "days")
    for night in range(releases):
        rows = "".join(f"{row},{night * (row == night % 300)}\n" for row in range(300))
        (days / f"{date(2010, 1, 1) + timedelta(night)}.csv").write_text(f"id,n\n{rows}x,{night}\n")
    data = attestory.init(own)
    command(own, "import", "--type=t", "--key=id", "--each", days)()
    command(own, "publish", site, "--each")()
    reader = attestory.open(site, key=data.key)
    calls: dict[str, Callable[[], object]] = {
        "Python: get": partial(data.get, "t", "7"),
        "Python: table": lambda: data.table().to_arrow(),
        "Python: table, by date": lambda: data.table(at="2030-01-01").to_arrow(),
        "Python: sql": lambda: data.sql("select sum(n) from t").to_arrow(),
        "site: table": lambda: reader.table().to_arrow(),
        "command: log -n 5": command(own, "log", "-n", "5"),
        "command: status": command(own, "status"),
        "command: sql --from": command(
            own, "sql", "--from", site, "select count(*), sum(n) from t"
        ),
    }
    return {name: statistics.median(timed(it) for _ in range(9)) for name, it in calls.items()}


def main() -> None:
    warnings.simplefilter("ignore")
    work = Path(sys.argv[1]).resolve() / "gaps"
    os.environ["XDG_STATE_HOME"] = str(work / "state")
    wanted = os.environ.get("SHAPES", ",".join([*SHAPES, "history"])).split(",")
    for name in filter(SHAPES.__contains__, wanted):
        report_shape(name, empty_folder(work))
    if "history" in wanted:
        few, many = (calls_on_history(count, empty_folder(work)) for count in RELEASES)
        print("After {:,} releases, and after {:,}".format(*RELEASES))
        for call, seconds in many.items():
            print(f"  {call:36} {few[call]:7.4f} s {seconds:7.4f} s {seconds / few[call]:7.2f}")


if __name__ == "__main__":
    main()
