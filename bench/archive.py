#!/usr/bin/env python3
"""Import 1,000 snapshots from git and one by one, publish them, and measure the site and a pull.

    bench/archive.py WORKLOAD SCRATCH

Each snapshot has 1,000 rows, and edits 5 of them. It also imports a JSON reply of 1 GB.
"""

import csv
import functools
import io
import itertools
import random
import subprocess
import threading
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

from measuring import ATTESTORY, SMALL_TABLE, empty_folder, measure, megabytes, prepare

SNAPSHOTS, ROWS, EDITS = 1000, 1000, 5
FIRST_DAY, DAY = 1_577_880_000, 86_400


class Host(SimpleHTTPRequestHandler):
    """Serves whole files, and notes the size of each."""

    sizes: ClassVar[list[int]] = []

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        path = Path(self.translate_path(self.path))
        self.sizes.append(path.stat().st_size if path.is_file() else 0)


def make_snapshots(table: Path, work: Path) -> list[Path]:
    """Writes each as a file, and as a commit of the repository `git`."""
    with table.open(encoding="utf-8", newline="") as file:
        header, *rows = itertools.islice(csv.reader(file), ROWS + 1)
    rng, column, files, stream = random.Random(1), header.index("citations"), [], work / "stream"
    with stream.open("wb") as commits:
        for number in range(SNAPSHOTS):
            for row in rng.sample(rows, EDITS):
                row[column] = str(int(row[column]) + 1)
            text = io.StringIO()
            csv.writer(text).writerows([header, *rows])
            data = text.getvalue().encode()
            files.append(work / f"{number}.csv")
            files[-1].write_bytes(data)
            stamp = b"committer Scraper <scraper@example.org> %d +0000" % (FIRST_DAY + number * DAY)
            commits.write(b"commit refs/heads/main\n%b\ndata 6\nUpdate\n" % stamp)
            commits.write(b"M 100644 inline Work.csv\ndata %d\n%b\n" % (len(data), data))
    subprocess.run(["git", "init", "--quiet", "-b", "main", work / "git"], check=True)
    with stream.open("rb") as source:
        subprocess.run(
            ["git", "-C", work / "git", "fast-import", "--quiet"], stdin=source, check=True
        )
    return files


def report_pull(site: Path, copy: Path) -> None:
    host = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Host, directory=str(site)))
    threading.Thread(target=host.serve_forever, daemon=True).start()
    measure(ATTESTORY, "clone", f"http://127.0.0.1:{host.server_port}", copy)
    Host.sizes.clear()
    measure(ATTESTORY, "-C", copy, "pull")
    print(f"a pull with nothing new: {len(Host.sizes)} requests, {sum(Host.sizes) / 1e3:.1f} kB")
    host.shutdown()


def report_reply(work: Path) -> None:
    reply, text = work / "reply.json", "x" * 200
    with reply.open("w", encoding="utf-8") as out:
        out.write('{"count":0,"results":[{"id":0}')
        out.writelines(f',{{"id":{number},"text":"{text}"}}' for number in range(1, 4_500_000))
        out.write('],"next":null}')
    measure(ATTESTORY, "init", work / "reply")
    step = measure(ATTESTORY, "-C", work / "reply", "import", reply)
    size = reply.stat().st_size / 1e9
    print(f"a reply of {size:.2f} GB: {step.seconds:.1f} s, {step.megabytes:.0f} MB")


def main() -> None:
    _, scratch = prepare(__doc__, SMALL_TABLE)
    work = empty_folder(scratch / "archive")
    files, apart, whole = (
        make_snapshots(scratch / "small.csv", work),
        work / "apart",
        work / "whole",
    )
    for folder in [apart, whole]:
        measure(ATTESTORY, "init", folder)
    together = measure(ATTESTORY, "-C", whole, "import", "--git", work / "git", "Work.csv")
    start = time.perf_counter()
    for file in files:
        command: list[str | Path] = [ATTESTORY, "-C", apart, "import", file, "--type", "Work"]
        subprocess.run(command, check=True, capture_output=True)
    separate = time.perf_counter() - start
    exports = [subprocess.check_output([ATTESTORY, "-C", it, "export"]) for it in [apart, whole]]
    assert exports[0] == exports[1]
    print(f"from git: {together.seconds:.1f} s, {together.megabytes:.0f} MB")
    print(f"one by one: {separate:.1f} s, so git takes {together.seconds / separate:.2f} of that")
    published = measure(ATTESTORY, "-C", whole, "publish", work / "site", "--each")
    print(
        f"publish --each: {published.seconds:.1f} s, and the site has {megabytes(work / 'site'):.2f} MB"
    )
    report_pull(work / "site", work / "copy")
    report_reply(work)
    empty_folder(work)


if __name__ == "__main__":
    main()
