import os
import pickle
import pty
import shutil
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest

import attestory

PEOPLE = pa.table({"id": ["a", "b", "c"], "name": ["Ann", "Bo", "Cy"]})


@pytest.fixture
def people(data):
    data.commit(PEOPLE, "people")
    data.set_access("private", "people", ["b"])
    return data


def names(table):
    return table.to_arrow()["name"].to_pylist()


def test_a_frame_with_unmarked_private_rows_must_be_asked_for(people):
    with pytest.raises(attestory.Error, match="private=True"):
        names(people.table("people"))
    with pytest.raises(attestory.Error, match="private=True"):
        names(people.sql("select name from people"))
    assert names(people.table("people", public=True)) == ["Ann", "Cy"]
    assert names(people.table("people", private=True)) == ["Ann", "Bo", "Cy"]
    assert names(people.sql("select name, _private from people")) == ["Ann", "Bo", "Cy"]


def test_a_frame_under_another_type_is_not_public_until_someone_says_so(people, tmp_path):
    frame = people.table("people", private=True).to_arrow()
    with pytest.raises(attestory.Error, match="new_rows="):
        people.commit(frame, "copy")
    people.commit(frame, "copy", new_rows="private")
    people.publish(tmp_path / "site")
    with pytest.raises(attestory.NotFoundError):
        attestory.open(tmp_path / "site", key=people.key).table("copy")


def test_a_category_of_a_private_row_is_not_in_the_public_schema(data, tmp_path):
    grades = pd.Categorical(["mild", "RARE"], categories=["mild", "RARE"], ordered=True)
    cases = pd.DataFrame({"id": ["a", "b"], "grade": grades})
    data.commit(cases, "cases")
    data.set_access("private", "cases", "b")
    data.commit(cases, "cases", public_columns=True)
    data.publish(tmp_path / "site")
    table = attestory.open(tmp_path / "site", key=data.key).table("cases")
    assert list(table.to_pandas()["grade"].cat.categories) == ["mild"]


def test_withhold_erases_from_the_site_and_status_says_what_is_left(people, tmp_path):
    people.publish(tmp_path / "site")
    people.withhold("people", "a", reason="Asked", local=True)
    status = people.status()
    assert (status.branch, status.unreleased) == ("main", 1)
    assert status.unerased == [str(tmp_path / "site")]

    people.withhold("people", "a", reason="Asked")
    assert people.status().unerased == []
    with pytest.warns(attestory.Note, match="withheld"):
        assert names(attestory.open(tmp_path / "site", key=people.key).table("people")) == ["Cy"]


def test_a_pickle_has_no_password(trees, address):
    site = attestory.open(address.replace("//", "//reader:SESAME@"), key=trees.key)
    pickled = pickle.dumps(site)
    assert b"SESAME" not in pickled
    assert pickle.loads(pickled).table("trees").num_rows == 3


def test_a_reader_refuses_another_log_at_an_address_that_it_has_read(trees, address, tmp_path):
    attestory.open(address, key=trees.key)
    shutil.rmtree(tmp_path / "site")
    other = attestory.init(tmp_path / "other")
    other.commit(PEOPLE, "trees")
    other.publish(tmp_path / "site")
    with pytest.raises(attestory.Error, match="trust forget"):
        attestory.open(address)


def test_a_dask_worker_does_not_drop_a_row_that_was_withheld_after_planning(data):
    data.commit(pa.table({"id": ["a", "b"], "n": [1, 2]}), "t")
    planned = data.table().to_dask()
    data.withhold("t", "a", reason="Asked")
    with pytest.raises(attestory.Error, match="withheld"):
        planned["n"].sum().compute(scheduler="sync")


def test_the_history_of_the_sql_prompt_keeps_no_value(people, tmp_path):
    statements = [
        "update people set name = 4711 where name = 'Ann';",
        "select id from people where name = 'Cy';",
        "select count(*) from people;",
    ]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, "\n".join([*statements, "exit\n"]).encode())
    command = [sys.executable, "-m", "attestory", "-C", people.path, "sql"]
    settings = os.environ | {"TERM": "dumb"}
    subprocess.run(command, stdin=terminal, env=settings, capture_output=True, check=True)
    assert people.get("people", "a")["name"] == "4711"
    saved = (tmp_path / "state/attestory/sql-history").read_text()
    assert [statement in saved for statement in statements] == [False, False, True]
