#!/usr/bin/env python3
"""Import tables of 2 GB from Parquet, one of 1,000 columns and one of embeddings, and a tenth of each.

    bench/wide.py SCRATCH

It needs `pip install pyarrow numpy`. The ids are in no order, and the snapshot edits 1% of the rows.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from measuring import ATTESTORY, Measure, build, empty_folder, measure

ROWS = {"columns": 250_000, "embeddings": 650_000}
GROUP_ROWS = 5000


def write_table(shape: str, rows: int, edition: int, path: Path) -> None:
    """Another process runs this, since the memory of this one counts in that of its commands."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random, writer = np.random.default_rng(1), None
    for ids in random.permutation(rows).reshape(-1, GROUP_ROWS):
        if shape == "columns":
            cells = {f"x{n}": random.normal(size=GROUP_ROWS) for n in range(1000)}
        else:
            singles = random.standard_normal(GROUP_ROWS * 768, "f4")
            cells = {"v": pa.FixedSizeListArray.from_arrays(singles, 768)}
        group = pa.table({"id": ids, "edition": edition * (ids % 100 == 0)} | cells)
        writer = writer or pq.ParquetWriter(path, group.schema, use_dictionary=False)
        writer.write_table(group)
    assert writer
    writer.close()


def run(shape: str, rows: int, work: Path) -> dict[str, Measure]:
    steps, source = {}, empty_folder(work) / "t.parquet"
    measure(ATTESTORY, "init", work)
    for edition, step in enumerate(["import", "1% snapshot"]):
        with ProcessPoolExecutor(1, get_context("spawn")) as other:
            other.submit(write_table, shape, rows, edition, source).result()
        steps[step] = measure(ATTESTORY, "-C", work, "import", source)
    empty_folder(work)
    return steps


def main() -> None:
    build()
    work = Path(sys.argv[1]).resolve() / "wide"
    print(f"{'':24} {'a tenth, s':>10} {'all, s':>7} {'MB':>5} {'a row':>7}")
    for shape, rows in ROWS.items():
        small, large = run(shape, rows // 10, work), run(shape, rows, work)
        for step, it in large.items():
            print(
                f"{shape:11} {step:12} {small[step].seconds:10.2f} {it.seconds:7.1f}",
                f"{it.megabytes:5.0f} {it.seconds / 10 / small[step].seconds:6.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
