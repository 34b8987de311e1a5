"""Workers in processes of their own read a site in a bucket."""

import os
import random
import shutil
import socket
import socketserver
import subprocess
import threading
import time
import urllib.request

import pytest
from conftest import many_rows
from distributed import Client, LocalCluster

import attestory


@pytest.fixture
def minio(tmp_path):
    """The port of a MinIO that has a bucket called `bucket`."""
    if not shutil.which("minio"):
        pytest.skip("it needs MinIO")
    (tmp_path / "minio/bucket").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    settings |= {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": "only-for-tests"}
    command = ["minio", "server", "--address", f"127.0.0.1:{port}", "--certs-dir", "certs", "minio"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | settings) as server:
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for _ in range(300):
                try:
                    opener.open(f"http://127.0.0.1:{port}/minio/health/cluster").close()
                    break
                except OSError:
                    time.sleep(0.1)
            yield port
        finally:
            server.kill()


@pytest.fixture
def fetched(minio, monkeypatch):
    """The sizes of all that the bucket sends, through a proxy that the environment names."""
    sizes = []

    def pipe(source, target, counted):
        try:
            while part := source.recv(1 << 16):
                counted.append(len(part))
                target.sendall(part)
            target.shutdown(socket.SHUT_WR)
        except OSError:
            pass

    class Proxy(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", minio)) as bucket:
                threading.Thread(target=pipe, args=[self.request, bucket, []], daemon=True).start()
                pipe(bucket, self.request, sizes)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "only-for-tests")
        yield sizes
        proxy.shutdown()


def test_each_worker_reads_only_its_own_range_of_the_pinned_version(data, tmp_path, fetched):
    noise = random.Random(1)
    notes = [noise.randbytes(100).hex() for _ in range(200_000)]
    data.commit(rows := many_rows(len(notes)).append_column("note", [notes]), "t")
    data.publish("s3://bucket/site")
    data.publish(tmp_path / "copy")
    table_bytes = sum(it.stat().st_size for it in (tmp_path / "copy/segments").iterdir())
    table = attestory.open("s3://bucket/site", key=data.key).table()
    frame, alone = table.to_dask(partitions=4), table.to_pandas()
    data.execute("update t set n = -1 where id = '0000001'")
    data.publish()

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        fetched.clear()
        sums = frame.assign(length=frame["text"].str.len())[["n", "length"]].sum().compute()
    assert frame.npartitions == 4 and len(alone) == len(rows)
    assert sums.tolist() == [alone["n"].sum(), alone["text"].str.len().sum()]
    print(f"the workers fetched {sum(fetched) / table_bytes:.2f} of the table's bytes")
    assert 0.9 * table_bytes < sum(fetched) <= 1.2 * table_bytes
