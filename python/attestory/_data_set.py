"""A data set, which can be changed and published."""

import getpass
import json
import os
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Literal, TypeAlias

from . import _native, _pandas, _polars
from ._arguments import (
    Place,
    Rev,
    destination_text,
    names,
    place_text,
    plain,
    rev_text,
    text_of,
    to_json,
)
from ._errors import ConflictError, InputError, NotFoundError, warn
from ._handle import Handle
from ._ids import Id, Parameters, id_texts, many, parameters
from ._reader import Reader
from ._results import Changes, Status, Verdict

Access: TypeAlias = Literal["public", "private"]


def signing_key_or_default(given: str | None) -> str | None:
    return given or os.environ.get("ATTESTORY_SIGNING_KEY", "").strip() or None


def default_author() -> str:
    try:
        return os.environ.get("ATTESTORY_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


def reply(text: str) -> dict[str, Any]:
    """The members of a native call's JSON, once its notes have been given as warnings."""
    members: dict[str, Any] = json.loads(text)
    warn(members.pop("notes", []))
    return members


def changes(text: str, is_dry_run: bool = False) -> Changes:
    members = reply(text)
    if "conflicts" in members:
        outcome = "merge would stop" if is_dry_run else "branch has not moved"
        lines = [
            f"conflicts: {members['conflicts']}, so the {outcome}",
            *members["first"],
        ]
        hint = "conflicts() lists them, resolve() settles them, and abort_merge() gives up"
        raise ConflictError("\n  ".join(lines), [] if is_dry_run else [hint], "notReady")
    return Changes(**members)


def remote_text(remote: Place | None) -> str | None:
    """Text is left as it is, since it may be the name of a remote."""
    if isinstance(remote, str):
        return os.path.expanduser(remote)
    return None if remote is None else place_text(remote)


class DataSet(Reader):
    """A data set in a folder. Any number of threads and processes can use one at a time.

    `author` goes on its commits. The default is ATTESTORY_AUTHOR, or your user's name. `signing_key`
    signs its releases. The default is ATTESTORY_SIGNING_KEY, or the one in the folder.
    """

    def __init__(
        self, path: Place = ".", *, author: str | None = None, signing_key: str | None = None
    ) -> None:
        self.path, self.author = place_text(path), author or default_author()
        signed = _native.Repo.open(self.path, signing_key_or_default(signing_key))
        # A pickle goes to other machines, so it has no secret in it.
        self._handle = Handle(partial(open_repo, self.path), signed)

    @property
    def _repo(self) -> _native.Repo:
        return self._handle.get()

    def _view(self) -> _native.View:
        return self._repo.view()

    def _address(self) -> str:
        return self._repo.address() or self.path

    def _stamp(
        self, message: str | None = None, date: Rev | None = None, new_rows: Access | None = None
    ) -> tuple[str, str | None, str | None, str | None]:
        if new_rows not in (None, "public", "private"):
            raise InputError(f'new_rows is "public" or "private", not {new_rows!r}')
        text = None if message is None else text_of(message, "message")
        return self.author, text, None if date is None else rev_text(date), new_rows

    def __repr__(self) -> str:
        return f"<attestory.DataSet {self.path!r}>"

    def commit(
        self,
        frame: object,
        type: str | None = None,
        *,
        key: str | Iterable[str] | None = None,
        message: str | None = None,
        date: Rev | None = None,
        update: bool = False,
        patch: bool = False,
        keyless: bool = False,
        schema: Mapping[str, Any] | None = None,
        private: bool = False,
        private_column: str | None = None,
        public_columns: bool = False,
        new_rows: Access | None = None,
        ignore: str | Iterable[str] = (),
        null: str | Iterable[str] | Mapping[str, str | Iterable[str]] = (),
        rename: Mapping[str, str] | None = None,
        text: str | Iterable[str] = (),
        retype: str | Iterable[str] = (),
        exact: bool = False,
        hidden: Literal["skip", "keep"] | None = None,
        decimal: Literal["point", "comma"] | None = None,
        dates: Literal["dmy", "mdy"] | None = None,
        unpivot: tuple[str, str] | None = None,
        keep: str | Iterable[str] = (),
        footer: int | None = None,
        total: str | None = None,
        header_row: int | None = None,
        rejects: Place | None = None,
        via: str | None = None,
        keep_corrections: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> Changes:
        """Commits anything with an Arrow stream, or a file's path, as the whole of a type.

        With `update`, its rows join the type's records, and with `patch` they set only their own
        columns. `key` names the columns that identify a row. For a new type it is a pandas frame's
        named index, or else is chosen from the data. `null` lists the texts that stand for no value,
        or maps each column to its own. The other options are those of `attestory import`.
        """
        if type is not None and not isinstance(type, str):
            raise InputError("type must be a name", ["the frame comes first: commit(frame, type)"])
        if keyless and key is not None:
            raise InputError("key and keyless cannot both be given")
        if unpivot is not None and len(names(unpivot, "unpivot")) != 2:
            raise InputError("unpivot has two names: for the columns' names, and for their cells")
        source: object
        if isinstance(frame, str | os.PathLike):
            source = place_text(frame)
            if "://" not in source and not os.path.exists(source):
                raise NotFoundError(f"there is no file {source}")
        else:
            head = self._version("HEAD")
            types = head.facts["types"]
            known = type if type is not None else types[0] if len(types) == 1 else None
            stored = head.native.empty_rows(str(known)) if known in types else None
            source, index = to_stream(frame, stored)
            if known is None:
                raise InputError("the frame's type has no name", ["give it one with type="])
            type = known
            key = key if key is not None or type in types or unpivot or not index else index
        nulls = null.items() if isinstance(null, Mapping) else [(None, null)]
        arguments = to_json(
            type=type,
            key=None if key is None else names(key, "key"),
            keyless=keyless,
            update=update,
            patch=patch,
            schema=schema,
            private=private,
            private_column=private_column,
            public_columns=public_columns,
            ignore=names(ignore, "ignore"),
            null=[(column, text) for column, texts in nulls for text in names(texts, "null")],
            rename=dict(rename or {}),
            text=names(text, "text"),
            retype=names(retype, "retype"),
            rejects=None if rejects is None else place_text(rejects),
            exact=exact,
            is_in_memory=is_in_memory(frame),
            hidden=hidden,
            decimal=decimal,
            dates=dates,
            footer=footer,
            total=total,
            header_row=header_row,
            via=via,
            keep_corrections=keep_corrections,
            unpivot=unpivot,
            keep=names(keep, "keep"),
            force=force,
            dry_run=dry_run,
        )
        return changes(self._repo.commit(source, arguments, self._stamp(message, date, new_rows)))

    def execute(
        self,
        sql: str,
        params: Parameters | None = None,
        *,
        message: str | None = None,
        new_rows: Access | None = None,
        dry_run: bool = False,
    ) -> Changes:
        """Runs INSERT, UPDATE and DELETE statements as one commit. `params` is as for `sql`."""
        stamp = self._stamp(message, None, new_rows)
        return changes(self._repo.execute(sql, parameters(params), dry_run, stamp))

    def set_column_type(
        self,
        type: str,
        column: str,
        to: Literal["integer", "number", "date", "text"],
        *,
        decimal: Literal["point", "comma"] | None = None,
        dates: Literal["dmy", "mdy"] | None = None,
        message: str | None = None,
    ) -> Changes:
        """Gives a column another type. If it is in the key, the records' new ids are linked to the old."""
        named = text_of(type, "type"), text_of(column, "column"), text_of(to, "to")
        return changes(self._repo.set_column_type(named, (decimal, dates), self._stamp(message)))

    def set_metadata(self, **members: Any) -> Changes:
        """Sets members of the metadata, such as name and licence, which is public. None removes one."""
        pairs = [(name, plain(value, name)) for name, value in members.items()]
        return changes(self._repo.set_metadata(json.dumps(pairs), self._stamp()))

    def set_access(
        self,
        access: Access,
        type: str,
        ids: Id | Iterable[Id] | None = None,
        *,
        all: bool = False,
    ) -> Changes:
        """Makes the records of `ids` private or public, or with `all=True` the whole type."""
        if (ids is None) != all:
            raise InputError("give the records' ids, or all=True for the whole type, but not both")
        if access not in ("public", "private"):
            raise InputError(f'the access is "public" or "private", not {access!r}')
        chosen = None if ids is None else id_texts(self._version("HEAD"), type, many(ids))
        return changes(self._repo.set_access(type, chosen, access == "private", self._stamp()))

    @property
    def current_branch(self) -> str | None:
        """The branch that is read and committed to."""
        return self._view().branches()[0]

    def branches(self, *, remote: bool = False) -> list[str]:
        """The names of the branches. With `remote`, those of its remotes, such as "origin/main"."""
        _, own, of_remotes = self._view().branches()
        return of_remotes if remote else own

    def branch(self, name: str, at: Rev = "HEAD") -> None:
        """Makes a branch. It does not switch to it."""
        self._repo.branch(name, rev_text(at))

    def switch(self, name: str) -> None:
        """Makes a branch the current one, for all who use this folder."""
        self._repo.switch(name)

    def merge(
        self,
        rev: Rev,
        *,
        message: str | None = None,
        keep_ours: bool = False,
        public_columns: bool = False,
        new_rows: Access | None = None,
        dry_run: bool = False,
    ) -> Changes:
        """Merges into the current branch, or raises `ConflictError` and waits for `resolve`.

        With `keep_ours`, this branch's side stays where the two conflict in a record, with a note.
        """
        stamp = self._stamp(message, None, new_rows)
        return changes(
            self._repo.merge(rev_text(rev), dry_run, keep_ours, public_columns, stamp), dry_run
        )

    def conflicts(self) -> list[dict[str, Any]]:
        """The conflicts that are open, each with its `base`, `ours` and `theirs`."""
        return list(reply(self._repo.conflicts())["open"])

    def resolve(
        self,
        side: Literal["ours", "theirs", "remove"] | Mapping[str, Any],
        type: str | None = None,
        id: Id | None = None,
        *,
        new_rows: Access | None = None,
    ) -> Changes | None:
        """Settles every conflict, a type's, or a record's. Gives None while any is left.

        For one record, `side` can be the data that it is to have.
        """
        choice: object = side
        if isinstance(side, Mapping) and id is not None:
            choice = {"record": {"data": plain(dict(side), "side"), "private": False}}
        elif side not in ("ours", "theirs", "remove"):
            raise InputError(
                f'the side is "ours", "theirs", "remove" or one id\'s data, not {side!r}'
            )
        if type is None and id is not None:
            raise InputError("an id needs its type")
        chosen = None if type is None or id is None else self._id(type, id)
        text = self._repo.resolve(json.dumps(choice), type, chosen, self._stamp(new_rows=new_rows))
        return None if "conflicts" in json.loads(text) else changes(text)

    def abort_merge(self) -> None:
        """Drops the merge that has conflicts."""
        self._repo.abort_merge()

    def pull(
        self,
        remote: Place | None = None,
        *,
        branch: str | None = None,
        drafts: bool = False,
        public_columns: bool = False,
        new_rows: Access | None = None,
    ) -> Changes:
        """Fetches and verifies what is new at a remote or a site, and merges it.

        With `drafts`, it takes unsigned drafts from a place that is not known to have them.
        """
        place = remote_text(remote)
        return changes(
            self._repo.pull(place, branch, drafts, public_columns, self._stamp(new_rows=new_rows))
        )

    def push(self, remote: Place | None = None, *, branches: str | Iterable[str] = ()) -> None:
        """Sends the current branch, or these, with their drafts and private records."""
        reply(self._repo.push(remote_text(remote), names(branches, "branches")))

    def add_check(
        self,
        name: str,
        *,
        sql: str | None = None,
        max_removed: float | None = None,
        keep_columns: bool = False,
        references: tuple[str, str, str] | None = None,
        type: str | None = None,
    ) -> Changes:
        """Adds a check that every release must pass. Give one kind.

        `sql` must give no rows. `max_removed` is a percentage of the last release's records.
        `references` is a child type, its column and the parent type. `type` narrows the other two.
        """
        if max_removed is not None and not 0 <= max_removed <= 100:
            raise InputError(f"max_removed is a percentage, and is {max_removed}")
        if type is not None and (sql is not None or references is not None):
            raise InputError("type goes only with max_removed or keep_columns")
        kinds: dict[str, object] = {} if sql is None else {"sql": sql}
        if max_removed is not None:
            kinds["maxRemoved"] = {"basisPoints": round(100 * max_removed), "type": type}
        if keep_columns:
            kinds["keepColumns"] = {"type": type}
        if references is not None:
            if isinstance(references, str) or len(references) != 3:
                raise InputError("references is a tuple of a child type, its column and the parent")
            kinds["references"] = dict(zip(["child", "column", "parent"], references, strict=True))
        if len(kinds) != 1:
            raise InputError("a check takes one of sql, max_removed, keep_columns and references")
        return changes(self._repo.set_check(name, json.dumps(kinds), self._stamp()))

    def remove_check(self, name: str) -> Changes:
        """Removes a check."""
        return changes(self._repo.set_check(name, None, self._stamp()))

    def checks(self) -> dict[str, Any]:
        """The checks, by name, each as `attestory check ls --json` gives it."""
        return dict(self._version("HEAD").facts["checks"])

    def check(self) -> list[Verdict]:
        """Runs every check on the head, against the last release."""
        return [Verdict(**verdict) for verdict in reply(self._repo.check())["checks"]]

    def withhold(
        self,
        type: str,
        ids: Id | Iterable[Id],
        *,
        reason: str,
        local: bool = False,
        keep_out: bool = True,
    ) -> int:
        """Erases every version of some records for good, and gives how many versions there were.

        It commits their removal, and erases them from every site and remote that has been written
        to, unless `local`. If one is left it raises `ConflictError`, and can be called again. The
        ids of released records and the `reason` become public. Later data under the ids is always
        kept out, whatever `keep_out` is, until `set_access` opens them.
        """
        chosen = id_texts(self._version("HEAD"), type, many(ids))
        return int(
            reply(self._repo.withhold(type, chosen, reason, local, self._stamp()))["versions"]
        )

    def status(self) -> Status:
        """The branch, what is not pushed or released, and what is unfinished."""
        members = reply(self._repo.status())
        return Status(has_recovery_key=members.pop("hasRecoveryKey"), **members)

    def publish(
        self,
        site: Place | None = None,
        *,
        message: str | None = None,
        each: bool = False,
        downloads: bool | Literal["latest", "all"] | None = None,
        max_download_bytes: int | None = None,
        url: str | None = None,
        skip_checks: bool = False,
        no_release: bool = False,
        offline: bool = False,
        without_rules: bool = False,
        new_rows: Access | None = None,
    ) -> str:
        """Releases the head, and gives the last release's number. The first `site` is remembered.

        With `no_release`, it only erases from the site what has been withheld. The site remembers
        `downloads`, `max_download_bytes` and `url`, which is its public address. It first hears from
        the remotes what is private or withheld, unless `offline`.
        """
        if downloads not in (None, True, False, "latest", "all"):
            raise InputError('downloads is True, False, "latest" or "all"')
        arguments = to_json(
            site=None if site is None else destination_text(site),
            message=message,
            each=each,
            downloads=None if downloads is None else bool(downloads),
            every_release=downloads == "all" if isinstance(downloads, str) else None,
            max_download_bytes=max_download_bytes,
            url=url,
            skip_checks=skip_checks,
            no_release=no_release,
            offline=offline,
            without_rules=without_rules,
        )
        return str(reply(self._repo.publish(arguments, self._stamp(new_rows=new_rows)))["release"])

    def retract(self, rev: Rev, reason: str, *, site: Place | None = None) -> str:
        """Logs on the site that a release is wrong, and gives its number.

        It stays readable by that, with a warning, and dates and "latest" pass over it.
        """
        home = None if site is None else destination_text(site)
        done = self._repo.retract(rev_text(rev), text_of(reason, "reason"), home)
        return str(reply(done)["release"])


def open_repo(path: str) -> _native.Repo:
    return _native.Repo.open(path, signing_key_or_default(None))


def is_in_memory(frame: object) -> bool:
    """Whether all of a frame's rows are there already, as those of a query or a reader are not."""
    kinds = [("pyarrow", "Table"), ("pandas", "DataFrame"), ("polars", "DataFrame")]
    return any(
        isinstance(frame, getattr(sys.modules.get(module), name, ())) for module, name in kinds
    )


def to_stream(frame: object, stored: _native.Rows | None) -> tuple[object, list[str]]:
    """Something with an Arrow stream, and the names of the columns that were a pandas index."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if any(it and isinstance(frame, it.Series) for it in [pandas, polars]):
        raise InputError("a Series is one column, and not a table", ["call its to_frame() first"])
    if pandas and isinstance(frame, pandas.DataFrame):
        return _pandas.to_arrow(frame, stored)
    if polars and isinstance(frame, polars.DataFrame):
        return _polars.to_arrow(frame), []
    if not hasattr(frame, "__arrow_c_stream__"):
        hint = "give a frame of pandas or polars, a pyarrow table, a DuckDB relation or a path"
        steps = [f"call its {it}() first" for it in ["collect", "compute"] if hasattr(frame, it)]
        raise InputError(f"this {frame.__class__.__name__} has no Arrow stream", steps or [hint])
    return frame, []


def init(
    path: Place = ".", *, origin: str | None = None, signing_key: str | None = None
) -> DataSet:
    """Starts a data set in a folder, which is made if need be. `origin` names its log."""
    _native.Repo.init(destination_text(path), origin, signing_key_or_default(signing_key))
    return DataSet(path, signing_key=signing_key)


def clone(
    source: Place,
    path: Place,
    *,
    key: str | None = None,
    depth: int | None = None,
    types: str | Iterable[str] = (),
    drafts: bool = False,
    author: str | None = None,
) -> DataSet:
    """Makes a verified copy of a site, a remote or a data set, or of its last versions or some types.

    With `drafts`, it takes a remote's unsigned drafts even with a `key`, or from a static web host.
    """
    places = place_text(source), destination_text(path)
    reply(_native.Repo.clone(*places, key, depth, names(types, "types"), drafts))
    data = DataSet(path, author=author)
    if key is None:
        warn([f"the key {data.key} is pinned; compare it with the publisher's"])
    return data
