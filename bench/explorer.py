#!/usr/bin/env python3
"""Measure what the explorer moves to show the million rows, and the size of a long history's page.

    [NIGHTS=363] bench/explorer.py WORKLOAD SCRATCH

It needs nginx and chromium on the path, and the package playwright. Each visit has a new browser
profile, and nginx counts all that it moves, uncompressed and with the headers.
"""

import csv
import os
import random
import shutil
import time
from datetime import date, timedelta
from pathlib import Path

from hosts import free_port, nginx, running
from measuring import ATTESTORY, empty_folder, measure, megabytes, prepare
from playwright.sync_api import Browser, sync_playwright

NIGHTS = int(os.environ.get("NIGHTS", "363"))
RELEASES = 2000
IS_SETTLED = ".verdict.checked"
HAS_NO_PROGRESS = "!document.querySelector('.progress:not([hidden])')"


def visit(browser: Browser, log: Path, label: str, address: str) -> tuple[int, float]:
    """Gives the count of requests, and the megabytes."""
    page = browser.new_page()
    log.write_text("")
    start = time.perf_counter()
    page.goto(address)
    page.wait_for_selector(IS_SETTLED, timeout=0)
    while not page.evaluate(HAS_NO_PROGRESS):
        time.sleep(0.05)
    seconds = time.perf_counter() - start
    page.close()
    sizes = [sum(map(int, line.split())) for line in log.read_text().splitlines()]
    print(f"  {label:24} {seconds:6.2f} s {len(sizes):4} requests {sum(sizes) / 1e6:6.2f} MB")
    return len(sizes), sum(sizes) / 1e6


def publish_nights(data: Path, owner: list[str | Path], nights: range) -> None:
    """Each night changes one number in a different 1% of the rows."""
    with (data / "v1.csv").open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        header = next(rows)
        ids = [row[0] for row in rows]
    for night in nights:
        edits = [f"{it},{night}\n" for it in random.Random(night).sample(ids, len(ids) // 100)]
        (data / "night.csv").write_text(f"{header[0]},citations\n{''.join(edits)}")
        measure(ATTESTORY, *owner, "import", data / "night.csv", "--type", "Work", "--patch")
        measure(ATTESTORY, *owner, "publish")


def visit_million(browser: Browser, data: Path, work: Path, host: str) -> None:
    owner: list[str | Path] = ["-C", work / "owner"]
    measure(ATTESTORY, *owner, "init")
    for name in ["v1.csv", "v2.csv"]:
        measure(ATTESTORY, *owner, "import", data / name, "--type", "Work")
        measure(ATTESTORY, *owner, "publish", work / "site")
    scripts = sum(path.stat().st_size for path in (work / "site").glob("*.js"))
    print(f"The scripts are {scripts / 1e3:.0f} kB.")
    rows = (data / "d2.csv").read_text(encoding="utf-8").splitlines()
    views = {"first page": "table"}
    views |= {f"jump {n}": f"table&jump={rows[n].split(',')[0]}" for n in [1, 2, 3]}
    scans = {"search of every row": "table&search=quartz", "changes of a release": "changes"}

    print("With 2 releases:")
    for label, view in (views | scans).items():
        visit(browser, work / "log", label, f"{host}/site/#view={view}")
    before, costs = megabytes(work / "site"), dict[str, list[tuple[int, float]]]()
    for night in range(0, NIGHTS, 11):
        publish_nights(data, owner, range(night, min(night + 11, NIGHTS)))
        print(f"With {min(night + 11, NIGHTS) + 2} releases:")
        for label, view in views.items():
            cost = visit(browser, work / "log", label, f"{host}/site/#view={view}")
            costs.setdefault(label.split()[0], []).append(cost)
    for label, visits in costs.items():
        print(
            "At worst, {}: {} requests, and {:.2f} MB".format(
                label, *map(max, zip(*visits, strict=True))
            )
        )
    print(f"A release adds {(megabytes(work / 'site') - before) / NIGHTS:.2f} MB on average.")


def visit_long_history(browser: Browser, work: Path, host: str) -> None:
    days, owner = empty_folder(work / "days"), work / "daily"
    for n in range(RELEASES):
        rows = "".join(f"r{row},{n * row % 97}\n" for row in range(n % 7, 100 + n % 11))
        (days / f"{date(2020, 1, 1) + timedelta(n)}.csv").write_text(f"id,n\n{rows}")
    measure(ATTESTORY, "-C", owner, "init")
    measure(ATTESTORY, "-C", owner, "import", "--type", "t", "--each", *sorted(days.iterdir()))
    measure(ATTESTORY, "-C", owner, "publish", work / "long", "--each", "--downloads")
    page, feed = ((work / "long" / it).stat().st_size / 1e3 for it in ["index.html", "feed.xml"])
    print(f"With {RELEASES} releases, the front page is {page:.0f} kB and the feed {feed:.0f} kB:")
    visit(browser, work / "log", "front page", f"{host}/long/")
    visit(browser, work / "log", "a record's history", f"{host}/long/#view=record&type=t&id=r50")


def main() -> None:
    _, data = prepare(__doc__)
    work, port = empty_folder(data / "explorer"), free_port()
    host = f"http://127.0.0.1:{port}"
    http = f"""
        log_format sizes '$request_length $bytes_sent'; access_log {work}/log sizes;
        types {{ text/html html; text/javascript js; }} default_type application/octet-stream;
        server {{ listen 127.0.0.1:{port}; root {work}; }}"""
    with running(nginx(work, http), f"{host}/nginx.conf"), sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.getuid() != 0
        )
        visit_million(browser, data, work, host)
        visit_long_history(browser, work, host)


if __name__ == "__main__":
    main()
