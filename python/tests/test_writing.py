import duckdb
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
    data.commit(data.table(), "copy", message="A copy")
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
