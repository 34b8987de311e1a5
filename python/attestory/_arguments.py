"""Python's values as the library takes them."""

import datetime
import json
import numbers
import os
from collections.abc import Iterable
from typing import TypeAlias

Place: TypeAlias = str | os.PathLike[str]
Rev: TypeAlias = str | datetime.date
Id: TypeAlias = str | int | tuple[str | int, ...]


def rev_text(rev: Rev) -> str:
    """A day, or a time, which must have its zone."""
    return rev.isoformat() if isinstance(rev, datetime.date) else rev


def id_text(id: Id) -> str:
    """The id of a record with this value in its key, or with a tuple, these values."""
    if isinstance(id, tuple):
        values = [int(it) if isinstance(it, numbers.Integral) else it for it in id]
        return json.dumps(values, separators=(",", ":"), ensure_ascii=False, default=str)
    return str(id)


def id_texts(ids: Id | Iterable[Id]) -> list[str]:
    """A tuple is one id, and any other iterable has many."""
    if isinstance(ids, str | tuple) or not isinstance(ids, Iterable):
        return [id_text(ids)]
    return [id_text(id) for id in ids]


def names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def place_text(place: Place) -> str:
    """A folder is made absolute, so that it names the same place in another process."""
    text = os.fspath(place)
    return text if "://" in text else os.path.abspath(os.path.expanduser(text))
