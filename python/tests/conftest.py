import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pytest

import attestory


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    """What a reader remembers of sites stays within the test."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def data(tmp_path):
    return attestory.init(tmp_path / "data")


@pytest.fixture
def trees(data, tmp_path):
    """Two releases of a small table, on a site in the folder `site`."""
    first = pa.table({"id": ["ash", "elm", "oak"], "height": [30, 35, 40]})
    data.commit(first, "trees", date="2025-03-01")
    data.publish(tmp_path / "site")
    data.commit(pa.table({"id": ["ash", "oak", "yew"], "height": [30, 41, 15]}), date="2026-03-01")
    data.publish()
    return data


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def address(tmp_path):
    """Where a web host serves the folder `site`."""
    handler = functools.partial(Quiet, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{host.server_port}"
        host.shutdown()


def many_rows(count):
    return pa.table(
        {
            "id": [f"{number:07}" for number in range(count)],
            "n": range(count),
            "text": [f"{number * 0x9E3779B97F4A7C15 % 2**64:x}" for number in range(count)],
        }
    )
