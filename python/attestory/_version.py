"""Where a table's rows come from. Each of these can be pickled, and stays at its one commit."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from . import _native
from ._errors import warn
from ._handle import Handle

Ids = tuple[str | None, str | None]


def resolve(view: Callable[[], _native.View], rev: str, public: bool) -> _native.Revision:
    return view().resolve(rev, public)


class Version:
    def __init__(
        self, view: Callable[[], _native.View], address: Callable[[], str], rev: str, public: bool
    ) -> None:
        revision = resolve(view, rev, public)
        self.view, self.address = view, address
        self.facts: dict[str, Any] = json.loads(revision.describe())
        self._handle = Handle(partial(resolve, view, self.facts["commit"], public), revision)

    @property
    def native(self) -> _native.Revision:
        return self._handle.get()


def scan(version: Version, type: str, columns: list[str] | None, survey: bool) -> _native.Rows:
    return version.native.scan(type, columns, (None, None), survey)


class Scan:
    """A type's records."""

    def __init__(
        self, version: Version, type: str, columns: list[str] | None, survey: bool
    ) -> None:
        self.version, self.type, self.columns, self.survey = version, type, columns, survey
        self.key, count, self.withheld = version.native.count(type)
        self.count = count - self.withheld
        make = partial(scan, version, type, columns, survey)
        self.handle = Handle(make, make())
        if self.withheld:
            warn([f"this leaves out {self.withheld} of {type}'s records, which are withheld"])

    def narrowed(self, columns: list[str] | None, ids: Ids) -> _native.Rows:
        return self.version.native.scan(self.type, columns or self.columns, ids, self.survey)


def run(version: Version, sql: str) -> _native.Rows:
    rows, notes = version.native.sql(sql)
    warn(notes)
    return rows


class Query:
    """A query's result."""

    def __init__(self, version: Version, sql: str) -> None:
        make = partial(run, version, sql)
        self.handle = Handle(make, make())
