"""Rows, and the ways to read them."""

import html
from numbers import Integral
from typing import TYPE_CHECKING, Any, cast

from . import _dask, _native, _pandas, _polars
from ._arguments import shown_place
from ._errors import InputError, require
from ._version import Query, Scan, Version

if TYPE_CHECKING:
    import dask.dataframe
    import pandas
    import polars
    import pyarrow

ROWS_SHOWN, COLUMNS_SHOWN, CHARACTERS_SHOWN = 10, 30, 60


class Table:
    """The rows of a type at one version, or of a query. It can be read any number of times.

    Anything that takes an Arrow stream reads it in bounded memory and in order of id, as DuckDB does.
    """

    def __init__(self, version: Version, source: Scan | Query) -> None:
        self._version, self._source = version, source

    @property
    def _rows(self) -> _native.Rows:
        return self._source.rows()

    @property
    def semver(self) -> str | None:
        """The release that it is of, such as "v1.2.0", unless its commit has not been released."""
        return cast(str | None, self._version.facts["semver"])

    @property
    def commit(self) -> str:
        """The id of the commit that it is of."""
        return cast(str, self._version.facts["commit"])

    @property
    def version(self) -> str:
        """The hash of that commit's data."""
        return cast(str, self._version.facts["version"])

    @property
    def as_of(self) -> str | None:
        """When its data was true, as the publisher claims."""
        return cast(str | None, self._version.facts["as_of"])

    @property
    def retracted(self) -> str | None:
        """The publisher's reason, if its release has been retracted."""
        return cast(str | None, (self._version.facts["retracted"] or {}).get("reason"))

    @property
    def withheld(self) -> int | None:
        """How many records it leaves out because they are withheld. A query only notes that it did."""
        return self._source.handle.get().withheld if isinstance(self._source, Scan) else None

    @property
    def num_rows(self) -> int | None:
        """How many rows it has, unless it is of a query."""
        return self._source.handle.get().num_rows if isinstance(self._source, Scan) else None

    @property
    def columns(self) -> list[str]:
        """The names of its columns."""
        return [name for name, _ in self._rows.columns()]

    @property
    def citation(self) -> str:
        """A sentence that cites its version. That of a query is its `at`, whatever else it reads.

        If no one version has every type as it was on that date, there is a line for each type.
        """
        return self._version.native.citation(shown_place(self._version.address()))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        return self._rows.__arrow_c_schema__()

    def to_arrow(self, limit: int | None = None) -> "pyarrow.Table":
        """All its rows, or the first so many by id, as a pyarrow table in the order of its key."""
        return require("pyarrow").table(self._source.load(checked(limit)))

    def to_pandas(self, limit: int | None = None) -> "pandas.DataFrame":
        """The same in pandas. An integer column with gaps is nullable, and a named index is one again."""
        rows = self._source.load(checked(limit))
        frame = _pandas.to_frame(rows, None)
        return _pandas.with_labels(frame, rows) if isinstance(self._source, Scan) else frame

    def to_polars(self, limit: int | None = None) -> "polars.DataFrame":
        """The same in polars."""
        return _polars.to_frame(self._source.load(checked(limit)), None)

    def scan_polars(self) -> "polars.LazyFrame":
        """A lazy frame. Only the columns that it uses are read, and the leaves that its key allows."""
        return _polars.lazy_frame(self._source)

    def to_dask(self, partitions: int | None = None) -> "dask.dataframe.DataFrame":
        """A Dask frame with a partition for each range of ids, which a worker reads and verifies alone.

        By default there is one for each half a million rows.
        """
        if not isinstance(self._source, Scan):
            raise InputError("only a type's own table has ranges of ids", ["use to_pandas()"])
        return _dask.to_frame(self._source, partitions)

    def _title(self) -> str:
        at = self.semver or f"commit {self.commit[:12]}"
        at += "" if self.retracted is None else " (retracted)"
        if not isinstance(self._source, Scan):
            return f"a query at {at}"
        opened = self._source.handle.get()
        rows = "1 row" if opened.num_rows == 1 else f"{opened.num_rows:,} rows"
        withheld = f", and {opened.withheld:,} withheld" if opened.withheld else ""
        return f"{self._source.type} at {at}: {rows}{withheld}"

    def __repr__(self) -> str:
        return f"<attestory.Table {self._title()!r}, with {self.columns!r}>"

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[Any]) -> str:
            shown = [shortened(cell or "") for cell in cells[:COLUMNS_SHOWN]]
            shown += ["…"] * (len(cells) > COLUMNS_SHOWN)
            return "<tr>" + "".join(f"<{tag}>{html.escape(it)}</{tag}>" for it in shown) + "</tr>"

        body = "".join(line("td", row) for row in self._rows.texts(ROWS_SHOWN))
        # A notebook would take the text between two dollar signs for mathematics.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(self._title())}'
            f"</caption><thead>{line('th', self.columns)}</thead><tbody>{body}</tbody></table>"
        )


def checked(limit: int | None) -> int | None:
    if limit is not None and not (isinstance(limit, Integral) and limit >= 0):
        raise InputError(f"limit must be a number of rows, and is {limit!r}")
    return limit


def shortened(text: str) -> str:
    return text if len(text) <= CHARACTERS_SHOWN else text[:CHARACTERS_SHOWN] + "…"
