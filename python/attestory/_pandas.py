"""pandas frames to and from Arrow. A column's metadata notes what Arrow alone would forget."""

import contextlib
import datetime
import json
import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

from . import _native
from ._errors import InputError, require

if TYPE_CHECKING:
    import pandas

NULLABLE = re.compile(r"U?Int(8|16|32|64)|Float(32|64)|boolean|string")
INTERVALS = re.compile(r"interval\[[^\]]+\]?, (left|right|both|neither)\]")
ZONED_CLOCKS = "times of day with a zone"
EXTENSION_NAME = b"ARROW:extension:name"


def to_arrow(frame: "pandas.DataFrame", stored: _native.Rows | None) -> tuple[Any, list[str]]:
    """The frame with its index as columns, and the names of those that had one.

    Python's objects have no type of their own, so they take that of the `stored` column if they fit it.
    """
    pa, pd = require("pyarrow"), require("pandas")
    index = [name for name in frame.index.names if name is not None]
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    labels = {it.name: it for it in levels if it.name is not None}
    columns: list[tuple[object, Any]] = list(labels.items())
    # An index can be a copy of a column.
    for name, column in frame.items():
        if name not in labels or not labels[name].equals(pd.Index(column)):
            columns.append((name, column))
    # The library asks about these, unless the type has been made without them.
    for at, level in enumerate(levels):
        if level.name is None and len(level) and not level.equals(pd.RangeIndex(len(level))):
            columns.append((f"__index_level_{at}__", level))
    kinds = {} if stored is None else {it.name: it.type for it in pa.table(stored).schema}
    fields, arrays = [], []
    for position, (name, column) in enumerate(columns):
        field, array = to_field(name, column, kinds.get(str(name)))
        noted: dict[str, object] = {"index": position} if position < len(index) else {}
        if dtype := dtype_to_note(column.dtype, array):
            noted["dtype"] = dtype
        if pd.api.types.is_number(name) and not isinstance(name, bool):
            noted["label"] = "int" if pd.api.types.is_integer(name) else "float"
        metadata = {b"attestory": json.dumps({"pandas": noted})} if noted else {}
        fields.append(field.with_metadata((field.metadata or {}) | metadata))
        arrays.append(array)
    return pa.table(arrays, schema=pa.schema(fields)), [str(name) for name in index]


def to_field(name: object, column: Any, stored: Any) -> tuple[Any, Any]:
    """A column's field and its array."""
    pa = require("pyarrow")
    if isinstance(name, tuple) or "\0" in str(name):
        raise InputError(f"a column cannot be called {name!r}", ["give it a plain name"])
    if str(column.dtype) == "geometry":
        table = pa.table(require("geopandas").GeoDataFrame(geometry=column.array).to_arrow())
        return table.schema.field(0).with_name(str(name)), table.column(0)
    try:
        array = as_stored(column, stored) if column.dtype == object and stored is not None else None
        array = to_array(name, column) if array is None else array
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        hint = "give all its values one plain type, such as text"
        raise InputError(f"the column {name!r} cannot be kept: {error}", [hint]) from error
    return pa.field(str(name), array.type), array


def as_stored(column: Any, kind: Any) -> Any:
    """Some objects as JSON or as a nested type, if that is the kind and they come back from it exactly."""
    pa = require("pyarrow")
    if kind != pa.json_() and not pa.types.is_nested(kind):
        return None
    values = [
        None if is_missing else it for it, is_missing in zip(column, column.isna(), strict=True)
    ]
    if kind == pa.json_():
        return pa.array(
            [None if it is None else json.dumps(it, allow_nan=False) for it in values], kind
        )
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        if all(isinstance(it, list | dict | None) for it in values):
            array = pa.array(values, kind)
            # NaN equals nothing, but prints as itself.
            if (back := array.to_pylist()) == values or repr(back) == repr(values):
                return array
    return None


def to_array(name: object, column: Any) -> Any:
    pa = require("pyarrow")
    # Arrow has no categories that are intervals, as those of `cut` are, so each is kept as it prints.
    if INTERVALS.fullmatch(categories_dtype(column.dtype)):
        column = column.array.rename_categories(str)
    array = pa.array(column, from_pandas=True)
    # pyarrow silently merges dates with times, zoned times with others, and text with bytes.
    if column.dtype == object and re.search(r"date32|date64|time|binary", str(array.type)):
        kinds: dict[tuple[object, ...], str] = {}
        for path, kind in kinds_in(column.dropna(), ()):
            if kind == ZONED_CLOCKS:
                raise InputError(
                    f"the column {name!r} has {kind}, which Arrow has no type for",
                    ["give them a date, or make them text"],
                )
            if kinds.setdefault(path, kind) != kind:
                raise InputError(
                    f"the column {name!r} mixes {' and '.join(sorted([kinds[path], kind]))}"
                )
    return array


def kinds_in(values: Iterable[Any], path: tuple[object, ...]) -> Iterator[tuple[Any, str]]:
    """The kind of each value at any depth, after the names of the members that it is in."""
    for value in values:
        if isinstance(value, dict):
            for name, member in value.items():
                yield from kinds_in([member], (*path, name))
        elif isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray):
            yield from kinds_in(value, path)
        elif isinstance(value, datetime.datetime):
            yield path, "times with no zone" if value.tzinfo is None else "zoned times"
        elif isinstance(value, datetime.time) and value.tzinfo is not None:
            yield path, ZONED_CLOCKS
        elif isinstance(value, datetime.date | str):
            yield path, "text" if isinstance(value, str) else "dates"
        elif not require("pandas").isna(value):
            yield path, "other values"


def categories_dtype(dtype: Any) -> str:
    return str(dtype.categories.dtype) if str(dtype) == "category" else ""


def dtype_to_note(dtype: object, array: Any) -> str | None:
    """There is none if the array would come back with this dtype anyway."""
    if isinstance(dtype, require("pandas").ArrowDtype):
        return "arrow"
    if INTERVALS.fullmatch(categories_dtype(dtype)):
        return categories_dtype(dtype)
    if str(dtype) == "object" and array.type == require("pyarrow").string():
        return "object" if array[:0].to_pandas().dtype != object else None
    is_implied = array.null_count and str(dtype) == nullable_dtype(array.type)
    return str(dtype) if NULLABLE.fullmatch(str(dtype)) and not is_implied else None


def nullable_dtype(kind: Any) -> str | None:
    """The dtype that integers or booleans need once some are missing."""
    types = require("pyarrow").types
    if types.is_integer(kind):
        return str(kind).replace("uint", "UInt").replace("int", "Int")
    return "boolean" if types.is_boolean(kind) else None


def notes(rows: _native.Rows) -> list[dict[str, Any]]:
    """What was noted of each column. It comes from the publisher, and so may be anything."""
    noted = [json.loads(kept or "{}").get("pandas") for _, kept in rows.columns()]
    return [it if isinstance(it, dict) else {} for it in noted]


def to_frame(rows: _native.Rows, limit: int | None, *, is_part: bool = False) -> "pandas.DataFrame":
    """If it `is_part` of a table, its columns have the types that any other part's would."""
    pd, pa = require("pandas"), require("pyarrow")
    # This tells pyarrow of pandas' periods and intervals.
    require("pandas.core.arrays.arrow.extension_types")
    table = pa.table(rows.load(limit))
    columns = zip(table.schema, table.columns, notes(rows), strict=True)
    series = {
        field.name: to_geometries(field, it)
        if is_geometry(field)
        else to_series(it, str(noted.get("dtype")), is_part)
        for field, it, noted in columns
    }
    return cast("pandas.DataFrame", pd.DataFrame(series, index=range(len(table)), copy=False))


def is_geometry(field: Any) -> bool:
    """Whether it has geometries, and geopandas is there to hold them."""
    name = (
        getattr(field.type, "extension_name", None)
        or (field.metadata or {}).get(EXTENSION_NAME, b"").decode()
    )
    return name.startswith("geoarrow.") and find_spec("geopandas") is not None


def to_geometries(field: Any, column: Any) -> Any:
    pa = require("pyarrow")
    table = pa.table([column], schema=pa.schema([field]))
    return require("geopandas").GeoDataFrame.from_arrow(table).geometry


def to_series(column: Any, dtype: str, is_part: bool) -> Any:
    pd, pa, kind = require("pandas"), require("pyarrow"), column.type
    # Dask cannot work out the type of a sum of Python objects.
    if dtype == "arrow" or (is_part and pa.types.is_decimal(kind)):
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    if kind == pa.json_():
        return pd.Series([json.loads(it or "null") for it in column.to_pylist()], dtype=object)
    # pyarrow would turn the integers of a list or a struct into doubles, if any is null.
    if dtype == "object" or pa.types.is_nested(kind):
        return pd.Series(column.to_pylist(), dtype=object)
    if not NULLABLE.fullmatch(dtype) and (column.null_count or is_part):
        dtype = nullable_dtype(kind) or dtype
    if NULLABLE.fullmatch(dtype):
        return column.to_pandas(types_mapper=lambda _: pd.api.types.pandas_dtype(dtype))
    series = column.to_pandas()
    if not pa.types.is_dictionary(kind):
        return series
    if INTERVALS.fullmatch(dtype):
        series = series.cat.rename_categories(intervals(series.cat.categories, dtype))
    return (
        series
        if kind.ordered
        else series.cat.reorder_categories(series.cat.categories.sort_values())
    )


def intervals(texts: Iterable[str], name: str) -> Any:
    pd = require("pandas")
    dtype, pairs = pd.api.types.pandas_dtype(name), [it[1:-1].split(", ") for it in texts]
    ends = [
        pd.Index([it[side] for it in pairs], dtype=object).astype(dtype.subtype) for side in (0, 1)
    ]
    return pd.IntervalIndex.from_arrays(*ends, closed=dtype.closed)


def with_labels(frame: "pandas.DataFrame", rows: _native.Rows) -> "pandas.DataFrame":
    """The frame with the index that it went in with, and with the names that were numbers."""
    pairs, numbers = (
        list(zip(notes(rows), frame.columns, strict=True)),
        {"int": int, "float": float},
    )
    labels = {}
    for noted, name in pairs:
        # The column may have been renamed since.
        with contextlib.suppress(KeyError, ValueError):
            labels[name] = numbers[str(noted.get("label"))](name)
    index = sorted((it["index"], name) for it, name in pairs if isinstance(it.get("index"), int))
    frame = frame.rename(columns=labels) if labels else frame
    frame = frame.set_index([labels.get(name, name) for _, name in index]) if index else frame
    shapes = [name for name, dtype in frame.dtypes.items() if str(dtype) == "geometry"]
    if shapes:
        active = "geometry" if "geometry" in shapes else shapes[0]
        frame = require("geopandas").GeoDataFrame(frame, geometry=active)
    return frame
