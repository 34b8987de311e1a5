"""Python's values as the library takes them."""

import datetime
import json
import os
from collections.abc import Iterable
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from . import _native
from ._errors import InputError

Place: TypeAlias = str | os.PathLike[str]
Rev: TypeAlias = str | datetime.date


def text_of(value: object, name: str) -> str:
    """`name` is the argument that the value was given as."""
    if not isinstance(value, str):
        raise InputError(f"{name} must be text, and is of the type {type(value).__name__}")
    return value


def rev_text(rev: Rev) -> str:
    if isinstance(rev, datetime.datetime) and rev.tzinfo is None:
        raise InputError(f"the time {rev} has no zone", ["give it one, or give a date"])
    return rev.isoformat() if isinstance(rev, datetime.date) else text_of(rev, "a revision")


def names(given: str | Iterable[str], name: str) -> list[str]:
    many = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [text_of(it, name) for it in many]


def plain(value: object, name: str) -> Any:
    """An argument as plain JSON values. A scalar of numpy is taken as the value that it has."""
    try:
        return json.loads(json.dumps(value, default=lambda it: it.item(), allow_nan=False))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{name} must be plain JSON values, and is {value!r:.80}") from error


def to_json(**arguments: object) -> str:
    return json.dumps({name: plain(value, name) for name, value in arguments.items()})


def place_text(place: Place) -> str:
    """A folder is made absolute, so that it names the same place in another process."""
    text = text_of(os.fspath(place) if isinstance(place, os.PathLike) else place, "a place")
    return text if "://" in text else os.path.abspath(os.path.expanduser(text))


def destination_text(place: Place) -> str:
    """The same for a place to write to, which may have been meant as the address of another machine."""
    if isinstance(place, str) and "://" not in place:
        _native.check_is_no_address(os.path.expanduser(place))
    return place_text(place)


def shown_place(place: str) -> str:
    """An address without its password or its query, which can be a token."""
    if "://" not in place:
        return place
    parts = urlsplit(place)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
