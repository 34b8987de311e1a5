"""What the benchmarks share: the command, the generated tables, and how a process is measured."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ATTESTORY = ROOT / "target/release/attestory"
SCAN = ROOT / "target/release/scan-bench"
TABLES = {
    "v1.csv": "1000000 --format csv",
    "v2.csv": "1000000 --format csv --edit 0.01",
    "d2.csv": "1000000 --format csv --edit 0.01 --only-edited",
    "v1.ndjson": "1000000",
    "v2.ndjson": "1000000 --edit 0.01",
}
SMALL_TABLE = {"small.csv": "100000 --format csv"}


@dataclass
class Measure:
    seconds: float
    megabytes: float


def measure(*command: str | Path) -> Measure:
    """The wall time and peak memory of one process, whose output is dropped."""
    os.sync()
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Measure(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def megabytes(folder: Path) -> float:
    """A data set's cache does not count."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "cache")
    return sum(path.stat().st_size for path in files) / 1e6


def empty_folder(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def build() -> None:
    others = ["--exclude", "conformance", "--exclude", "fuzz", "--exclude", "attestory-python"]
    subprocess.run(["cargo", "build", "--release", "--workspace", *others], cwd=ROOT, check=True)


def prepare(description: str, tables: dict[str, str] = TABLES) -> tuple[Path, Path]:
    """Reads the arguments, builds the command and makes the tables. Gives both folders."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("workload", type=Path)
    parser.add_argument("scratch", type=Path)
    arguments = parser.parse_args()
    workload, scratch = arguments.workload.resolve(), arguments.scratch.resolve()
    build()
    scratch.mkdir(parents=True, exist_ok=True)
    for name, options in tables.items():
        if not (scratch / name).exists():
            with (scratch / "partial").open("wb") as out:
                command = [sys.executable, str(workload / "make-works"), *options.split()]
                subprocess.run(command, stdout=out, check=True)
            (scratch / "partial").rename(scratch / name)
    return workload, scratch
