"""A folder of Parquet files that `pandas.read_parquet` can open at any moment.

Each writer replaces only files of its own, atomically. pyarrow takes a folder's columns from the file that
sorts first, so that place is held by a file with no rows and every column.
"""

import os
import uuid
import warnings
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from runner.results import schema
from runner.results.row import Row
from runner.spec.errors import ConfigError

ROWS_PER_FILE = 1000
COLUMNS_FILE = "00-columns.parquet"


class DamagedFileWarning(UserWarning):
    pass


class Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stem = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}"
        self._part = 0
        self._table = schema.to_table([])
        self._declared: pa.Schema | None = None

    def append(self, rows: Sequence[Row]) -> None:
        """Once this returns, the rows are on disk."""
        try:
            while rows:
                if len(self._table) == ROWS_PER_FILE:
                    self._part, self._table = self._part + 1, schema.to_table([])
                room = ROWS_PER_FILE - len(self._table)
                table = schema.concatenate([self._table, schema.to_table(rows[:room])])
                self._declare(table.schema)
                _replace(self._folder / f"{self._stem}-{self._part:03}.parquet", table)
                self._table, rows = table, rows[room:]
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise ConfigError(
                f"cannot write to {self._folder}: {reason}. The points reported so far are stored"
            ) from None

    def _declare(self, columns: pa.Schema) -> None:
        path = self._folder / COLUMNS_FILE
        if self._declared is not None and self._declared.equals(columns) and path.exists():
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / ".lock"):
            declared = list(_schemas([path]))
            merged = schema.union([*(declared or _schemas(files_in(self._folder))), columns])
            if not declared or not merged.equals(declared[0]):
                _replace(path, merged.empty_table())
        self._declared = columns


def _replace(path: Path, table: pa.Table) -> None:
    # Readers pass over a name that starts with a dot.
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            pq.write_table(table, file, compression="zstd")
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _schemas(paths: Sequence[Path]) -> Iterator[pa.Schema]:
    for path in paths:
        try:
            yield pq.read_schema(path)
        except (OSError, pa.ArrowException):
            continue


def files_in(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] not in "._"]
        found += [Path(parent, name) for name in names if name[0] not in "._" and name.endswith(".parquet")]
    return sorted(found)


def read(path: Path) -> pa.Table:
    """Every row of a file or a folder. A damaged file in a folder is named in a warning and passed over."""
    if not path.exists():
        raise ConfigError(f"there are no results at {path}")
    tables = []
    for file in files_in(path) if path.is_dir() else [path]:
        try:
            with pq.ParquetFile(file) as opened:
                if "schema_version" not in opened.schema_arrow.names:
                    raise pa.ArrowInvalid("it holds no results")
                tables.append(opened.read())
        except (OSError, pa.ArrowException) as error:
            if file == path:
                raise ConfigError(f"{file} cannot be read: {error}") from None
            warnings.warn(f"{file} cannot be read and is left out: {error}", DamagedFileWarning, stacklevel=3)
    return schema.concatenate(tables)
