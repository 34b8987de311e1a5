"""What a site and a data set can both be asked."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import Any

from . import _native
from ._arguments import Place, Rev, names, place_text, rev_text, shown_place, text_of
from ._errors import InputError, warn
from ._handle import Handle
from ._ids import Id, Parameters, id_texts, parameters
from ._table import Table
from ._version import Query, Scan, Version


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def selected(own: list[str], columns: str | Iterable[str] | None, prefixes: list[str]) -> str:
    """What a query selects: a table's own columns, and these of its type's under each prefix."""
    if columns is None:
        return "*"
    chosen = [prefix + name for name in names(columns, "columns") for prefix in prefixes]
    return ", ".join(map(quoted, own + chosen))


class Reader(ABC):
    """A site or a data set.

    Each `at` is a revision: a release such as "v1.2.0", a branch, a commit, or a date. A `type` can be
    left out where there is only one. An `id` is a record's id, or its key's value, or a tuple of those.
    With `public`, a data set's private records are left out, and with `private` they are included.
    Rows that would have some, with nothing to mark them, need one of the two.
    """

    @abstractmethod
    def _view(self) -> _native.View: ...

    @abstractmethod
    def _address(self) -> str:
        """Where a citation says that it is."""

    def _version(
        self, at: Rev, public: bool = False, private: bool = False, type: str | None = None
    ) -> Version:
        type = None if type is None else text_of(type, "type")
        return Version(self._view, self._address, rev_text(at), public, private, type)

    def _version_for_queries(self, at: Rev, public: bool = False, private: bool = False) -> Version:
        return Version(self._view, self._address, rev_text(at), public, private, for_each_type=True)

    def _id(self, type: str, id: Id, at: Rev = "HEAD") -> str:
        text_of(type, "type")
        return id if isinstance(id, str) else id_texts(self._version(at, type=type), type, [id])[0]

    @property
    def key(self) -> str:
        """The verifier key that checks its releases."""
        return self._view().key()

    def types(self, at: Rev = "HEAD") -> list[str]:
        """The names of its types."""
        return list(self._version(at).facts["types"])

    def metadata(self, at: Rev = "HEAD") -> dict[str, Any]:
        """Its name, its licence and whatever else the publisher has set."""
        return self._version(at).facts["metadata"] or {}

    def table(
        self,
        type: str | None = None,
        *,
        at: Rev = "HEAD",
        columns: str | Iterable[str] | None = None,
        public: bool = False,
        private: bool = False,
        survey: bool = False,
    ) -> Table:
        """A type at one version. No row is read yet.

        With `survey`, every value is read first, and a column of integers that has a number too large
        for int64 becomes one of doubles.
        """
        version = self._version(at, public, private, type)
        version.warn_if_retracted()
        chosen = None if columns is None else names(columns, "columns")
        if chosen and len(set(chosen)) < len(chosen):
            raise InputError(f"columns has a name twice: {chosen}")
        return Table(version, Scan(version, only_type(version, type), chosen, survey))

    def sql(
        self,
        query: str,
        params: Parameters | None = None,
        *,
        at: Rev = "HEAD",
        public: bool = False,
        private: bool = False,
    ) -> Table:
        """The result of one query in SQLite's SQL, in which each type is a table.

        `params` has the value of each `:name` by its name, or of each `?` in order.
        """
        version = self._version_for_queries(at, public, private)
        return Table(version, Query(version, text_of(query, "query"), parameters(params)))

    def diff(
        self,
        type: str,
        old: Rev,
        new: Rev | None = None,
        *,
        columns: str | Iterable[str] | None = None,
        public: bool = False,
        private: bool = False,
    ) -> Table:
        """A row for each record that differs: `_id`, `_change`, and each `old_COL` and `new_COL`.

        `new` is the head unless it is given. `old` alone can be a range: "A..B", or "A...B" for
        what B has changed since the two parted. `columns` keeps only some of the type's.
        """
        start = rev_text(old)
        if new is None and ".." in start:
            span, end = start, start.partition("..")[2].removeprefix(".") or "HEAD"
        else:
            end = "HEAD" if new is None else rev_text(new)
            span = f"{start}..{end}"
        shown = selected(["_id", "_change"], columns, ["old_", "new_"])
        query = f"select {shown} from {quoted(f'{type}@{span}')}"
        return self.sql(query, at=end, public=public, private=private)

    def history(
        self,
        type: str,
        id: Id | None = None,
        *,
        columns: str | Iterable[str] | None = None,
        old: bool = False,
        at: Rev = "HEAD",
        public: bool = False,
        private: bool = False,
    ) -> Table:
        """A row for each change that any record has had, or that one has, oldest first.

        It stood from `_as_of` until `_until`. With `old`, each column's earlier value is in `old_COL`.
        """
        if old and columns is None:
            own = self._version(at, type=type).native.empty_rows(type).columns()
            columns = [name for name, _ in own]
        facts = ["_id", "_change", "_commit", "_semver", "_as_of", "_until"]
        shown = selected(facts, columns, ["", "old_"] if old else [""])
        query = f"select {shown} from {quoted(f'{type}@*')}"
        ids = [] if id is None else [self._id(type, id, at)]
        return self.sql(
            query + " where _id = ?" * len(ids), ids, at=at, public=public, private=private
        )

    def log(self, at: Rev = "HEAD") -> list[dict[str, Any]]:
        """The commits, newest first. A site has those that were released."""
        rows = self._version_for_queries(at).native.sql("select * from _log", [], False)[0]
        columns = ["commit" if name == "id" else name for name, _ in rows.columns()]
        commits = [dict(zip(columns, row, strict=True)) for row in rows.texts(None)]
        return [{**it, "parents": json.loads(it["parents"] or "[]")} for it in commits]

    def get(self, type: str, id: Id, *, at: Rev = "HEAD") -> Any:
        """A record's data as plain JSON values, or None if there is no such record."""
        version = self._version(at, type=type)
        version.warn_if_retracted()
        record = version.native.get(type, self._id(type, id, at))
        return None if record is None else json.loads(record)["data"]

    def prove(self, type: str, id: Id, *, at: Rev | None = None) -> str:
        """A proof that the last release has a record, or has none, which `verify` checks offline."""
        rev = None if at is None else rev_text(at)
        return self._view().prove(type, self._id(type, id, rev or "HEAD"), rev)


def only_type(version: Version, type: str | None) -> str:
    types: list[str] = version.facts["types"]
    if type is None and len(types) != 1:
        raise InputError(f"there are {len(types)} types", [f"choose one with type=: {types}"])
    return types[0] if type is None else text_of(type, "type")


class SiteAddress:
    """A pickle goes to other machines, so it has the address without its password or its query."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __reduce__(self) -> tuple[Any, ...]:
        return SiteAddress, (shown_place(self.text),)


def open_site(place: SiteAddress, key: str | None, policy: str | None) -> _native.View:
    return _native.View.of_site(place.text, key, policy)[0]


class Site(Reader):
    """The releases that a site had when it was opened. All that it gives has been verified."""

    def __init__(self, place: Place, *, key: str | None = None, policy: str | None = None) -> None:
        address = SiteAddress(place_text(place))
        self.place = shown_place(address.text)
        view, notes = _native.View.of_site(address.text, key, policy)
        warn(notes)
        self._handle = Handle(partial(open_site, address, view.key(), policy), view)

    def _view(self) -> _native.View:
        return self._handle.get()

    def _address(self) -> str:
        return _native.View.address_of(self.place)

    def __repr__(self) -> str:
        return f"<attestory.Site {self.place!r}>"
