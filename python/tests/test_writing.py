import functools
import math
from datetime import date
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import attestory


def heights(**rows):
    return pa.table({"id": list(rows), "height": list(rows.values())})


def test_sources_and_options(data, tmp_path):
    (tmp_path / "t.csv").write_text("id,height,mail\nash,NA,x\n")
    assert data.commit(tmp_path / "t.csv", null="NA", ignore="mail").added == 1
    assert data.commit(duckdb.sql("select 'oak' id, 40 height"), update=True).added == 1
    assert data.commit(heights(ash=1), dry_run=True).removed == 1
    data.commit(data.table(), "copy", message="A copy", new_rows="public")
    assert data.log()[0]["message"] == "A copy" and data.get("copy", "oak")["height"] == 40


def test_a_refusal_names_rows_and_arguments_as_python_has_them(trees):
    with pytest.raises(attestory.InputError) as refusal:
        trees.commit(pa.table({"id": ["a", "b", "a"]}))
    assert 'row 2: the key "a" is also in row 0' in str(refusal.value)
    assert "keyless=True" in refusal.value.hints[0]
    with pytest.raises(attestory.InputError, match=r'retype=\["height"\]'):
        trees.commit(heights(ash="tall"))
    with pytest.raises(attestory.NotFoundError, match="`log\\(\\)`"):
        trees.table(at="v9.0.0")


def test_branches_and_conflicts(trees):
    trees.branch("survey")
    trees.commit(heights(ash=31), update=True)
    trees.switch("survey")
    trees.commit(heights(ash=32, yew=16), update=True)
    trees.switch("main")
    with pytest.raises(attestory.ConflictError, match="from 30 to 32"):
        trees.merge("survey")
    assert [it["id"] for it in trees.conflicts()] == ["ash"]
    assert trees.resolve("ours").changed == 1
    assert trees.table().to_polars()["height"].to_list() == [31, 41, 16]


def test_corrections_stay(data):
    data.commit(heights(ash=3, oak=40), "t", via="source")
    data.execute("update t set height = 30 where id = 'ash'")
    with pytest.warns(attestory.Note, match="from 3 to 4"):
        data.commit(heights(ash=4, oak=41), via="source", keep_corrections=True)
    assert data.table().to_polars()["height"].to_list() == [30, 41]


def test_a_team_shares_commits_and_checks(trees, tmp_path):
    trees.add_check("size", max_removed=10)
    trees.push(tmp_path / "remote")
    other = attestory.clone(tmp_path / "remote", tmp_path / "other", key=trees.key, drafts=True)
    other.commit(heights(ash=30))
    other.push()
    assert trees.pull().removed == 2 and not trees.check()[0].passed
    with pytest.raises(attestory.CheckError, match="skip_checks=True") as refusal:
        trees.publish()
    assert [row["id"] for row in refusal.value.checks[0].rows] == ["oak", "yew"]
    assert trees.publish(skip_checks=True) == "v1.2.0"


DAYS = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-03"])


@pytest.mark.filterwarnings("ignore::attestory.Note")
@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [(DAYS, DAYS.tz_localize("Asia/Tokyo")), (DAYS.date, DAYS), (["01", "02", "03"], [1, 2, 3])],
)
def test_a_key_of_another_type_gives_away_no_private_or_withheld_row(data, old, new, update):
    frame = pd.DataFrame({"k": old, "v": ["open", "PRIVATE", "WITHHELD"]})
    data.commit(frame, "t", key="k")
    data.set_access("private", "t", frame.k[1])
    data.withhold("t", frame.k[2], reason="A request")
    with pytest.raises(attestory.InputError, match="new_rows="):
        data.commit(frame.assign(k=new), update=update, retype="k")
    data.commit(frame.assign(k=new), update=update, retype="k", new_rows="private")
    assert set(data.table(private=True).to_pandas().v) == {"open", "PRIVATE"}
    assert set(data.table(public=True).to_pandas().v) <= {"open"}


def test_ordered_categories_that_only_private_rows_have_stay_out_of_the_schema(data):
    grades = pd.Categorical(["open", "PRIVATE"], ordered=True)
    frame = pd.DataFrame({"id": ["a", "b"], "grade": grades, "hide": [False, True]})
    with pytest.warns(attestory.Note, match="no longer lists them"):
        data.commit(frame, "t", private_column="hide")
    assert list(data.table(private=True).to_pandas().grade) == ["open", "PRIVATE"]
    assert list(data.table(public=True).to_pandas().grade.cat.categories) == ["open"]
    data.withhold("t", "b", reason="A request")
    assert list(data.table().to_pandas().grade.cat.categories) == ["open"]


@pytest.mark.parametrize(
    "key",
    [
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS + pd.Timedelta(1, "ns"),
        [1.0, 2.5, 1e21],
        [b"a", b"\xff", b"c"],
        [Decimal("1.10"), Decimal("2.00"), Decimal("3.25")],
        [1, 2**60, -5],
    ],
)
def test_a_record_is_found_by_the_values_that_its_frame_has(data, key):
    frame = pd.DataFrame({"k": key, "n": [1, 2, 3]})
    data.commit(frame, "one", key="k")
    data.commit(frame, "two", key=["n", "k"], text="n")
    for value, n in zip(frame.k, frame.n, strict=True):
        assert data.get("one", value)["n"] == data.get("one", (value,))["n"] == n
        assert data.get("two", (n, value))["n"] == str(n)


def test_a_table_that_is_committed_as_it_was_read_changes_nothing(data, tmp_path):
    (tmp_path / "t.csv").write_text("k,n,day,flag\na,1,2020-01-01,true\nb,,,\n")
    data.commit(tmp_path / "t.csv")
    table = data.table()
    for frame in [table.to_pandas(), table.to_polars(), table.to_arrow()]:
        assert data.commit(frame).commit is None
    assert data.commit(table.to_pandas().astype({"n": float})).commit is None


def test_a_decimal_widens(data):
    data.commit(pd.DataFrame({"id": ["a"], "price": [Decimal("9.5")]}), "t")
    data.commit(pd.DataFrame({"id": ["b"], "price": [Decimal("100.25")]}), update=True)
    assert data.table().to_pandas().price.tolist() == [Decimal("9.50"), Decimal("100.25")]
    assert data.table().to_dask()[["price"]].sum().compute()["price"] == Decimal("109.75")


def test_sql_has_the_numbers_that_a_frame_had(data):
    data.commit(pa.table({"id": ["a", "b"], "f": [1.0, 2.0], "wide": [5, -(2**60) - 1]}), "t")
    data.execute("update t set f = f / 2")
    assert data.table().to_arrow().to_pydict()["f"] == [0.5, 1]
    assert data.sql("select min(wide) it from t").to_arrow()["it"][0].as_py() == -(2**60) - 1


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"v": [date(2020, 1, 1), DAYS[0].to_pydatetime()]}), "mixes"),
        (pd.DataFrame({"v": [DAYS[0], DAYS[0].tz_localize("UTC")]}, dtype=object), "mixes"),
        (pd.DataFrame({"v": ["a", b"b"]}), "mixes"),
        (pd.DataFrame([[1, None], [None, 2]], columns=["v", "v"]), "two columns"),
        (pd.DataFrame({("a", "b"): [1]}), "cannot be called"),
        (pl.DataFrame({"v": pl.Series([object()], dtype=pl.Object)}), "Python objects"),
        (pl.LazyFrame({"v": [1]}), "collect"),
    ],
)
def test_a_frame_that_would_lose_something_is_refused(data, frame, message):
    with pytest.raises(attestory.InputError, match=message):
        data.commit(frame, "t", keyless=True)


def test_odd_frames_that_lose_nothing(trees):
    assert trees.commit(pl.DataFrame({"id": ["ash"], "height": [None]}), patch=True).changed == 1
    frame = pd.DataFrame({"id": ["a"], "odd": [math.inf], "bin": pd.cut([1], 2)})
    frame = frame.set_index("id", drop=False)
    assert trees.commit(frame, "t", ignore=["odd", "bin"]).added == 1
    assert trees.commit(frame, "t").commit is None


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda data: data.table(at=1), "revision"),
        (lambda data: data.table().to_arrow(-1), "limit"),
        (lambda data: data.commit("t", heights(ash=1)), "comes first"),
        (lambda data: data.commit(heights(ash=1), update="yes"), "update"),
        (lambda data: data.commit(heights(ash=1), null=[-999]), "null"),
        (lambda data: data.set_metadata(made=date(2020, 1, 1)), "made"),
    ],
)
def test_a_wrong_argument_is_named(trees, call, name):
    with pytest.raises(attestory.InputError, match=name):
        call(trees)


def test_a_branch_is_reviewed_and_a_conflict_is_settled_with_new_data(trees, tmp_path):
    trees.push(tmp_path / "remote")
    other = attestory.clone(tmp_path / "remote", tmp_path / "other", key=trees.key, drafts=True)
    other.branch("fix")
    other.switch("fix")
    other.execute("update trees set height = 1 where id = 'ash'")
    other.push()
    trees.execute("update trees set height = 2")
    trees.pull()
    assert trees.branches(remote=True) == ["origin/fix", "origin/main"]
    assert trees.diff("trees", "...origin/fix").to_arrow()["_id"].to_pylist() == ["ash"]
    with pytest.raises(attestory.ConflictError):
        trees.merge("origin/fix")
    merged = trees.resolve({"id": "ash", "height": 3}, "trees", "ash")
    assert trees.get("trees", "ash")["height"] == 3 and trees.log()[0]["commit"] == merged.commit
    assert trees.diff("trees", "HEAD").to_arrow().schema.field("new_height").type == pa.int64()


def test_a_number_that_stands_for_no_value_is_matched_in_a_column_of_doubles(data):
    data.commit(pa.table({"id": ["a", "b"], "n": [-999.0, 1.5]}), "t", null="-999")
    assert data.get("t", "a") == {"id": "a"}


def test_a_whole_type_takes_all_and_an_empty_list_changes_nothing(trees):
    before = trees.log()
    for arguments in [{}, {"ids": "oak", "all": True}]:
        with pytest.raises(attestory.InputError, match="all=True"):
            trees.set_access("private", "trees", **arguments)
    trees.set_access("private", "trees", [])
    assert trees.log() == before
    trees.set_access("private", "trees", all=True)
    with pytest.raises(attestory.NotFoundError):
        trees.table("trees", public=True)


def test_the_address_of_another_machine_never_becomes_a_folder(trees, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clone = functools.partial(attestory.clone, tmp_path / "site")
    for send in [trees.push, trees.publish, attestory.init, clone]:
        with pytest.raises(attestory.Error, match="looks like an address"):
            send("git@host:org/repo.git")
    assert not (tmp_path / "git@host:org").exists()
