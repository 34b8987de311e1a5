#!/usr/bin/env python3
"""Measure a team's pushes, pulls and releases of the million rows through `attestory serve --root`.

    bench/team.py WORKLOAD SCRATCH

It needs nginx on the path, which stands in front of the server and counts requests and bytes.
"""

import os
import subprocess
from pathlib import Path

from hosts import counted_step, free_port, nginx, running
from measuring import ATTESTORY, empty_folder, measure, prepare
from server import peak_megabytes


def first_line(*arguments: str | Path) -> str:
    return subprocess.check_output([ATTESTORY, *arguments], text=True).splitlines()[0]


def run_steps(data: Path, work: Path, drafts: str) -> None:
    ann, bo = work / "ann", work / "bo"
    measure(ATTESTORY, "clone", drafts, ann)
    measure(ATTESTORY, "-C", ann, "import", data / "v1.csv", "--type", "Work")
    counted_step(work, "push v1", "-C", ann, "push")
    counted_step(work, "release v1", "-C", ann, "publish")
    counted_step(work, "clone", "clone", drafts, bo)
    measure(ATTESTORY, "-C", ann, "import", data / "v2.csv", "--type", "Work")
    counted_step(work, "push v2", "-C", ann, "push")
    counted_step(work, "release v2", "-C", ann, "publish")
    counted_step(work, "pull v2", "-C", bo, "pull")


def main() -> None:
    _, data = prepare(__doc__)
    work, port, proxy = empty_folder(data / "team"), free_port(), free_port()
    os.environ["ATTESTORY_ROOT"] = str(work / "root")
    os.environ["ATTESTORY_SIGNING_KEY"] = first_line("tlog", "keygen", "example.org")
    measure(ATTESTORY, "collection", "add", "team/works")
    os.environ["ATTESTORY_TOKEN"] = first_line("token", "add", "team/works", "--write")
    http = f"""
        log_format sizes '$request_length $bytes_sent'; access_log {work}/log sizes;
        server {{
            listen 127.0.0.1:{proxy}; client_max_body_size 64m;
            location / {{ proxy_pass http://127.0.0.1:{port}; }}
        }}"""
    flags = ["-q", f"--root={work / 'root'}", f"--listen=127.0.0.1:{port}"]
    with (
        running([ATTESTORY, "serve", *flags], f"http://127.0.0.1:{port}/health") as server,
        running(nginx(work, http), f"http://127.0.0.1:{proxy}/health"),
    ):
        run_steps(data, work, f"http://127.0.0.1:{proxy}/api/collections/team/works/drafts")
        print(f"the server's peak: {peak_megabytes(server.pid):.0f} MB")
    empty_folder(work)


if __name__ == "__main__":
    main()
