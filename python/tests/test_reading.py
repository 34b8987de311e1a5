import datetime as dt
import pickle
import random
import subprocess
import sys

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from conftest import many_rows

import attestory
from attestory import _polars


@pytest.mark.parametrize("place", ["data", "site", "site.pack", "web"])
def test_every_call_on_every_place(trees, tmp_path, address, place):
    trees.publish(tmp_path / "site.pack")
    site = attestory.open(address if place == "web" else tmp_path / place, key=trees.key)
    old = site.table("trees", at=dt.date(2025, 12, 31), columns="height")
    assert (old.semver, old.to_polars()["height"].to_list()) == ("v1.0.0", [30, 35, 40])
    assert duckdb.sql("select sum(a.height) from old a join old using (height)").fetchall() == [
        (105,)
    ]
    assert pickle.loads(pickle.dumps(old)).to_pandas(limit=2)["height"].tolist() == [30, 35]
    assert "v1.0.0 [data set]" in old.citation and old.version in old.citation

    changes = site.diff("trees", "v1.0.0", "v1.1.0").to_polars()["_id", "_change", "new_height"]
    assert changes.rows() == [
        ("elm", "removed", None),
        ("oak", "changed", 41),
        ("yew", "added", 15),
    ]
    history = site.history("trees", "oak").to_polars()
    assert history["_semver", "height"].rows() == [("v1.0.0", 40), ("v1.1.0", 41)]
    assert site.sql("select max(height) m from trees").to_arrow().to_pylist() == [{"m": 41}]
    assert (site.get("trees", "yew"), site.get("trees", "elm")) == (
        {"id": "yew", "height": 15},
        None,
    )
    assert [commit["semver"] for commit in site.log()] == ["v1.1.0", "v1.0.0"]
    assert attestory.verify(site.prove("trees", "oak"), key=trees.key).data["height"] == 41


def test_a_key_that_was_not_given_is_noted_and_pinned(trees, tmp_path):
    with pytest.warns(attestory.Note, match="trusts the key") as notes:
        pickled = pickle.dumps(attestory.open(tmp_path / "site"))
    assert notes[0].filename == __file__
    proof, other = trees.prove("trees", "oak"), attestory.init(tmp_path / "other")
    (tmp_path / "site").rename(tmp_path / "gone")
    other.commit(pa.table({"id": ["oak"]}), "trees")
    other.publish(tmp_path / "site")
    for read in [
        pickle.loads(pickled).types,
        lambda: attestory.open(tmp_path / "site", key=trees.key),
        lambda: attestory.verify(proof, key=other.key),
        lambda: attestory.verify(proof.replace("41", "42"), key=trees.key),
    ]:
        with pytest.raises(attestory.VerificationError):
            read()


def test_a_site_with_any_byte_changed_gives_the_right_rows_or_an_error(trees, tmp_path):
    def read():
        site = attestory.open(tmp_path / "site", key=key)
        return [site.table(at=at).to_arrow().to_pylist() for at in ["v1.0.0", "HEAD"]]

    key, rng, errors = trees.key, random.Random(1), 0
    right = read()
    # Only the page, its scripts and the catalogues have a suffix, and this reader takes none of them.
    files = [it for it in (tmp_path / "site").rglob("*") if it.is_file() and not it.suffix]
    for file in files:
        original = file.read_bytes()
        for at, byte in enumerate(original):
            file.write_bytes(
                original[:at] + bytes([byte ^ 1 << rng.randrange(8)]) + original[at + 1 :]
            )
            try:
                assert read() == right, (file, at)
            except attestory.Error as error:
                assert error.kind != "bug"
                errors += 1
        file.write_bytes(original)
    assert errors > 1000


def test_withheld_and_private_rows(trees, tmp_path):
    trees.commit(pa.table({"id": ["fir"], "height": [9]}), update=True, private=True)
    assert trees.withhold("trees", "oak", reason="Asked") == 2
    trees.publish()
    site = attestory.open(tmp_path / "site", key=trees.key)
    with pytest.warns(attestory.Note, match="withheld"):
        table = site.table(at="v1.1.0")
    assert site.table().withheld == 0
    assert (table.withheld, table.to_polars()["id"].to_list()) == (1, ["ash", "yew"])
    assert trees.table(public=True).to_arrow().equals(table.to_arrow())
    assert len(trees.table(private=True).to_arrow()) == 3
    with pytest.raises(attestory.ForbiddenError, match="Asked"):
        trees.get("trees", "oak", at="v1.0.0")


def test_users_text_stays_text_in_a_notebook(data):
    data.commit(pa.table({"id": ["<script>"], "<img>": ["a & b"]}), "<b>")
    page = data.table()._repr_html_()
    assert "&lt;script&gt;" in page and "1 row<" in page
    assert not any(tag in page for tag in ["<script", "<img", "<b>"])


ID, N = pl.col("id"), pl.col("n")


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        (ID == "0000007", ("0000007", "0000007")),
        ((ID > "0001000") & (ID <= "0001005") & (N % 2 == 0), ("0001000", "0001005")),
        (ID.is_between(pl.lit("0000002"), pl.lit("0000004")), ("0000002", "0000004")),
        (ID.is_in(["0000009", "0000003"]), ("0000003", "0000009")),
        ((ID == "0000007") | (N == 9), (None, None)),
        (ID != "0000007", (None, None)),
    ],
)
def test_columns_and_key_filters_reach_the_scan(data, monkeypatch, condition, ids):
    data.commit(rows := many_rows(3000), "t")
    scans, narrowed = [], _polars.Scan.narrowed

    def watched(self, columns, ids):
        scans.append((columns, ids))
        return narrowed(self, columns, ids)

    monkeypatch.setattr(_polars.Scan, "narrowed", watched)
    lazy, plain = data.table().scan_polars(), pl.DataFrame(rows)
    assert lazy.filter(condition).select("n").collect().equals(plain.filter(condition).select("n"))
    assert "text" not in scans[0][0] and {scan[1] for scan in scans} <= {ids}
    assert lazy.head(20).filter(condition).collect().equals(plain.head(20).filter(condition))
    assert lazy.filter(condition).head(2).collect().equals(plain.filter(condition).head(2))
    assert lazy.select(pl.len()).collect().item() == 3000


def test_a_table_that_has_been_read_does_not_keep_a_withheld_record(trees):
    table, query = trees.table(), trees.sql("select id from trees")
    lazy = table.scan_polars()
    assert len(table.to_arrow()) == len(query.to_arrow()) == len(lazy.collect()) == 3
    trees.withhold("trees", "ash", reason="A request")
    with pytest.warns(attestory.Note, match="withheld"):
        assert len(table.to_arrow()) == len(query.to_arrow()) == len(lazy.collect()) == 2
    assert (table.num_rows, table.withheld) == (2, 1)


def test_a_citation_has_the_address_that_the_site_was_given(trees, tmp_path):
    trees.publish(url="https://example.org/trees")
    for place in [trees, attestory.open(tmp_path / "site", key=trees.key)]:
        assert " https://example.org/trees/. " in place.table().citation


def test_no_password_or_token_is_shown(trees, address):
    site = attestory.open(address.replace("//", "//me:SECRET@") + "/?token=SECRET", key=trees.key)
    assert address in site.table().citation and "SECRET" not in site.table().citation + repr(site)


def test_the_first_key_follows_two_rotations_and_a_recovery(trees, tmp_path):
    def command(*words):
        line = [sys.executable, "-m", "attestory", "-C", tmp_path / "data", *words]
        return subprocess.run(line, check=True, capture_output=True, text=True).stdout

    first = trees.key
    (tmp_path / "recovery.key").write_text(command("key", "recovery"))
    for flags in [[], [], ["--recovery", tmp_path / "recovery.key"]]:
        command("key", "rotate", *flags)
    trees.commit(pa.table({"id": ["oak"], "height": [42]}), force=True)
    trees.publish()
    with pytest.warns(attestory.Note, match="has changed the key"):
        site = attestory.open(tmp_path / "site", key=first)
    proof = site.prove("trees", "oak")
    with pytest.warns(attestory.Note, match="has changed the key"):
        assert attestory.verify(proof, key=first).semver == "v1.2.0"
    with pytest.raises(attestory.Error, match="change at entry"):
        attestory.verify(proof.replace("index 3", "index 4"), key=first)
