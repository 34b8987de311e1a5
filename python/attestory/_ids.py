"""The id of the record that has some values in its key."""

import json
from collections.abc import Hashable, Iterable
from typing import TypeAlias

from . import _native
from ._errors import InputError, require
from ._version import Version

# The id itself, the value of the key's column, or a tuple of the values of its columns.
Id: TypeAlias = Hashable


def cell(value: object) -> str:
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
        raise InputError(f"no key can have the value {value!r:.80}")
    return str(row)[1:-1]


def as_text(cell: str) -> str:
    return str(json.loads(cell)) if cell.startswith('"') else cell


def id_texts(version: Version, type: str, ids: Iterable[Id]) -> list[str]:
    key = version.native.key(type) if type in version.facts["types"] else []

    def text(id: Id) -> str:
        cells = [cell(value) for value in (id if isinstance(id, tuple) else [id])]
        if len(cells) == 1:
            return as_text(cells[0])
        # A key that came from CSV has its numbers as text.
        if len(cells) == len(key):
            pairs = zip(cells, key, strict=True)
            cells = [cell(as_text(it)) if is_text else it for it, (_, is_text) in pairs]
        return f"[{','.join(cells)}]"

    return [text(id) for id in ids]


def many(ids: Id | Iterable[Id]) -> Iterable[Id]:
    """A tuple is one id, and any other iterable has many."""
    return [ids] if isinstance(ids, str | bytes | tuple) or not isinstance(ids, Iterable) else ids
