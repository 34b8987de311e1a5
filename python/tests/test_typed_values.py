"""Typed values on which data tools often go wrong, each with its right result."""

import datetime as dt
import math
import subprocess
import sys
from decimal import Decimal

import dask.dataframe as dd
import duckdb
import geopandas as gp
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import attestory

pytestmark = pytest.mark.filterwarnings("ignore::attestory.Note")
NOON = dt.datetime(2026, 3, 14, 12, tzinfo=dt.UTC)


def rows(data, query, params=None):
    return [tuple(it.values()) for it in data.sql(query, params).to_arrow().to_pylist()]


def test_a_key_is_one_value_in_any_zone_or_unit(data, tmp_path):
    def at(kind, time=NOON, n=1):
        return pa.table({"at": pa.array([time], kind), "n": [n]})

    pq.write_table(at(pa.timestamp("s", "Europe/Paris")), tmp_path / "t.parquet")
    data.commit(tmp_path / "t.parquet", key="at")
    assert data.commit(at(pa.timestamp("ns", "Asia/Tokyo"), n=2), update=True).changed == 1
    later = NOON + dt.timedelta(milliseconds=500)
    data.commit(at(pa.timestamp("ms", "UTC"), later), update=True)
    assert data.table().to_arrow()["at"].type == pa.timestamp("ms", "Europe/Paris")
    assert data.table().to_arrow()["at"].to_pylist() == [NOON, later]
    assert rows(data, "select n from t where at = ?", [NOON]) == [(2,)]
    assert rows(data, "select n from t where at > '2026-03-14 13:00+01:00'") == [(1,)]
    with pytest.raises(attestory.InputError, match="is not a time"):
        data.sql("select * from t where at > '14/03/2026'")
    with pytest.raises(attestory.InputError, match="cannot be kept"):
        data.commit(at(pa.timestamp("s")), update=True)


def test_a_frame_of_midnights_patches_a_key_of_dates(data, tmp_path):
    (tmp_path / "t.csv").write_text("day,n\n2026-03-14,1\n")
    data.commit(tmp_path / "t.csv")
    frame = pd.DataFrame({"day": pd.to_datetime(["2026-03-14"]), "n": [2.0]})
    assert data.commit(frame, patch=True).changed == 1
    assert rows(data, "select * from t") == [(NOON.date(), 2)]
    assert data.get("t", pd.Timestamp("2026-03-14"))["n"] == 2
    assert len(data.history("t").to_pandas().merge(data.table().to_pandas(), on="day")) == 2


def test_an_edit_never_rounds(data):
    big, long = 1790000000000000001, Decimal("1.000000000000000001")
    data.commit(pa.table({"id": [20, big], "x": pa.array([long, 2], pa.decimal128(38, 18))}), "t")
    data.execute("insert into t select 5, x from t where id = 20")
    data.execute("update t set id = id + 1, x = :x where id = :id", {"id": big, "x": long * 2})
    assert rows(data, "select * from t order by id") == [(5, long), (20, long), (big + 1, long * 2)]
    assert rows(data, f"select id from t where id = {big + 1} or x > 2") == [(big + 1,)]
    for statement in [
        "update t set x = x + 1",
        f"update t set x = {long}",
        "update t set id = id * 1.0",
    ]:
        with pytest.raises(attestory.InputError, match="round"):
            data.execute(statement)
    with pytest.raises(attestory.InputError, match="cast"):
        data.sql("select 1 from t group by id having max(x) > 5")
    with pytest.raises(attestory.InputError, match="more digits"):
        data.commit(duckdb.sql(f"select 1 id, {2**127 - 1}::hugeint x"), "u")


def test_whole_doubles_stay_doubles_in_a_diff(data):
    for x in [4.0, 5.0]:
        data.commit(pa.table({"id": ["a"], "x": [x]}), "t")
    assert rows(data, 'select (new_x - old_x) / old_x from "t@HEAD~..HEAD"') == [(0.25,)]


def test_a_column_never_turns_into_text_by_itself(data):
    data.commit(pa.table({"id": [1], "x": [1]}), "t")
    with pytest.raises(attestory.InputError, match="retype"):
        data.commit(pa.table({"id": [1], "x": ["one"]}))
    data.commit(pa.table({"id": [1], "x": [math.inf]}))
    data.set_column_type("t", "id", "text")
    assert rows(data, "select * from t") == [("1", math.inf)]


@pytest.mark.parametrize("way", ["to_pandas", "to_polars", "to_arrow"])
def test_a_column_of_mixed_types_goes_back_in_with_no_change(data, tmp_path, way):
    (tmp_path / "t.ndjson").write_text('{"id":1,"x":1}\n{"id":2,"x":"one"}\n{"id":3}\n')
    data.commit(tmp_path / "t.ndjson")
    assert data.commit(getattr(data.table(), way)()).commit is None


def test_what_only_pandas_has_comes_back(data):
    frame = pd.DataFrame(
        {
            "id": [9, 10, 11],
            2024: [1.5, math.inf, -math.inf],
            "month": pd.period_range("2020-01", periods=3, freq="M"),
            "band": pd.cut([1, 7, 2], [0, 2.5, 5, 10]),
            "span": pd.interval_range(0, 3),
        }
    )
    data.commit(frame, "t")
    pd.testing.assert_frame_equal(data.table().to_pandas(), frame)
    assert data.table(columns="band").to_pandas()["band"].equals(frame["band"])
    with pytest.raises(attestory.InputError, match="retype"):
        data.commit(frame.assign(month=pd.period_range("2020-01-01", periods=3, freq="D")))
    with pytest.raises(attestory.InputError, match="mixes dates and times"):
        data.commit(pd.DataFrame({"id": [1], "x": [[NOON.date(), NOON.replace(tzinfo=None)]]}), "u")


def test_what_polars_lacks_or_alone_has_is_handled_by_name(data):
    zoned = pa.array([NOON], pa.timestamp("us", "+05:30"))
    data.commit(pa.table({"id": [1], "at": zoned}), "t")
    assert data.table().scan_polars().collect()["at"][0] == NOON
    data.commit(pl.DataFrame({"id": [1], "x": [math.nan]}), "u")
    assert data.table("u").to_polars()["x"].is_nan().all()
    wide = pl.DataFrame({"id": pl.Series([1], dtype=pl.Int128)})
    for source, cause in [
        (pl.Series([1]), "to_frame"),
        (pd.Series([1]), "to_frame"),
        (wide, "Int128"),
    ]:
        with pytest.raises(attestory.InputError, match=cause):
            data.commit(source, "v")


def test_geometries_keep_their_coordinate_system(data, tmp_path):
    frame = gp.GeoDataFrame({"id": [1, 2]}, geometry=gp.points_from_xy([5, 6], [7, 8]), crs=27700)
    frame.to_parquet(tmp_path / "t.parquet")
    data.commit(tmp_path / "t.parquet")
    assert data.commit(frame).commit is None
    export = ["-m", "attestory", "-C", data.path, "export", "-o", tmp_path / "out.parquet"]
    subprocess.run([sys.executable, *export], check=True)
    for back in [data.table().to_pandas(), gp.read_parquet(tmp_path / "out.parquet")]:
        assert back.crs == frame.crs and back.equals(frame)
    with pytest.raises(attestory.InputError, match="retype"):
        data.commit(frame.to_crs(4326), update=True)


def test_dask_counts_only_the_real_categories(data):
    kinds = pd.Categorical([f"k{n // 3000}" for n in range(8000)])
    sizes = pd.Categorical(["b", "a"] * 4000, ["b", "a", "z"], ordered=True)
    data.commit(pd.DataFrame({"id": range(8000), "kind": kinds, "size": sizes}), "t")
    frame = data.table().to_dask(4)
    assert frame["kind"].value_counts().compute().to_dict() == {"k0": 3000, "k1": 3000, "k2": 2000}
    assert frame["size"].value_counts().compute().to_dict() == {"b": 4000, "a": 4000, "z": 0}


def test_a_folder_of_parts_is_one_type(data, tmp_path):
    frame = pd.DataFrame(
        {"id": [1, 2, 3, 4], "land": ["a/b", None, "c", "c"], "year": [2024, 2025] * 2}
    )
    pq.write_to_dataset(
        pa.Table.from_pandas(frame), tmp_path / "hive", partition_cols=["land", "year"]
    )
    dd.from_pandas(frame, npartitions=2).to_parquet(tmp_path / "dask")
    for name in ["hive", "dask"]:
        data.commit(tmp_path / name)
        pd.testing.assert_frame_equal(data.table(name).to_pandas(), frame, check_dtype=False)
    assert data.types() == ["dask", "hive"]


def test_an_index_that_is_only_in_a_files_metadata_is_a_column(data, tmp_path):
    frame = pd.DataFrame({"n": [5, 6, 7]}, index=pd.RangeIndex(2001, 2004, name="year"))
    frame.to_parquet(tmp_path / "t.parquet")
    data.commit(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(data.table().to_pandas(), frame)
    assert data.commit(frame).commit is None


def test_values_that_sqlite_has_as_text_are_never_ordered_as_text(data):
    long, hours = Decimal("1.123456789012345678"), dt.timedelta(hours=2)
    table = {"id": [1, 2], "w": [long, Decimal(10)], "d": [hours, hours / 800], "b": [b"\xff", b""]}
    data.commit(pa.table(table), "t")
    for statement in [
        "delete from t where coalesce(w, 0) > 100",
        "select id from t order by coalesce(w, 0)",
        "select min(w, 100) from t",
        "select max(x) from (select 19.99 x union all select w from t)",
        "select id from t order by coalesce(d, 'P0D')",
        "select max(coalesce(d, 'P0D')) from t",
        "select d * 2 from t",
        "select id from t where b = x'ff'",
    ]:
        with pytest.raises(attestory.InputError, match="cast|COLLATE|hex"):
            data.execute(statement) if statement.startswith("delete") else data.sql(statement)
    assert rows(data, "select id from t order by coalesce(d, 'P0D') collate duration") == [
        (2,),
        (1,),
    ]
    assert rows(data, "select sum(cast(replace(d, 'PT', '') as real)) from t") == [(7209,)]


def test_more_decimals_never_give_a_key_two_ids(data):
    first = Decimal("12345678901234567890.1")
    data.commit(pa.table({"id": [first]}), "t")
    later = pa.table({"id": [first, Decimal("1.25")]})
    with pytest.raises(attestory.InputError, match="another id"):
        data.commit(later, update=True)
    data.commit(later, retype="id")
    assert data.commit(later, update=True).commit is None


def test_nested_values_go_back_in_from_pandas_with_no_change(data):
    singles = pa.array([[0.1, math.nan], None], pa.list_(pa.float32()))
    pairs = pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8()))
    data.commit(pa.table({"id": [1, 2], "x": singles, "m": pairs}), "t")
    frame = data.table().to_pandas()
    assert data.commit(frame).commit is None
    data.commit(frame.assign(x=[[1 / 3], None]))
    assert data.get("t", 1)["x"] == [1 / 3]


def test_a_value_that_would_mean_something_else_is_refused(data):
    data.commit(pa.table({"id": [1], "x": [b"a"]}), "t")
    with pytest.raises(attestory.InputError, match="retype"):
        data.commit(pa.table({"id": [1], "x": ["cafe"]}))
    with pytest.raises(attestory.InputError, match="zone"):
        data.commit(pd.DataFrame({"id": [1], "x": [NOON.timetz()]}), "u")
