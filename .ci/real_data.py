#!/usr/bin/env python3
"""Import each release in a folder of real data, and compare with what its SOURCES.md states.

real_data.py ATTESTORY DATA
"""

import csv
import gzip
import io
import itertools
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROW = re.compile(
    r"^\| (\S+\.gz) \| (\d+) \| \d+ \| \w+ \| *(\d*) \| *(\d*) \| *(\d*) \|$", re.MULTILINE
)
FLIGHT_FIGURES = {
    "select count(dep_delay), sum(dep_delay) from flights": [328_521, 4_152_200],
    "select count(*) from flights where carrier not in (select carrier from airlines)": [0],
    # Among other text, NA is text.
    "select count(*) from flights where nullif(tailnum, 'NA') not in (select tailnum from planes)": [
        50_094
    ],
    "select count(*) from flights join weather using (origin, time_hour)": [335_220],
}
FLIGHT_TABLES = {
    "flights": 336_776,
    "weather": 26_115,
    "planes": 3_322,
    "airports": 1_458,
    "airlines": 16,
}
RATES = "select count(*), sum(value is null), max(weekly_rate), sum(weekly_rate > 10) from t"
REVISIONS = """
    select value, _as_of, lead(_as_of) over (order by _as_of) from "target-hospital-admissions@*"
    where location = 'US' and date = '2025-01-04' and value is not old_value
"""
Rows = dict[str, dict[str, object]]
KEYS = {"airports": "icao", "cities15000": "geonameid"}


def rows(text: str, is_csv: bool, key: str) -> Rows:
    lines = io.StringIO(text, newline="")
    parsed = csv.DictReader(lines) if is_csv else map(json.loads, lines)
    return {str(row[key]): row for row in parsed}


def same_value(given: object, exported: object, is_number: bool) -> bool:
    """A number in CSV may be spelled differently, such as 66.0 and 66."""
    return given == exported or (is_number and float(str(given)) == float(str(exported)))


def assert_same_rows(given: Rows, exported: Rows, schema: str) -> None:
    assert given.keys() == exported.keys()
    columns = json.loads(schema)["properties"]
    for id_, row in given.items():
        assert row.keys() == exported[id_].keys(), id_
        for column, value in row.items():
            is_number = columns[column].get("type") in ("number", "integer")
            assert same_value(value, exported[id_][column], is_number), (id_, column)


def check(attestory: Path, source: Path, stated: list[str], work: Path) -> None:
    name = source.name.split("-")[0]
    key, is_csv = KEYS[name], ".csv" in source.name

    def run(*arguments: str | Path) -> str:
        return output(attestory, "-C", work / name, *arguments)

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
    assert len(given) == int(count)
    assert_same_rows(given, exported, run("schema", name))

    proof = work / "proof.json"
    proof.write_text(run("prove", name, max(given)), encoding="utf-8")
    assert json.loads(run("verify", proof, "--key", run("key").strip(), "--json"))["present"]
    print(f"{source.name}: {count} rows; added, removed, changed: {expected}")


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.decode()


def commit_to_git(files: list[Path], repository: Path) -> None:
    git: list[str | Path] = ["git", "-C", repository, "-c", "user.name=A", "-c", "user.email=a@b"]
    output("git", "init", "--quiet", repository)
    for file in files:
        (repository / "codes.csv").write_bytes(file.read_bytes())
        output(*git, "add", "codes.csv")
        output(*git, "commit", "-m", file.name, "--date", f"{file.stem[-10:]}T12:00:00Z")


def check_archive(attestory: Path, files: list[Path], source: list[str | Path], own: Path) -> None:
    """Each day that was taken must come back from the site with its file's rows."""
    key, site = "ISO3166-1-Alpha-3", f"{own}-site"
    output(attestory, "init", own)
    taking = [attestory, "-C", own, "import", *source, "--type", "t", "--skip-refused", "--json"]
    snapshots = json.loads(output(*taking))["snapshots"]
    output(attestory, "-C", own, "publish", site, "--each")
    trusted = ["--from", site, "--key", output(attestory, "-C", own, "key").strip()]
    for file, snapshot in zip(files, snapshots, strict=True):
        text = file.read_bytes().decode("utf-8-sig")
        ids = [row[key] for row in csv.DictReader(io.StringIO(text, newline=""))]
        has_sound_key = all(ids) and len(set(ids)) == len(ids)
        assert (snapshot["outcome"] == "committed") == has_sound_key, snapshot
        if has_sound_key:
            day = ["--at", file.stem[-10:]]
            exported = output(attestory, "export", *trusted, *day, "--format", "csv")
            schema = output(attestory, "-C", own, "schema", "t", *day)
            assert_same_rows(rows(text, True, key), rows(exported, True, key), schema)
    assert json.loads(output(*taking))["committed"] == 0
    days = sum(it["outcome"] == "committed" for it in snapshots)
    log = [json.loads(it) for it in output(attestory, "log", *trusted, "--json").splitlines()]
    assert days == sum(it["semver"] is not None for it in log) > 0
    print(f"{own.name}: {days} of {len(files)} days")


def check_flights(attestory: Path, source: Path, own: Path) -> None:
    keys = ["--key", "flights=time_hour,carrier,flight", "--key", "weather=origin,time_hour"]
    output(attestory, "init", own)
    output(attestory, "-C", own, "import", source, *keys)
    counts = {f"select count(*) from {name}": [count] for name, count in FLIGHT_TABLES.items()}
    for query, figures in (counts | FLIGHT_FIGURES).items():
        _, row = output(attestory, "-C", own, "sql", query, "--format", "csv").splitlines()
        assert [int(cell) for cell in row.split(",")] == figures, query
    print(f"{source.name}: {len(counts)} types, with the stated figures")


def influenza_rows(text: str) -> Rows:
    def value(column: str, cell: str) -> object:
        return float(cell) if column in ("value", "weekly_rate") else cell

    return {
        row["date"] + row["location"]: {
            column: value(column, cell)
            for column, cell in row.items()
            if column != "X" and cell not in ("", "NA")
        }
        for row in csv.DictReader(io.StringIO(text, newline=""))
    }


def check_influenza(attestory: Path, files: list[Path], own: Path, is_together: bool) -> None:
    """On each date, each series must come back from the site with the rows of its last file."""
    site = f"{own}-site"
    series = {name: list(it) for name, it in itertools.groupby(files, lambda it: it.stem[:-11])}
    output(attestory, "init", own)
    for number, source in enumerate([[files[0].parent]] if is_together else series.values()):
        flags = ["--key", "date,location", *([] if number else ["--ignore", "X"])]
        output(attestory, "-C", own, "import", "--each", *source, *flags)
    output(attestory, "-C", own, "publish", site, "--each")
    trusted = ["--from", site, "--key", output(attestory, "-C", own, "key").strip()]
    days = sorted({file.stem[-10:] for file in files})
    for (name, own_files), day in itertools.product(series.items(), days):
        export: list[str | Path] = [attestory, "export", *trusted, "--type", name, "--at", day]
        read = subprocess.run([*export, "--format", "csv"], check=False, capture_output=True)
        file = next((it for it in own_files if it.stem[-10:] <= day), None)
        assert read.returncode == (1 if file is None else 0), read.stderr
        given = influenza_rows(file.read_text(encoding="utf-8")) if file else {}
        assert influenza_rows(read.stdout.decode()) == given, (name, day)

    changes: list[tuple[object, str]] = []
    for file in reversed(series["target-hospital-admissions"]):
        row = influenza_rows(file.read_text(encoding="utf-8")).get("2025-01-04US")
        if row and (not changes or changes[-1][0] != row["value"]):
            changes.append((row["value"], file.stem[-10:]))
    ends = [day for _, day in changes[1:]] + [""]
    _, *found = csv.reader(
        output(attestory, "sql", REVISIONS, *trusted, "--format", "csv").split("\n")[:-1]
    )
    assert [((float(value), start[:10]), end[:10]) for value, start, end in found] == list(
        zip(changes, ends, strict=True)
    )
    print(f"{own.name}: {len(series)} series on {len(days)} days, and {len(found)} revisions")


def figures_of(attestory: Path, source: list[str | Path], own: Path, query: str) -> str:
    """The one row that a query gives of a source, which is imported with only its key."""
    output(attestory, "init", own)
    output(attestory, "-C", own, "import", *source, "--type", "t")
    _, row = output(attestory, "-C", own, "sql", query, "--format", "csv").splitlines()
    print(f"{own.name}: {row}")
    return row


def main(attestory: Path, data: Path) -> None:
    releases = ROW.findall((data / "SOURCES.md").read_text(encoding="utf-8"))
    assert {name for name, *_ in releases} == {path.name for path in data.glob("*.gz")}
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        for name, *stated in releases:
            check(attestory, data / name, stated, work)
        check_flights(attestory, data / "nycflights13.zip", work / "flights")
        for name in ["country-codes.tar.xz", "flusight.tar.xz"]:
            with tarfile.open(data / name) as archive:
                archive.extractall(work, filter="data")
        newest_first = sorted((work / "flusight").glob("*.csv"), reverse=True)
        last: list[str | Path] = [newest_first[0], "--key", "date,location"]
        rates = figures_of(attestory, last, work / "rates", RATES)
        assert rates == "12190,36,38.9911013503283,491"
        check_influenza(attestory, newest_first, work / "together", is_together=True)
        check_influenza(attestory, newest_first[::6], work / "apart", is_together=False)
        people: list[str | Path] = [data / "legislators-current.yaml.xz", "--key", "id.bioguide"]
        terms = "select count(*), sum(json_array_length(terms)) from t"
        assert figures_of(attestory, people, work / "congress", terms) == "537,2792"
        files = sorted((work / "country-codes").glob("*.csv"))
        check_archive(attestory, files, ["--each", *files], work / "from-files")
        commit_to_git(files, work / "git")
        check_archive(attestory, files, ["--git", work / "git", "codes.csv"], work / "from-git")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
