"""A frame comes back as it went in."""

import datetime as dt
import subprocess
import sys
import tempfile
import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import attestory

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def integers(bits, signed=True):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    return st.integers(low, high) | st.sampled_from([low, high])


def floats(width):
    return st.floats(allow_nan=False, width=width)


def decimals(precision, scale):
    digits = st.integers(1 - 10**precision, 10**precision - 1)
    return digits.map(lambda it: Decimal(f"{it}e-{scale}"))


TIMES = st.integers(-(2**62), 2**62)
PLAIN = st.sampled_from(
    [
        (pa.bool_(), st.booleans()),
        (pa.int8(), integers(8)),
        (pa.uint32(), integers(32, signed=False)),
        (pa.int64(), integers(64)),
        (pa.uint64(), integers(64, signed=False)),
        (pa.float32(), floats(32)),
        (pa.float64(), floats(64)),
        (pa.decimal128(9, 2), decimals(9, 2)),
        (pa.decimal128(38, 10), decimals(38, 10)),
        (pa.string(), st.text() | st.sampled_from(["2020-01-01", "7", "NA"])),
        (pa.binary(), st.binary()),
        (pa.date32(), st.dates()),
        (pa.time64("us"), st.times()),
        (pa.timestamp("ms"), st.integers(-(2**45), 2**47)),
        (pa.timestamp("ns", "America/New_York"), TIMES),
        (pa.duration("us"), st.integers(-(2**50), 2**50)),
    ]
)


def nullable(values):
    return st.none() | values


def as_list(item):
    return pa.list_(item[0]), st.lists(nullable(item[1]), max_size=3)


def as_struct(members):
    kind = pa.struct([(name, it[0]) for name, it in members.items()])
    return kind, st.fixed_dictionaries({name: nullable(it[1]) for name, it in members.items()})


def nested(inner):
    members = st.dictionaries(st.sampled_from(["z", "a", "é"]), inner, min_size=1)
    return inner.map(as_list) | members.map(as_struct)


@st.composite
def tables(draw, types):
    """A table in order of id, with its key among its other columns."""
    count, columns = draw(st.integers(1, 6)), {}
    for name in draw(st.permutations(["id", "b", "a", "Ü x"])):
        if name == "id":
            columns[name] = pa.array(range(count), pa.int32())
            continue
        kind, values = draw(types)
        cells = draw(st.lists(nullable(values), min_size=count, max_size=count))
        columns[name] = pa.array(cells, kind)
    return pa.table(columns)


ANY = st.recursive(PLAIN, nested, max_leaves=3)


def committed(folder, frame):
    data = attestory.init(folder)
    data.commit(frame, "t", key="id")
    assert data.commit(frame).commit is None
    return data.table()


@seeded
@given(tables(ANY))
@example(pa.table({"id": [1], "x": [2.0**53 + 2], "y": [1e300], "z": [2.0]}))
def test_pyarrow(table):
    with tempfile.TemporaryDirectory() as folder:
        assert committed(folder, table).to_arrow().equals(table)


@seeded
@given(tables(ANY))
def test_polars(table):
    with tempfile.TemporaryDirectory() as folder:
        frame = pl.DataFrame(table)
        back = committed(folder, frame).to_polars()
        assert back.schema == frame.schema and back.to_arrow().equals(frame.to_arrow())


@seeded
@given(tables(PLAIN), st.booleans())
def test_pandas(table, is_arrow):
    nullables = {
        pa.bool_(): "boolean",
        pa.int8(): "Int8",
        pa.uint32(): "UInt32",
        pa.int64(): "Int64",
        pa.uint64(): "UInt64",
    }
    dtypes = {kind: pd.api.types.pandas_dtype(name) for kind, name in nullables.items()}
    frame = table.to_pandas(types_mapper=pd.ArrowDtype if is_arrow else dtypes.get)
    with tempfile.TemporaryDirectory() as folder:
        pd.testing.assert_frame_equal(committed(folder, frame).to_pandas(), frame, check_exact=True)


RARE = pa.table(
    {
        "id": [2**60, 2**60 + 1],
        "map": pa.array([[(2, "x"), (1, None)], None], pa.map_(pa.int8(), pa.string())),
        "pair": pa.array([None, [1.5, 2]], pa.list_(pa.float16(), 2)),
        "uuid": pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
        "kind": pa.array(["b", "a"]).dictionary_encode(),
        "none": [None, None],
        "price": [Decimal("19.90"), None],
        "old": pa.array([-(2**32) * 1000, 0], pa.timestamp("ms", "Europe/Amsterdam")),
        "in": [{"raw": b"\x00", "big": [2**62, None]}, None],
    }
)


def test_rarer_types_come_back_from_a_site_and_from_parquet(data, tmp_path):
    data.commit(RARE, "t")
    data.publish(tmp_path / "site")
    assert attestory.open(tmp_path / "site").table().to_arrow().equals(RARE)
    export = ["-m", "attestory", "-C", data.path, "export", "-o", tmp_path / "t.parquet"]
    subprocess.run([sys.executable, *export], check=True)
    assert pq.read_table(tmp_path / "t.parquet").equals(RARE)


def test_categories_keep_their_order(data):
    sizes = pd.Categorical(["small", "large"], ["small", "middling", "large"], ordered=True)
    frame = pd.DataFrame({"id": ["a", "b"], "size": sizes, "kind": pd.Categorical(["z", "y"])})
    with pytest.warns(attestory.Note, match="kept in the schema"):
        data.commit(frame, "t")
    pd.testing.assert_frame_equal(data.table().to_pandas(), frame)
    enum = data.table().to_polars()
    assert enum.schema["size"] == pl.Enum(["small", "middling", "large"])
    data.commit(enum, "u")
    assert data.table("u").to_polars().equals(enum)


def test_a_named_index_is_data_and_the_key_and_a_plain_one_is_not(data):
    frame = pd.DataFrame({"day": [dt.date(2020, 1, 1)] * 2, "n": [1, 2], "tags": [[1, None], []]})
    data.commit(frame.set_index(["day", "n"]), "named")
    pd.testing.assert_frame_equal(data.table("named").to_pandas(), frame.set_index(["day", "n"]))
    assert data.get("named", (dt.date(2020, 1, 1), 2))["tags"] == []
    with pytest.raises(attestory.InputError, match="index with no name"):
        data.commit(frame.set_axis([7, 9]), "plain", key="n")
    data.commit(frame, "plain", key="n")
    assert data.commit(frame.set_axis([7, 9]), "plain").commit is None
    pd.testing.assert_frame_equal(data.table("plain").to_pandas(), frame)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([0, 2**31 - 1], pa.date32()), "row 1.*out of range"),
        (pa.array([None, (1, 1, 1)], pa.month_day_nano_interval()), 'column "x": its type'),
    ],
)
def test_what_cannot_be_kept_is_refused(data, column, message):
    with pytest.raises(attestory.InputError, match=message):
        data.commit(pa.table({"id": ["a", "b"], "x": column}), "t")
    assert data.log() == []


def test_later_values_of_the_same_type_need_no_flag(data):
    data.commit(pa.table({"id": ["a"], "n": [1], "s": ["2020-01-01"]}), "t")
    later = pa.table({"id": ["b"], "n": [2**60], "s": ["soon"]})
    data.commit(later, update=True)
    assert data.table().to_arrow().slice(1).equals(later)


def test_a_column_widens_rather_than_lose_a_value(data):
    data.commit(pa.table({"id": ["a"], "n": pa.array([1], pa.int8()), "d": [Decimal("1.50")]}), "t")
    data.execute("update t set n = 2, d = 2.5")
    assert data.table().to_arrow().schema.types[1:] == [pa.int8(), pa.decimal128(3, 2)]
    data.execute("update t set n = 300, d = 1.125")
    table = data.table().to_arrow()
    assert table.schema.types[1:] == [pa.int64(), pa.decimal128(38, 3)]
    assert table.to_pylist() == [{"id": "a", "n": 300, "d": Decimal("1.125")}]
