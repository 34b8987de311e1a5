#!/usr/bin/env python3
"""Measure clones, pulls, reads and publishes of the million rows over loopback HTTP and S3.

    bench/hosts.py WORKLOAD SCRATCH

It needs nginx and minio on the path. nginx serves the site, stands in front of MinIO, and counts
the requests and bytes of both.
"""

import os
import shutil
import socket
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from measuring import ATTESTORY, Measure, measure, prepare

ROUNDS = 5


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def running(command: list[str | Path], ready_url: str) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            try:
                urllib.request.urlopen(ready_url).close()
                break
            except OSError:
                time.sleep(0.1)
        yield process
    finally:
        process.terminate()
        process.wait()


def nginx(work: Path, http: str) -> list[str | Path]:
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = "".join(f"{kind}_temp_path {work};" for kind in kinds)
    settings = f"daemon off; master_process off; pid {work}/pid; events {{}}"
    (work / "nginx.conf").write_text(f"{settings} http {{ sendfile on; {temporary} {http} }}")
    return ["nginx", "-e", "stderr", "-c", work / "nginx.conf"]


def counted_step(work: Path, label: str, *arguments: str | Path) -> Measure:
    """Runs the command. With a label, it prints what nginx has logged meanwhile."""
    (work / "log").write_text("")
    result = measure(ATTESTORY, *arguments)
    time.sleep(0.1)
    sizes = [sum(map(int, line.split())) for line in (work / "log").read_text().splitlines()]
    if label:
        figures = f"{result.seconds:7.3f} s {result.megabytes:4.0f} MB of memory"
        print(f"{label:24} {figures} {len(sizes):4} requests {sum(sizes) / 1e6:6.2f} MB moved")
    return result


def run_steps(data: Path, work: Path, site: str) -> None:
    step = partial(counted_step, work)
    owner: list[str | Path] = ["-C", work / "owner"]
    imports, clones = [], []
    for last in [False] * (ROUNDS - 1) + [True]:
        for folder in ["owner", "site", "reader"]:
            shutil.rmtree(work / folder, ignore_errors=True)
        step("", *owner, "init")
        imports.append(step("", *owner, "import", data / "v1.csv", "--type", "Work").seconds)
        step("", *owner, "publish", work / "site")
        clones.append(step("clone" * last, "clone", site, work / "reader").seconds)
    clone, load = statistics.median(clones), statistics.median(imports)
    print(f"median clone {clone:.2f} s, import {load:.2f} s: {clone / load:.2f} of the import")

    step("publish v1 to S3", *owner, "publish", "s3://bucket/site", "--home")
    step("", *owner, "import", data / "v2.csv", "--type", "Work")
    step("publish v2 to S3", *owner, "publish")
    step("", *owner, "publish", work / "site", "--home")
    step("pull v2", "-C", work / "reader", "pull")
    step("pull, with nothing new", "-C", work / "reader", "pull")
    for row in (data / "d2.csv").read_text(encoding="utf-8").splitlines()[1:4]:
        step("get --from", "get", "Work", row.split(",")[0], "--from", site)


def main() -> None:
    _, data = prepare(__doc__)
    work, (web, proxy, store) = data / "hosts", (free_port() for _ in range(3))
    shutil.rmtree(work, ignore_errors=True)
    (work / "minio/bucket").mkdir(parents=True)
    os.environ.update(
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        MINIO_CALLHOME_ENABLE="off",
        MINIO_ROOT_USER="benchmark",
        MINIO_ROOT_PASSWORD="only-for-benchmarks",
        AWS_ACCESS_KEY_ID="benchmark",
        AWS_SECRET_ACCESS_KEY="only-for-benchmarks",
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{proxy}",
    )
    http = f"""
        log_format sizes '$request_length $bytes_sent'; access_log {work}/log sizes;
        server {{ listen 127.0.0.1:{web}; root {work}; }}
        server {{
            listen 127.0.0.1:{proxy}; client_max_body_size 0;
            location / {{ proxy_pass http://127.0.0.1:{store}; proxy_set_header Host $http_host; }}
        }}"""
    minio: list[str | Path] = ["minio", "server", f"--address=127.0.0.1:{store}", work / "minio"]
    with (
        running(minio, f"http://127.0.0.1:{store}/minio/health/cluster"),
        running(nginx(work, http), f"http://127.0.0.1:{web}/nginx.conf"),
    ):
        run_steps(data, work, f"http://127.0.0.1:{web}/site")


if __name__ == "__main__":
    main()
