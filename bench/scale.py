#!/usr/bin/env python3
"""Time the same steps on a million rows and on many, and compare the time for each row.

    [MILLIONS=50] bench/scale.py WORKLOAD SCRATCH

SCRATCH needs 1 GB for each million. A table is copies of the million rows. Each copy shuffles
the digits of its ids and adds its own number, so that neighbouring rows are unlike each other.
"""

import os
import random
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from measuring import ATTESTORY, SCAN, Measure, empty_folder, measure, prepare

MILLIONS = int(os.environ.get("MILLIONS", "50"))
SMALL_ROUNDS = 3
ID = re.compile(rb"(10\.\d{4}/)([0-9a-f]{10})")
DIGITS = b"0123456789abcdef"
# Bytes that the table lacks. They stand for the digits of an id, and for those of a copy's number.
DIGIT_MARKS, COPY_MARKS = bytes(range(16, 32)), b"\x01\x02"
MARKING = bytes.maketrans(DIGITS, DIGIT_MARKS)


def chunks(table: Path) -> Iterator[bytes]:
    """The rows, a few at a time, since this process's memory counts in that of its commands."""
    with table.open("rb") as file:
        file.readline()
        while lines := file.readlines(1 << 20):
            yield b"".join(lines)


def mark(match: re.Match[bytes]) -> bytes:
    return match[1] + match[2].translate(MARKING) + COPY_MARKS


def spelling(copy: int) -> bytes:
    """The table that turns the marks into this copy's digits."""
    shuffled = bytes(random.Random(copy).sample(DIGITS, len(DIGITS)))
    return bytes.maketrans(DIGIT_MARKS + COPY_MARKS, shuffled + b"%02d" % copy)


def multiply(table: Path, copies: int, target: Path) -> Path:
    marked = target.with_suffix(".marked")
    with table.open("rb") as file, marked.open("wb") as out:
        header = file.readline()
        out.write(header)
        out.writelines(ID.sub(mark, chunk) for chunk in chunks(table))
    with target.open("wb") as out:
        out.write(header)
        for copy in range(copies):
            out.writelines(chunk.translate(spelling(copy)) for chunk in chunks(marked))
    return target


def run(scratch: Path, copies: int) -> dict[str, Measure]:
    work = empty_folder(scratch / "scale")
    own, steps = work / "own", {}
    measure(ATTESTORY, "init", own)

    def step(*arguments: str | Path) -> Measure:
        return measure(ATTESTORY, "-C", own, *arguments)

    for name, source in [("import", "v1.csv"), ("1% snapshot", "v2.csv")]:
        table = multiply(scratch / source, copies, work / "Work.csv")
        steps[name] = step("import", table)
    marked = [mark(next(ID.finditer(chunk))) for chunk in chunks(scratch / "v1.csv")]
    ids = [it.translate(spelling(0)) for it in marked]
    (work / "ids").write_bytes(b"\n".join(ids))
    table.unlink()
    return steps | {
        "diff": step("diff"),
        "scan": measure(SCAN, "drop", own, "HEAD", "Work"),
        "publish": step("publish", work / "site"),
        "clone": measure(ATTESTORY, "clone", work / "site", work / "copy"),
        "gc": step("gc"),
        "fsck": step("fsck"),
        "withhold": step("withhold", "Work", "--ids", work / "ids", "--reason", "Asked", "--yes"),
    }


def main() -> None:
    _, scratch = prepare(__doc__)
    small = [run(scratch, 1) for _ in range(SMALL_ROUNDS)]
    large = run(scratch, MILLIONS)
    empty_folder(scratch / "scale")
    print(f"{'':12} {'1M, s':>8} {'MB':>5} {f'{MILLIONS}M, s':>8} {'MB':>5} {'a row':>7}")
    for step, measured in large.items():
        seconds = statistics.median(steps[step].seconds for steps in small)
        memory = max(steps[step].megabytes for steps in small)
        print(
            f"{step:12} {seconds:8.2f} {memory:5.0f} {measured.seconds:8.1f}",
            f"{measured.megabytes:5.0f} {measured.seconds / MILLIONS / seconds:6.2f}x",
        )


if __name__ == "__main__":
    main()
