"""Tables that are too wide for SQLite, and singles whose shortest digits are tied."""

import numpy as np
import pyarrow as pa
import pytest

import attestory


def test_a_diff_and_a_history_of_a_wide_table_take_columns(tmp_path):
    data = attestory.init(tmp_path)
    for last in [1, 2]:
        cells = {f"c{n}": [n] for n in range(1200)}
        data.commit(pa.table({"id": [1], **cells, "last": [last]}), "t")
    with pytest.raises(attestory.InputError, match="SQLite takes 2000"):
        data.diff("t", "HEAD~")
    changes = data.diff("t", "HEAD~", columns="last").to_arrow().to_pylist()
    assert changes == [{"_id": "1", "_change": "changed", "old_last": 1, "new_last": 2}]
    assert data.history("t", 1, columns=["last"]).to_arrow()["last"].to_pylist() == [1, 2]


def test_singles_stay_singles_through_queries_edits_and_text(tmp_path):
    tied = [1.00390625, 2**-12, 2097152.25, 343126.125, 7.038531e-26]
    singles = np.concatenate([tied, np.random.default_rng(1).random(5000) * 1000]).astype("f4")
    table = pa.table({"id": np.arange(len(singles)), "f": singles})
    data = attestory.init(tmp_path / "data")
    data.commit(table, "t")
    assert data.sql("select f from t union all select f from t").to_arrow()["f"].type == "float"

    data.execute("update t set id = -1 - id; update t set id = -1 - id")
    rows = "".join(f"{n},{single}\n" for n, single in enumerate(map(str, singles)))
    (tmp_path / "t.csv").write_text(f"id,f\n{rows}")
    data.commit(tmp_path / "t.csv", "t")
    assert data.table().to_arrow().equals(table)
