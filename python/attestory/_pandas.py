"""pandas frames to and from Arrow. A column's metadata notes what Arrow alone would forget."""

import datetime
import json
import re
from typing import TYPE_CHECKING, Any, cast

from . import _native
from ._errors import InputError, require, warn

if TYPE_CHECKING:
    import pandas

NULLABLE = re.compile(r"U?Int(8|16|32|64)|Float(32|64)|boolean|string")


def to_arrow(frame: "pandas.DataFrame") -> tuple[Any, list[str]]:
    """The frame with its named index as columns, and the names of those."""
    pa = require("pyarrow")
    index = [name for name in frame.index.names if name is not None]
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    if any(it.name is None and it.dtype.kind not in "iu" and len(it) for it in levels):
        warn(["the index has no name, so it is left out; rename_axis() gives it one"])
    labels = {it.name: it for it in levels if it.name is not None}
    columns: list[tuple[object, Any]] = [(name, labels[name]) for name in index]
    # An index can be a copy of a column.
    for name, column in frame.items():
        if name not in labels or not labels[name].equals(require("pandas").Index(column)):
            columns.append((name, column))
    fields, arrays = [], []
    for position, (name, column) in enumerate(columns):
        arrays.append(to_array(name, column))
        noted: dict[str, object] = {"index": position} if position < len(index) else {}
        if dtype := dtype_to_note(column.dtype, arrays[-1].type):
            noted["dtype"] = dtype
        metadata = {"attestory": json.dumps({"pandas": noted})} if noted else None
        fields.append(pa.field(str(name), arrays[-1].type, metadata=metadata))
    return pa.table(arrays, schema=pa.schema(fields)), [str(name) for name in index]


def to_array(name: object, column: Any) -> Any:
    pa = require("pyarrow")
    if isinstance(name, tuple) or "\0" in str(name):
        raise InputError(f"a column cannot be called {name!r}", ["give it a plain name"])
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        hint = "give all its values one plain type, such as text"
        raise InputError(f"the column {name!r} cannot be kept: {error}", [hint]) from error
    if column.dtype != object:
        return array
    # pyarrow silently merges dates with times, zoned times with others, and text with bytes.
    if pa.types.is_temporal(array.type) or pa.types.is_binary(array.type):
        kinds = {kind_of(value) for value in column.dropna()}
        if len(kinds) > 1:
            raise InputError(f"the column {name!r} mixes {' and '.join(sorted(kinds))}")
    # pyarrow infers the least precision, so a larger value next time would change the schema.
    if pa.types.is_decimal128(array.type):
        return array.cast(pa.decimal128(38, array.type.scale))
    return array


def kind_of(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return "times with no zone" if value.tzinfo is None else "zoned times"
    return "text" if isinstance(value, str) else "other values"


def dtype_to_note(dtype: object, arrow_type: object) -> str | None:
    if isinstance(dtype, require("pandas").ArrowDtype):
        return "arrow"
    if str(dtype) == "object" and arrow_type == require("pyarrow").string():
        return "object"
    return str(dtype) if NULLABLE.fullmatch(str(dtype)) else None


def notes(rows: _native.Rows) -> list[dict[str, Any]]:
    """What was noted of each column. It comes from the publisher, and so may be anything."""
    noted = [json.loads(kept or "{}").get("pandas") for _, kept in rows.columns()]
    return [it if isinstance(it, dict) else {} for it in noted]


def to_frame(rows: _native.Rows, limit: int | None, *, is_part: bool = False) -> "pandas.DataFrame":
    """If it `is_part` of a table, its columns have the types that any other part's would."""
    pd, table = require("pandas"), require("pyarrow").table(rows.load(limit))
    columns = zip(table.column_names, table.columns, notes(rows), strict=True)
    series = {name: to_series(it, str(noted.get("dtype")), is_part) for name, it, noted in columns}
    return cast("pandas.DataFrame", pd.DataFrame(series, index=range(len(table)), copy=False))


def to_series(column: Any, dtype: str, is_part: bool) -> Any:
    pd, types, kind = require("pandas"), require("pyarrow").types, column.type
    if dtype == "arrow":
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    # pyarrow would turn the integers of a list or a struct into doubles, if any is null.
    if dtype == "object" or types.is_nested(kind):
        return pd.Series(column.to_pylist(), dtype=object)
    if not NULLABLE.fullmatch(dtype) and (column.null_count or is_part):
        if types.is_integer(kind):
            dtype = str(kind).replace("uint", "UInt").replace("int", "Int")
        elif types.is_boolean(kind):
            dtype = "boolean"
    if NULLABLE.fullmatch(dtype):
        return column.to_pandas(types_mapper=lambda _: pd.api.types.pandas_dtype(dtype))
    series = column.to_pandas()
    if types.is_dictionary(kind) and not kind.ordered:
        return series.cat.reorder_categories(series.cat.categories.sort_values())
    return series


def with_index(frame: "pandas.DataFrame", rows: _native.Rows) -> "pandas.DataFrame":
    positions = zip([it.get("index") for it in notes(rows)], frame.columns, strict=True)
    index = [name for _, name in sorted(it for it in positions if isinstance(it[0], int))]
    return frame.set_index(index) if index else frame
