"""The package's command when it is killed, or runs out of room."""

import itertools
import resource
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from conftest import many_rows

import attestory

FORMAT_1 = Path(__file__).parent.parent.parent / "crates/cli/tests/fixtures/format-1.tar.gz"
COMMAND = [sys.executable, "-m", "attestory"]


def with_a_kill(arguments, attempt):
    try:
        subprocess.run([*COMMAND, *arguments], timeout=0.02 * 1.2**attempt, check=True)
    except subprocess.TimeoutExpired:
        return False
    return True


def with_little_room(arguments, attempt):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4**attempt, 4**attempt))

    run = subprocess.run([*COMMAND, *arguments], preexec_fn=limit, capture_output=True, check=False)
    assert run.returncode == 0 or (run.returncode == 2 and b"File too large" in run.stderr)
    return run.returncode == 0


@pytest.mark.parametrize("mishap", [with_a_kill, with_little_room])
def test_long_work_gets_through_when_it_is_run_again(mishap, data, tmp_path):
    def insist(*arguments):
        assert next(n for n in itertools.count() if mishap(list(map(str, arguments)), n)) > 0

    with tarfile.open(FORMAT_1) as archive:
        archive.extractall(tmp_path, filter="data")
    before = attestory.open(tmp_path / "copy").table("rows").to_arrow()
    insist("upgrade", tmp_path / "copy")
    assert attestory.open(tmp_path / "copy").table("rows").to_arrow() == before

    (tmp_path / "old").mkdir()
    for day in [1, 2, 3]:
        many_rows(3000 * day).to_pandas().to_csv(tmp_path / f"old/2020-01-0{day}.csv", index=False)
    insist("-C", data.path, "import", "--each", tmp_path / "old", "--type", "t")
    assert len(data.table(at="2020-01-02").to_arrow()) == 6000

    data.publish(tmp_path / "new-site")
    first_key = data.key
    insist("-C", data.path, "key", "rotate")
    data.commit(many_rows(9001), "t")
    data.publish()
    assert data.key != first_key
    assert len(attestory.open(tmp_path / "new-site", key=first_key).table().to_arrow()) == 9001

    clone = attestory.clone(tmp_path / "new-site", tmp_path / "clone", key=first_key)
    segment = max(
        (tmp_path / "clone/.attestory/segments").iterdir(), key=lambda it: it.stat().st_size
    )
    segment.write_bytes(segment.read_bytes()[:-100] + bytes(100))
    insist("-C", clone.path, "fsck", "--repair")
    assert clone.table().to_arrow() == data.table().to_arrow()
