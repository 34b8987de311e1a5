"""Rows as polars frames."""

import json
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

from . import _native
from ._errors import InputError, require
from ._version import Ids, Query, Scan

if TYPE_CHECKING:
    import polars

# Each comparison of the key with a value, and whether it gives the least id and the greatest.
COMPARISONS = [
    (operator.eq, True, True),
    (operator.ge, True, False),
    (operator.gt, True, False),
    (operator.le, False, True),
    (operator.lt, False, True),
]


def to_arrow(frame: "polars.DataFrame") -> object:
    """Something with the frame's Arrow stream."""
    for name, dtype in frame.schema.items():
        if dtype == require("polars").Object:
            raise InputError(f"the column {name!r} has Python objects", ["convert it to text"])
        if "Int128" in repr(dtype):
            hint = "cast it to Decimal(38, 0), or to String"
            raise InputError(f"the column {name!r} is {dtype}, which Arrow has no type for", [hint])
    # Rust's Arrow refuses polars' own stream of a Null column or an empty Enum, but not pyarrow's.
    if frame.is_empty() or any("Null" in repr(dtype) for dtype in frame.dtypes):
        require("pyarrow")
        return frame.to_arrow()
    return frame


def to_frame(rows: _native.Rows, limit: int | None) -> "polars.DataFrame":
    pl = require("polars")
    frame = pl.DataFrame(rows.load(limit).with_offsets_as_utc())
    for position, (_, kept) in enumerate(rows.columns()):
        levels, column = json.loads(kept or "{}").get("levels"), frame.to_series(position)
        if levels is not None and column.dtype == pl.Categorical:
            frame.replace_column(position, column.cast(pl.String).cast(pl.Enum(levels)))
    return cast("polars.DataFrame", frame)


def lazy_frame(source: Scan | Query) -> "polars.LazyFrame":
    schema = to_frame(source.rows(), 0).schema

    def read(
        columns: list[str] | None, predicate: Any, limit: int | None, _: int | None
    ) -> Iterator["polars.DataFrame"]:
        rows = source.rows()
        if isinstance(source, Scan):
            ids: Ids = None, None
            match source.key:
                # A limit counts the rows before the filter, so all of those must be read.
                case [key] if key in schema and predicate is not None and limit is None:
                    ids = id_range(predicate, key, schema[key])
            rows = source.narrowed(columns, ids)
        parts = rows.parts()
        while limit != 0 and (part := parts.take()) is not None:
            frame = to_frame(part, limit)
            limit = None if limit is None else limit - len(frame)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None else frame.select(map(frame.get_column, columns))

    register = require("polars.io.plugins").register_io_source
    return cast("polars.LazyFrame", register(read, schema=schema))


def id_range(predicate: Any, key: str, dtype: Any) -> Ids:
    """The least and the greatest id that a row can have if it passes, as far as they can be told."""
    pl, inputs = require("polars"), predicate.meta.pop()
    if len(inputs) == 2 and any(predicate.meta.eq(a & b) for a, b in [inputs, inputs[::-1]]):
        starts, ends = zip(*(id_range(part, key, dtype) for part in inputs), strict=True)
        return max(filter(None, starts), default=None), min(filter(None, ends), default=None)
    column, literals = pl.col(key), [it for it in inputs if not it.meta.root_names()]
    if len(literals) != len(inputs) - 1 or not (dtype == pl.String or dtype.is_integer()):
        return None, None
    for compare, has_start, has_end in COMPARISONS if len(literals) == 1 else []:
        # The ids of integers sort as text, so only their equality tells.
        if predicate.meta.eq(compare(column, literals[0])) and (
            dtype == pl.String or compare is operator.eq
        ):
            id = bounds(pl.select(literals[0]).to_series(), dtype)[0]
            return id if has_start else None, id if has_end else None
    if len(literals) == 1 and predicate.meta.eq(column.is_in(literals[0])):
        return bounds(pl.select(literals[0]).to_series().explode(), dtype)
    for low, high in [literals, literals[::-1]] if len(literals) == 2 else []:
        if dtype == pl.String and predicate.meta.eq(column.is_between(low, high)):
            return bounds(pl.select(low=low, high=high).row(0), dtype)
    return None, None


def bounds(values: Any, dtype: Any) -> Ids:
    """The least and the greatest of the ids of these values, if each is of the key's own type."""
    own = int if dtype.is_integer() else str
    ids = sorted(str(value) for value in values)
    return (ids[0], ids[-1]) if ids and all(type(it) is own for it in values) else (None, None)
