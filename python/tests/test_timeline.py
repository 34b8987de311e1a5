import pickle

import pyarrow as pa
import pytest

import attestory


def one_row(n):
    return pa.table({"id": ["a"], "n": [n]})


def test_a_date_is_looked_up_for_each_type(data, tmp_path):
    for type, day in [("wards", 1), ("wards", 15), ("visits", 8), ("visits", 20)]:
        data.commit(one_row(day), type, date=f"2020-01-{day:02}")
        data.publish(tmp_path / "site")
    for reader in [data, attestory.open(tmp_path / "site", key=data.key)]:
        wards = pickle.loads(pickle.dumps(reader.table("wards", at="2020-01-09")))
        assert wards.to_arrow() == one_row(1) and wards.as_of.startswith("2020-01-01")
        assert reader.get("visits", "a", at="2020-01-09")["n"] == 8
        both = reader.sql("select w.n as w, v.n as v from wards w, visits v", at="2020-01-09")
        assert both.to_arrow().to_pylist() == [{"w": 1, "v": 8}]
        visits, wards = both.citation.splitlines()
        assert "v2.0.0" in visits and "v1.0.0" in wards
        with pytest.raises(attestory.NotFoundError, match="2020-01-08"):
            reader.table("visits", at="2020-01-07")


def test_a_history_says_how_long_each_value_stood(trees):
    rows = trees.history("trees", "oak", old=True).to_arrow().to_pylist()
    assert [(row["old_height"], row["height"]) for row in rows] == [(None, 40), (40, 41)]
    assert [row["_until"] for row in rows] == [rows[1]["_as_of"], None]


def test_a_retracted_release_is_passed_over_and_shows_its_notice(trees, tmp_path):
    assert trees.retract("v1.1.0", "Measured in feet") == "v1.1.0"
    site = attestory.open(tmp_path / "site", key=trees.key)
    latest = site.table("trees")
    assert (latest.semver, latest.retracted) == ("v1.0.0", None)
    assert "2025-03-01" in latest.citation and trees.key in latest.citation
    assert site.table("trees", at="2026-06-01").semver == "v1.0.0"
    with pytest.warns(attestory.Note, match="Measured in feet"):
        wrong = site.table("trees", at="v1.1.0")
    assert wrong.retracted == "Measured in feet" and "Measured in feet" in wrong.citation
    assert {it["semver"]: it["retracted"] for it in site.log()}["v1.1.0"] == "Measured in feet"


def test_a_correction_is_never_lost_unasked(data):
    def source(n):
        return pa.table({"id": ["a"], "name": ["Alby Gren"], "n": [n]})

    data.commit(source(1), "t")
    data.execute("update t set name = 'Alby Green'")
    with pytest.raises(attestory.Error, match="via"):
        data.commit(source(2))
    data.commit(source(2), via="upstream")
    assert data.commit(source(3)).changed == 1
    assert data.get("t", "a") == {"id": "a", "name": "Alby Green", "n": 3}


def test_a_wide_frame_gives_a_row_for_each_cell(data):
    wide = pa.table({"town": ["Ayr", "Wick"], "2020": [1, 3], "2021": [2, None]})
    data.commit(
        wide.to_pandas(integer_object_nulls=True).set_index("town"),
        "t",
        unpivot=("year", "n"),
        keep="town",
    )
    rows = data.table("t").to_arrow().to_pylist()
    cells = [("Ayr", "2020", 1), ("Ayr", "2021", 2), ("Wick", "2020", 3), ("Wick", "2021", None)]
    assert [tuple(row.values()) for row in rows] == cells
    rounded = pa.table({"town": ["Ayr"], "2020": [2**53 + 1], "2021": [0.5]})
    with pytest.raises(attestory.Error, match="too large"):
        data.commit(rounded, "u", unpivot=("year", "n"), keep="town")
