"""Where a table's rows come from. Each of these can be pickled, and stays at its one commit.

Each is opened again once a record has been withheld, so that no cache gives that record back.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from . import _native
from ._errors import InputError, warn
from ._handle import Handle

Ids = tuple[str | None, str | None]
Parameter = int | float | str | None


def resolve(view: Callable[[], _native.View], rev: str, public: bool) -> _native.Revision:
    return view().resolve(rev, public, None, True)


def withholdings(view: Callable[[], _native.View]) -> int:
    return view().withholdings()


class Version:
    def __init__(
        self,
        view: Callable[[], _native.View],
        address: Callable[[], str],
        rev: str,
        public: bool,
        private: bool = False,
        type: str | None = None,
        for_each_type: bool = False,
    ) -> None:
        """A date is looked up for `type`, or for each type that a query names, or else for all."""
        if public and private:
            raise InputError("public and private cannot both be given")
        self.private = private
        self.view, self.address, self.mark = view, address, partial(withholdings, view)
        found = view().resolve(rev, public, type, for_each_type)
        self.facts: dict[str, Any] = json.loads(found.describe())
        self._resolve = partial(resolve, view, self.facts["date"] or self.facts["commit"], public)

    def warn_if_retracted(self) -> None:
        if self.facts["retracted"]:
            warn([self.facts["retracted"]["notice"]])

    @property
    def native(self) -> _native.Revision:
        return self._resolve()


class Opened(NamedTuple):
    rows: _native.Rows
    num_rows: int
    withheld: int
    # Each column of the key, and whether it has text.
    key: list[tuple[str, bool]]


def scan(version: Version, type: str, columns: list[str] | None, survey: bool) -> Opened:
    revision = version.native
    count, withheld = revision.counts(type)
    if withheld:
        warn([f"this leaves out {withheld:,} of the records of {type}, which are withheld"])
    rows = revision.scan(type, columns, (None, None), survey, version.private)
    return Opened(rows, count - withheld, withheld, revision.key(type))


class Scan:
    """A type's records."""

    def __init__(
        self, version: Version, type: str, columns: list[str] | None, survey: bool
    ) -> None:
        self.version, self.type, self.columns, self.survey = version, type, columns, survey
        self.handle = Handle(partial(scan, version, type, columns, survey), mark=version.mark)
        self.key = [name for name, _ in self.handle.get().key]

    def rows(self) -> _native.Rows:
        return self.handle.get().rows

    def load(self, limit: int | None) -> _native.Rows:
        """The first so many rows by id, or all, in the order of their keys' values."""
        rows = self.rows()
        if [is_text for _, is_text in self.handle.get().key] in ([], [True]):
            return rows.load(limit)
        names = [name for name, _ in rows.columns()]
        if lacking := [name for name in self.key if name not in names]:
            rows = self.narrowed(names + lacking, (None, None))
        return rows.load(limit).ordered(self.key, len(names))

    def narrowed(self, columns: list[str] | None, ids: Ids) -> _native.Rows:
        """Some of its rows and columns, which need not have the mark of the private ones."""
        return self.version.native.scan(self.type, columns or self.columns, ids, self.survey, True)


def run(version: Version, sql: str, parameters: list[tuple[str, Parameter]]) -> _native.Rows:
    rows, notes = version.native.sql(sql, parameters, version.private)
    warn(notes)
    return rows


class Query:
    """A query's result."""

    def __init__(self, version: Version, sql: str, parameters: list[tuple[str, Parameter]]) -> None:
        self._handle = Handle(partial(run, version, sql, parameters), mark=version.mark)
        self._handle.get()

    def rows(self) -> _native.Rows:
        return self._handle.get()

    def load(self, limit: int | None) -> _native.Rows:
        return self.rows().load(limit)
