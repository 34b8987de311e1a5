#!/usr/bin/env python3
"""Print the time and peak memory of commands on a 2 GB file and on 20,000 records of 100 KB.

bench/large.py SCRATCH
"""

import hashlib
import json
import random
import sys
import tempfile
from pathlib import Path

from measuring import ATTESTORY, build, measure


def main(work: Path) -> None:
    def run(label: str, *arguments: str | Path) -> None:
        result = measure(ATTESTORY, "-C", work, *arguments)
        print(f"{label:28} {result.seconds:8.2f} s {result.megabytes:6.0f} MB", flush=True)

    def digest(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    rng, source, copy = random.Random(1), work / "source", work / "copy"
    run("init", "init")
    with source.open("wb") as out:
        out.writelines(rng.randbytes(1_000_000) for _ in range(2000))
    run("file add, 2 GB", "file", "add", source)
    run("file cat", "file", "cat", digest(source), "-o", copy)
    assert digest(copy) == digest(source)

    def line(number: int) -> str:
        record = {"id": f"{number:05}", "type": "T", "data": rng.randbytes(50_000).hex()}
        return json.dumps(record, separators=(",", ":")) + "\n"

    with source.open("w", encoding="utf-8") as text:
        text.writelines(map(line, range(20_000)))
    run("import, 20,000 of 100 KB", "import", source)
    run("export", "export", "-o", copy)
    assert digest(copy) == digest(source)
    source.write_text(line(12_345), encoding="utf-8")
    run("import one row", "import", source, "--update")
    run("publish", "publish", work / "site")
    run("gc", "gc")


if __name__ == "__main__":
    build()
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        main(Path(folder))
