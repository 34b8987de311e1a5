"""A host that is slow to answer holds up no thread but the one that asked it."""

import random
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pytest

import attestory

# The host runs in this process and the scan in another, so that a frozen one can be seen to be so.
SCRIPT = """
import gc, os, sys, attestory, pyarrow
table = attestory.open(sys.argv[1], key=sys.argv[2]).table()
{}
gc.collect()
print("free", flush=True)
os._exit(0)
"""
FAILED_SCAN = """
try:
    table.scan_polars().collect()
    sys.exit("the scan did not fail")
except Exception:
    pass
"""
DROPPED_STREAM = "pyarrow.RecordBatchReader.from_stream(table).read_next_batch()"


class Host(BaseHTTPRequestHandler):
    def do_GET(self):
        whole = (self.server.site / self.path.lstrip("/")).read_bytes()
        first, last = map(int, re.findall(r"\d+", self.headers["Range"] or f"0-{len(whole)}"))
        body = whole[first : last + 1]
        self.send_response(206 if self.headers["Range"] else 200)
        self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(whole)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(self.server.give_leaf(first, body) if len(body) > 200_000 else body)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("work", [FAILED_SCAN, DROPPED_STREAM], ids=["failed", "dropped"])
def test_a_scan_that_ends_early_does_not_wait_for_the_leaves_that_it_read_ahead(
    data, tmp_path, work
):
    rng, ids = random.Random(1), [f"{number:05}" for number in range(5000)]
    data.commit(pa.table({"id": ids, "text": [rng.randbytes(1900).hex() for _ in ids]}), "t")
    data.publish(tmp_path / "site")
    of_first_leaf, is_waiting, is_over = set(), threading.Event(), threading.Event()

    def note_the_first_leaf(start, body):
        of_first_leaf.add(start)
        return body

    def hold_up_the_others(start, body):
        if start not in of_first_leaf:
            is_waiting.set()
            is_over.wait()
            return b""
        is_waiting.wait(5)
        return body[:1000] if work is FAILED_SCAN else body

    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as host:
        host.site, host.give_leaf = tmp_path / "site", note_the_first_leaf
        host.handle_error = lambda *_: None
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{host.server_port}"
        attestory.open(address, key=data.key).get("t", ids[0])
        host.give_leaf = hold_up_the_others
        try:
            command = [sys.executable, "-c", SCRIPT.format(work), address, data.key]
            # A frozen process would go on after 30 seconds, when its request times out.
            output = subprocess.check_output(command, text=True, timeout=20)
        finally:
            is_over.set()
            host.shutdown()
    assert output == "free\n" and is_waiting.is_set()
