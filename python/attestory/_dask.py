"""A type as a Dask frame."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from . import _native, _pandas
from ._errors import require
from ._version import Scan

if TYPE_CHECKING:
    import dask.dataframe
    import pandas

ROWS_PER_PARTITION = 500_000


def read_partition(view: Callable[[], _native.View], plan: str) -> "pandas.DataFrame":
    return _pandas.to_frame(view().partition(plan), None, is_part=True)


def to_frame(scan: Scan, partitions: int | None) -> "dask.dataframe.DataFrame":
    dd, opened = require("dask.dataframe"), scan.handle.get()
    plans = opened.rows.partitions(partitions or opened.num_rows // ROWS_PER_PARTITION + 1)
    empty = dd.utils.clear_known_categories(_pandas.to_frame(opened.rows, 0, is_part=True))
    read = partial(read_partition, scan.version.view)
    # Dask would turn decimals, dates, bytes and lists into text.
    with require("dask").config.set({"dataframe.convert-string": False}):
        frame = dd.from_map(read, plans, meta=empty, enforce_metadata=False, label="attestory")
    return cast("dask.dataframe.DataFrame", frame)
