"""Errors and notes."""

import importlib
import json
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from ._results import Verdict


class Error(Exception):
    """Anything that goes wrong. `hints` says what to try next, and `kind` is the library's own."""

    def __init__(self, message: str, hints: Sequence[str] = (), kind: str = "call") -> None:
        super().__init__(message)
        self.hints, self.kind = list(hints), kind

    def __str__(self) -> str:
        return "\nhint: ".join([self.args[0], *self.hints])


class InputError(Error, ValueError):
    """An argument, the data or the schema is at fault."""


class CheckError(InputError):
    """A check has stopped a release. `checks` has those that failed."""

    checks: list[Verdict]


class NotFoundError(Error, LookupError):
    """What was named is not there, or this copy does not have it."""


class ConflictError(Error):
    """Another step must come first, such as a pull or the resolving of a merge."""


class ForbiddenError(Error):
    """It would give away what is withheld or private."""


class VerificationError(Error):
    """A site, a proof or something stored is not what it should be. Do not rely on it."""


class StorageError(Error):
    """A disk or a host failed, or another writer got in first. Trying again may work."""


class MissingPackageError(Error, ImportError):
    """The call needs a package that is not installed."""


class Note(UserWarning):
    """Something that you should know about a call that succeeded."""


CLASSES: dict[str, type[Error]] = {
    "call": InputError,
    "input": InputError,
    "unconfirmed": InputError,
    "notFound": NotFoundError,
    "otherCopy": NotFoundError,
    "notReady": ConflictError,
    "forbidden": ForbiddenError,
    "untrusted": VerificationError,
    "damage": VerificationError,
    "transient": StorageError,
    "io": StorageError,
}


def from_json(text: str) -> Error:
    """Makes the exception that the native part raises."""
    details = json.loads(text)
    arguments = details["message"], details.get("hints", []), details["kind"]
    if "checks" not in details:
        return CLASSES.get(details["kind"], Error)(*arguments)
    error = CheckError(*arguments)
    error.checks = [Verdict(**verdict) for verdict in details["checks"]]
    return error


def warn(notes: Iterable[str]) -> None:
    """Gives each note as a warning, at the line of the caller's own code."""
    level, frame, package = 1, sys._getframe(), os.path.dirname(__file__)
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == package:
        level, frame = level + 1, frame.f_back
    for note in notes:
        warnings.warn(note, Note, stacklevel=level)


def require(name: str) -> Any:
    """Imports a package that only some calls need."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.split(".")[0]
        hint = f"pip install {package if package != 'dask' else 'dask[dataframe]'}"
        raise MissingPackageError(f"this needs {package}: {error}", [hint]) from error
