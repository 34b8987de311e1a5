#!/usr/bin/env python3
"""Import each release in a folder of real data, and compare with what its SOURCES.md states.

real_data.py ATTESTORY DATA
"""

import csv
import gzip
import io
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROW = re.compile(
    r"^\| (\S+\.gz) \| (\d+) \| \d+ \| \w+ \| *(\d*) \| *(\d*) \| *(\d*) \|$", re.MULTILINE
)
KEYS = {"airports": "icao", "cities15000": "geonameid"}


def rows(text: str, is_csv: bool, key: str) -> dict[str, dict[str, object]]:
    lines = io.StringIO(text, newline="")
    parsed = csv.DictReader(lines) if is_csv else map(json.loads, lines)
    return {str(row[key]): row for row in parsed}


def same_value(given: object, exported: object, is_number: bool) -> bool:
    """A number in CSV may be spelled differently, such as 66.0 and 66."""
    return given == exported or (is_number and float(str(given)) == float(str(exported)))


def check(attestory: Path, source: Path, stated: list[str], work: Path) -> None:
    name = source.name.split("-")[0]
    key, is_csv = KEYS[name], ".csv" in source.name

    def run(*arguments: str | Path) -> str:
        command = [attestory, "-C", work / name, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.decode()

    if not (work / name).exists():
        run("init")
    run("import", source, "--type", name, "--key", key)
    run("publish", work / f"{name}-site")
    run("fsck")

    count, *changes = stated
    expected = [int(number) for number in changes] if changes[0] else [int(count), 0, 0]
    stat = json.loads(run("diff", "--stat", "--json"))
    assert [stat["added"], stat["removed"], stat["changed"]] == expected, stat

    given = rows(gzip.decompress(source.read_bytes()).decode(), is_csv, key)
    exported = rows(run("export", "--format", "csv" if is_csv else "ndjson"), is_csv, key)
    assert len(given) == int(count) and given.keys() == exported.keys()
    columns = json.loads(run("schema", name))["properties"]
    for id_, row in given.items():
        assert row.keys() == exported[id_].keys(), id_
        for column, value in row.items():
            is_number = columns[column]["type"] in ("number", "integer")
            assert same_value(value, exported[id_][column], is_number), (id_, column)

    proof = work / "proof.json"
    proof.write_text(run("prove", name, max(given)), encoding="utf-8")
    assert json.loads(run("verify", proof, "--key", run("key").strip(), "--json"))["present"]
    print(f"{source.name}: {count} rows; added, removed, changed: {expected}")


def main(attestory: Path, data: Path) -> None:
    releases = ROW.findall((data / "SOURCES.md").read_text(encoding="utf-8"))
    assert {name for name, *_ in releases} == {path.name for path in data.glob("*.gz")}
    with tempfile.TemporaryDirectory() as work:
        for name, *stated in releases:
            check(attestory, data / name, stated, Path(work))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
