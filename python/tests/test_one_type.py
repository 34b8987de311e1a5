"""A value means the same whichever way it comes in, and whichever way it is read."""

import math
import random
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import attestory

pytestmark = pytest.mark.filterwarnings("ignore::attestory.Note")

# The table has several leaves.
ROWS = 2500
DAY, YEAR_1, YEAR_10000 = 86_400, -62_135_596_800, 253_402_300_800
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def between(low, high):
    """Integers of every size, and often those at the ends."""

    def draw(rng):
        near = rng.randint(low, high) >> rng.randrange(max(high, -low).bit_length())
        return rng.choice([low, low + 1, high - 1, high, *[near] * 12])

    return draw


def doubles(rng):
    rare = [math.inf, -math.inf, math.nan, 4.0, 1e300, 2.0**53 + 2, 5e-324]
    return rng.choice(rare) if rng.random() < 0.1 else rng.uniform(-9, 9) * 10 ** rng.randint(-4, 4)


def decimals(digits, scale):
    return lambda rng: Decimal(f"{between(1 - 10**digits, 10**digits - 1)(rng)}e-{scale}")


def moments(unit):
    # Python's own times, which the checks use, end a day short in a zone.
    ends = [(YEAR_1 + DAY) * PER_SECOND[unit], (YEAR_10000 - DAY) * PER_SECOND[unit]]
    return between(max(ends[0], 1 - 2**63), min(ends[1], 2**63 - 1))


def words(rng):
    return rng.choice(["a", "Zoë", "10", "9", "NA", "2020-01-01", 'say "hi", twice', "[1]"])


def lists(item, size=None):
    return lambda rng: [item(rng) for _ in range(size or rng.randrange(3))]


# CSV and SQLite can hold these.
PLAIN = {
    "boolean": (pa.bool_(), lambda rng: rng.random() < 0.5),
    "integer": (pa.int64(), between(1 - 10**15, 10**15 - 1)),
    "double": (pa.float64(), doubles),
    "text": (pa.string(), words),
    "date": (pa.date32(), between(-150_000, 100_000)),
}
ORDERED = PLAIN | {
    **{
        f"int{n}": (pa.type_for_alias(f"int{n}"), between(-(2 ** (n - 1)), 2 ** (n - 1) - 1))
        for n in (8, 16, 32, 64)
    },
    **{f"uint{n}": (pa.type_for_alias(f"uint{n}"), between(0, 2**n - 1)) for n in (8, 16, 32, 64)},
    "single": (pa.float32(), lambda rng: rng.uniform(-9, 9)),
    "short decimal": (pa.decimal128(9, 2), decimals(9, 2)),
    "long decimal": (pa.decimal128(38, 18), decimals(38, 18)),
    "longer decimal": (pa.decimal256(50, 3), decimals(50, 3)),
    "bytes": (pa.binary(), lambda rng: rng.randbytes(rng.randrange(4))),
    "three bytes": (pa.binary(3), lambda rng: rng.randbytes(3)),
    **{f"clock {it}": (pa.time32(it), between(0, DAY * PER_SECOND[it] - 1)) for it in ("s", "ms")},
    **{f"clock {it}": (pa.time64(it), between(0, DAY * PER_SECOND[it] - 1)) for it in ("us", "ns")},
    **{f"naive {it}": (pa.timestamp(it), moments(it)) for it in PER_SECOND},
    **{f"zoned {it}": (pa.timestamp(it, "Asia/Kolkata"), moments(it)) for it in PER_SECOND},
    **{f"duration {it}": (pa.duration(it), between(-(2**40), 2**40)) for it in PER_SECOND},
}
EVERY = ORDERED | {
    "half": (pa.float16(), lambda rng: rng.randrange(-2000, 2000) / 16),
    "uuid": (pa.uuid(), lambda rng: uuid.UUID(int=rng.getrandbits(128)).bytes),
    "json": (pa.json_(), lambda rng: rng.choice(["1", '"1"', "true", '"[1]"', "[1]", '{"a":2.5}'])),
    "category": (pa.dictionary(pa.int32(), pa.string()), words),
    "list": (pa.list_(pa.float64()), lists(doubles)),
    "pair": (pa.list_(pa.int64(), 2), lists(between(-(2**63), 2**63 - 1), 2)),
    "struct": (
        pa.struct([("z", pa.timestamp("s", "UTC")), ("a", pa.decimal128(20, 2))]),
        lambda rng: {"z": moments("s")(rng), "a": decimals(20, 2)(rng)},
    ),
    "map": (
        pa.map_(pa.string(), pa.int8()),
        lambda rng: [(it, 7) for it in "ba"[: rng.randrange(3)]],
    ),
    "tensor": (pa.fixed_shape_tensor(pa.float32(), [2, 3]), lists(lambda rng: rng.random(), 6)),
}


def table_of(columns, seed):
    rng = random.Random(seed)

    def column(kind, draw):
        # Parquet cannot hold a null in place of a list of a fixed size.
        storage = getattr(kind, "storage_type", kind)
        share = 0 if pa.types.is_fixed_size_list(storage) else 0.1
        array = pa.array(
            [None if rng.random() < share else draw(rng) for _ in range(ROWS)], storage
        )
        return array if storage == kind else kind.wrap_array(array)

    return pa.table({"id": range(ROWS)} | {name: column(*it) for name, it in columns.items()})


def comparable(column):
    """Its values, in a form in which NaN equals itself."""
    column = column.combine_chunks()
    column = getattr(column, "storage", column)
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return [repr(it) for it in column.to_pylist()]


def assert_same(found, expected, prefix=""):
    found = found.sort_by(prefix + "id")
    for name in expected.column_names:
        own = found[prefix + name]
        assert own.type == expected[name].type, name
        assert comparable(own) == comparable(expected[name]), name


def version_of(source, folder):
    data = attestory.init(folder)
    data.commit(source, "t", key="id")
    return data.table().version


@pytest.mark.parametrize("seed", range(2))
def test_every_source_gives_the_same_version(tmp_path, seed):
    every, plain = table_of(EVERY, seed), table_of(PLAIN, seed)
    pq.write_table(every, tmp_path / "t.parquet", row_group_size=1000)
    assert version_of(tmp_path / "t.parquet", tmp_path / "a") == version_of(every, tmp_path / "b")

    pyarrow.csv.write_csv(plain, tmp_path / "t.csv")
    assert version_of(tmp_path / "t.csv", tmp_path / "c") == version_of(plain, tmp_path / "d")

    # SQLite has no NaN, and keeps a date as text.
    plain = plain.filter(~pc.is_nan(pc.field("double")) | pc.field("double").is_null())
    rows = plain.set_column(5, "date", plain["date"].cast(pa.string())).to_pylist()
    with closing(sqlite3.connect(tmp_path / "t.sqlite")) as database, database:
        database.execute(
            "create table t(id integer primary key, boolean boolean, integer integer, double real, text text, date date)"
        )
        database.executemany(
            "insert into t values (?, ?, ?, ?, ?, ?)", [list(it.values()) for it in rows]
        )
    assert version_of(tmp_path / "t.sqlite", tmp_path / "e") == version_of(plain, tmp_path / "f")


def test_every_face_gives_the_same_types_and_values(data, tmp_path):
    def command(*arguments):
        subprocess.run([sys.executable, "-m", "attestory", "-C", data.path, *arguments], check=True)

    table, site = table_of(EVERY, 2), tmp_path / "site"
    data.commit(table.slice(0, 1000), "t", key="id")
    first = data.publish(site)
    data.commit(table)
    command("publish", "--downloads")
    for reader in [data, attestory.open(site)]:
        assert_same(reader.table().to_arrow(), table)
        assert_same(reader.sql("select * from t").to_arrow(), table)
        assert_same(reader.history("t").to_arrow(), table)
        assert_same(reader.diff("t", first).to_arrow(), table.slice(1000), "new_")

    command("sql", "select * from t", "-o", tmp_path / "query.parquet")
    pq.write_table(table, tmp_path / "own.parquet")
    for path in [site / "latest/t.parquet", tmp_path / "query.parquet"]:
        assert_same(pq.read_table(path), pq.read_table(tmp_path / "own.parquet"))
        assert data.commit(path, "t").commit is None

    # CSV cannot tell empty bytes from none, nor JSON's text from its other values.
    data.commit(table.drop_columns(["bytes", "json"]))
    command("export", "-o", tmp_path / "t.csv")
    assert data.commit(tmp_path / "t.csv").commit is None
    names = ", ".join(f'"{name}"' for name in data.table().columns[1:])
    data.execute(f"insert into t(id, {names}) select id + {ROWS}, {names} from t")
    copies = data.table().to_arrow().slice(ROWS).set_column(0, "id", table["id"])
    assert_same(copies, table.drop_columns(["bytes", "json"]))


def test_sql_sorts_and_compares_as_pyarrow_does(data):
    table = table_of(ORDERED, 3)
    data.commit(table, "t", key="id")

    def ids(clause):
        return data.sql(f"select id from t {clause}").to_arrow()["id"].to_pylist()

    for name in ORDERED:
        present = table.filter(pc.field(name).is_valid())
        by_value = present.sort_by([(name, "ascending"), ("id", "ascending")])
        assert (
            ids(f'where "{name}" is not null order by "{name}", id') == by_value["id"].to_pylist()
        ), name
        middle = by_value.slice(len(by_value) // 2, 1)
        other = f'(select "{name}" from t where id = {middle["id"][0]})'
        for sign, compare in {"<": pc.less, "=": pc.equal, ">=": pc.greater_equal}.items():
            expected = table.filter(compare(table[name], middle[name][0]))["id"].to_pylist()
            assert ids(f'where "{name}" {sign} {other} order by id') == expected, (name, sign)
        least = data.sql(f'select min("{name}") from t').to_arrow().column(0)
        assert least.type == table[name].type and comparable(least) == comparable(
            by_value[name][:1]
        )
