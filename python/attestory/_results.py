"""What calls give back."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Changes:
    """What an edit or a merge did. There is no `commit` if nothing changed, or in a dry run."""

    version: str
    commit: str | None = None
    added: int = 0
    removed: int = 0
    changed: int = 0


@dataclass(frozen=True)
class Status:
    """Where a data set stands, as far as it knows without looking at any other place.

    `unreleased` counts commits, as does `unpushed` for each remote. `merging` is the commit whose
    merge has conflicts, and `unerased` has the places that an erasure has yet to reach.
    """

    branch: str
    commit: str
    latest: str | None
    unreleased: int
    unpushed: dict[str, int]
    merging: str | None
    unerased: list[str]
    has_recovery_key: bool


@dataclass(frozen=True)
class Verdict:
    """What came of a check. If it failed, `rows` has the first of the offending rows."""

    name: str
    passed: bool
    problem: str | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Proved:
    """What a proof shows: that a release has this record, or if not `present`, that it has none."""

    type: str
    id: str
    present: bool
    data: Any
    semver: str
    version: str
    as_of: str | None
    origin: str
    witnesses: list[str]

    def __bool__(self) -> bool:
        raise TypeError("a proof can show that a record is absent too; ask for .present")
