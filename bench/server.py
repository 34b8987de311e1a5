#!/usr/bin/env python3
"""Measure `attestory serve` on the million rows, beside nginx serving one small file.

    bench/server.py WORKLOAD SCRATCH

It needs nginx and wrk on the path. Neither server logs its requests.
"""

import re
import shutil
import statistics
import subprocess
import time
import urllib.parse
import urllib.request
from pathlib import Path

from hosts import free_port, nginx, running
from measuring import ATTESTORY, measure, prepare

RANDOM_PATHS = """
local paths = {{}}
for line in io.lines("{paths}") do paths[#paths + 1] = line end
request = function() return wrk.format(nil, paths[math.random(#paths)]) end
"""


def rate(url: str, *options: str | Path) -> float:
    report = subprocess.check_output(["wrk", "-t1", "-c32", "-d5s", *options, url], text=True)
    found = re.search(r"Requests/sec:\s*([\d.]+)", report)
    if not found or "Non-2xx" in report:
        raise SystemExit(report)
    return float(found[1])


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main() -> None:
    _, data = prepare(__doc__)
    work, web, port = data / "server", free_port(), free_port()
    shutil.rmtree(work, ignore_errors=True)
    measure(ATTESTORY, "init", work, "--origin", "example.org/works")
    measure(ATTESTORY, "-C", work, "import", data / "v1.csv", "--type", "Work")
    measure(ATTESTORY, "-C", work, "publish", work / "site")

    server, version = f"http://127.0.0.1:{port}", "/api/collections/local/works/versions/latest"
    with (data / "v1.csv").open(encoding="utf-8") as rows:
        ids = [urllib.parse.quote(row.split(",")[0], safe="") for row in rows][1:]
    (work / "paths").write_text("".join(f"{version}/records/Work/{id}\n" for id in ids))
    (work / "random.lua").write_text(RANDOM_PATHS.format(paths=work / "paths"))
    record, static = f"{server}{version}/records/Work/{ids[0]}", f"http://127.0.0.1:{web}"

    serve: list[str | Path] = [ATTESTORY, "-C", work, "serve", "-q", f"--listen=127.0.0.1:{port}"]
    http = f"access_log off; server {{ listen 127.0.0.1:{web}; root {work}; }}"
    with (
        running(serve, f"{server}/health") as process,
        running(nginx(work, http), f"{static}/nginx.conf"),
    ):
        (work / "record.json").write_bytes(urllib.request.urlopen(record).read())
        rounds = [(rate(record), rate(f"{static}/record.json")) for _ in range(3)]
        ours, theirs = (statistics.median(rates) for rates in zip(*rounds, strict=True))
        print(f"one record: {ours:,.0f} a second; nginx: {theirs:,.0f}; ratio {ours / theirs:.2f}")
        print(f"random ids: {rate(server, '-s', work / 'random.lua'):,.0f} a second")

        start, stream = time.perf_counter(), f"{server}{version}/records.ndjson"
        with urllib.request.urlopen(stream) as body:
            lines = sum(part.count(b"\n") for part in iter(lambda: body.read(1 << 20), b""))
        seconds, peak = time.perf_counter() - start, peak_megabytes(process.pid)
        print(f"streaming {lines:,} records: {seconds:.2f} s; the server's peak: {peak:.0f} MB")


if __name__ == "__main__":
    main()
