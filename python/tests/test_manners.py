"""Signals, threads, forks, missing packages, the command, and the manual's examples."""

import multiprocessing
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from conftest import many_rows

import attestory

ROOT = Path(__file__).parent.parent.parent
ENDLESS = "with recursive c(n) as (select 1 union all select n + 1 from c) select max(n) from c"


@pytest.fixture
def ctrl_c():
    """Makes SIGINT raise KeyboardInterrupt, even in a background job, which starts ignoring it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_a_query_or_a_commit_and_loses_nothing(trees, ctrl_c):
    rows, before = many_rows(1000), trees.log()
    endless = pa.RecordBatchReader.from_batches(
        rows.schema, iter(lambda: rows.to_batches()[0], None)
    )
    for work in [lambda: trees.sql(ENDLESS), lambda: trees.commit(endless, "t")]:
        # The timer's thread can run only if the work has let go of the interpreter's lock.
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            work()
    assert trees.log() == before


def test_ctrl_c_does_not_wait_for_a_host(ctrl_c):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            attestory.open(f"http://127.0.0.1:{silent.getsockname()[1]}")
        # The request is still waiting for its answer.
        with silent.accept()[0] as request:
            assert request.recv(4096).startswith(b"GET /checkpoint")
            with pytest.raises(BlockingIOError):
                request.recv(1, socket.MSG_DONTWAIT)


def test_long_work_shows_progress(data, monkeypatch, capsys):
    def slowly():
        yield from rows.to_batches()
        threading.Event().wait(1.3)

    rows = many_rows(10)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    data.commit(pa.RecordBatchReader.from_batches(rows.schema, slowly()), "t")
    assert "Converting" in capsys.readouterr().err


def test_threads_share_a_data_set(trees):
    def add(number):
        trees.commit(pa.table({"id": [f"t{number}"], "height": [number]}), update=True)
        return len(trees.table().to_arrow())

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(add, range(8))) == 11


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_objects_work_after_a_fork(trees, address):
    def child():
        trees.commit(pa.table({"id": ["fir"], "height": [len(table.to_arrow())]}), update=True)

    table = attestory.open(address, key=trees.key).table()
    table.to_arrow()
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0 and trees.get("trees", "fir")["height"] == 3


def test_a_missing_package_is_named_and_no_other_is_needed(trees):
    script = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "polars", "pyarrow", "numpy", "dask"]))
import attestory
data = attestory.open(sys.argv[1])
data.commit(data.table(), "copy")
assert "oak" in data.table("copy")._repr_html_()
data.table("copy").to_polars()
"""
    run = subprocess.run(
        [sys.executable, "-c", script, trees.path], capture_output=True, check=False, text=True
    )
    assert run.stderr.endswith("hint: pip install polars\n")


def test_the_command_is_installed(trees):
    def command(*arguments):
        program = Path(sys.executable).with_name("attestory")
        run = subprocess.run(
            [program, "-C", trees.path, *arguments], capture_output=True, check=False, text=True
        )
        return run.returncode, run.stdout

    assert command("key") == (0, trees.key + "\n")
    assert [command("get", "trees", "elm")[0], command("--wrong")[0]] == [1, 2]


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)  # noqa: S102
    [readme] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    exec(readme.replace("https://example.org/airports", "site"), names)  # noqa: S102
    assert names["frame"]["icao"].tolist() == ["EGLL", "KJFK"]
