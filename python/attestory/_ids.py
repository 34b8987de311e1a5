"""Python's values as the ids of records, and as the parameters of SQL."""

import json
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias, cast

from . import _native
from ._errors import InputError, require
from ._version import Parameter, Version

# The id itself, the value of the key's column, or a tuple of the values of its columns.
Id: TypeAlias = Hashable
# The values of `:name` by name, or of each `?` in order.
Parameters: TypeAlias = Mapping[str, object] | Sequence[object]


def cell(value: object, role: str = "key") -> str:
    """The JSON that a record has for a value."""
    if isinstance(value, str) or type(value) is int and abs(value) < 2**53:
        return json.dumps(value, ensure_ascii=False)
    if type(value) is int:
        return f'"{value}"'
    pa = require("pyarrow")
    try:
        # pyarrow keeps the nanoseconds of a pandas time only if it is told of them.
        unit = pa.timestamp("ns", getattr(value, "tz", None))
        column = pa.array([value], unit if getattr(value, "nanosecond", 0) else None)
        row = _native.first_row(pa.table({"value": column}))
    except pa.ArrowException:
        row = None
    if row in (None, "[null]"):
        raise InputError(f"no {role} can have the value {value!r:.80}")
    return str(row)[1:-1]


def id_texts(version: Version, type: str, ids: Iterable[Id]) -> list[str]:
    def text(id: Id) -> str:
        cells = [cell(value) for value in (id if isinstance(id, tuple) else [id])]
        return revision.id_of(type, f"[{','.join(cells)}]")

    revision = version.native
    return [id if isinstance(id, str) else text(id) for id in ids]


def parameter(value: object) -> Parameter:
    """A value as SQL has it. A time is text, and so is a number that neither an integer nor a double holds."""
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**63 else str(value)
    if value is None or isinstance(value, str | float):
        return "NaN" if isinstance(value, float) and math.isnan(value) else value
    spelled = cell(value, "parameter")
    return spelled if spelled[0] in "[{" else cast(Parameter, json.loads(spelled))


def parameters(given: Parameters | None) -> list[tuple[str, Parameter]]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable | None):
        raise InputError("params must be a mapping of names to values, or a list of values")
    pairs = given.items() if isinstance(given, Mapping) else enumerate(given or (), 1)
    return [(str(name), parameter(value)) for name, value in pairs]


def many(ids: Id | Iterable[Id]) -> Iterable[Id]:
    """A tuple is one id, and any other iterable has many."""
    return [ids] if isinstance(ids, str | bytes | tuple) or not isinstance(ids, Iterable) else ids
