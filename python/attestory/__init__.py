"""Version control for data sets that anyone can verify.

`open` gives a `Site` or a `DataSet`. Either gives any version of a type as a `Table`, which pandas,
polars, pyarrow, DuckDB and Dask can read. Whatever comes from a site has been verified.
"""

from ._data_set import DataSet, clone, init
from ._errors import (
    CheckError,
    ConflictError,
    Error,
    ForbiddenError,
    InputError,
    MissingPackageError,
    Note,
    NotFoundError,
    StorageError,
    VerificationError,
)
from ._native import __version__
from ._opening import open, verify
from ._reader import Reader, Site
from ._results import Changes, Proved, Status, Verdict
from ._table import Table

__all__ = [
    "Changes",
    "CheckError",
    "ConflictError",
    "DataSet",
    "Error",
    "ForbiddenError",
    "InputError",
    "MissingPackageError",
    "NotFoundError",
    "Note",
    "Proved",
    "Reader",
    "Site",
    "Status",
    "StorageError",
    "Table",
    "Verdict",
    "VerificationError",
    "__version__",
    "clone",
    "init",
    "open",
    "verify",
]
