"""A type as a Dask frame."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from . import _native, _pandas
from ._errors import require
from ._version import Scan

if TYPE_CHECKING:
    import dask.dataframe
    import pandas

ROWS_PER_PARTITION = 500_000


def read_partition(
    view: Callable[[], _native.View], dtypes: dict[str, Any], plan: str
) -> "pandas.DataFrame":
    frame = _pandas.to_frame(view().partition(plan), None, is_part=True)
    for name, dtype in dtypes.items():
        frame[name] = frame[name].cat.set_categories(dtype.categories)
    return frame


def category_dtypes(scan: Scan, empty: "pandas.DataFrame") -> dict[str, Any]:
    """Dask counts a placeholder among categories that it does not know, so these are read first."""
    pd, names = require("pandas"), [str(name) for name in empty.select_dtypes("category")]
    dtypes: dict[str, Any] = {}
    parts = scan.narrowed(names, (None, None)).parts()
    # One part has all of an ordered column's categories.
    while any(name not in dtypes or not dtypes[name].ordered for name in names):
        if (part := parts.take()) is None:
            break
        frame = _pandas.to_frame(part, None)
        for name in names:
            own = frame[name].cat
            known = dtypes[name].categories if name in dtypes else own.categories
            dtypes[name] = pd.CategoricalDtype(
                known if own.ordered else known.union(own.categories), own.ordered
            )
    return dtypes


def to_frame(scan: Scan, partitions: int | None) -> "dask.dataframe.DataFrame":
    dd, opened = require("dask.dataframe"), scan.handle.get()
    plans = opened.rows.partitions(partitions or opened.num_rows // ROWS_PER_PARTITION + 1)
    empty = _pandas.to_frame(opened.rows, 0, is_part=True)
    dtypes = category_dtypes(scan, empty)
    empty, read = empty.astype(dtypes), partial(read_partition, scan.version.view, dtypes)
    # Dask would turn decimals, dates, bytes and lists into text.
    with require("dask").config.set({"dataframe.convert-string": False}):
        frame = dd.from_map(read, plans, meta=empty, enforce_metadata=False, label="attestory")
    return cast("dask.dataframe.DataFrame", frame)
