"""A folder of Parquet files that `pandas.read_parquet` can open at any moment.

Each writer replaces only files of its own, atomically. pyarrow takes a folder's columns from the file that
sorts first, so that place is held by a file with no rows and every column.
"""

import os
import uuid
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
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

# Is told of each file that is left out.
OnDamage = Callable[[str], None]


class DamagedFileWarning(UserWarning):
    pass


class Writer:
    def __init__(self, folder: Path, sweep_id: str) -> None:
        self._folder = folder
        self._stem = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{sweep_id}-{uuid.uuid4().hex[:8]}"
        self._part = 0
        self._table = schema.to_table([])
        self._declared: pa.Schema | None = None

    def append(self, rows: Sequence[Row]) -> None:
        """Once this returns, the rows are on disk."""
        with self._explained():
            while rows:
                if len(self._table) == ROWS_PER_FILE:
                    self._part, self._table = self._part + 1, schema.to_table([])
                room = ROWS_PER_FILE - len(self._table)
                table = schema.concatenate([self._table, schema.to_table(rows[:room])])
                self._declare(table.schema)
                _replace(self._folder / f"{self._stem}-{self._part:03}.parquet", table)
                self._table, rows = table, rows[room:]

    def announce(self, rows: Sequence[Row]) -> None:
        """Adds these rows' columns to the folder, so that whoever writes them later touches no shared file."""
        with self._explained():
            self._declare(schema.to_table(rows).schema)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise ConfigError(
                f"cannot write to {self._folder}: {reason}. The points reported so far are stored; "
                "resume=true goes on from there"
            ) from None

    def _declare(self, columns: pa.Schema) -> None:
        path = self._folder / COLUMNS_FILE
        if self._declared is not None and self._declared.equals(columns) and path.exists():
            return
        if not any(schema.union([declared, columns]).equals(declared) for declared in _schemas([path])):
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / ".lock"):
                declared = list(_schemas([path])) or list(_schemas(files_in(self._folder)))
                _replace(path, schema.union([*declared, columns]).empty_table())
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


def files_of_sweep(folder: Path, sweep_id: str) -> list[Path]:
    return sorted(folder.glob(f"[0-9]*-{sweep_id}-*.parquet"))


def read_file(file: Path, without: Collection[str] = ()) -> pa.Table:
    """The columns named in `without` are not read."""
    try:
        with pq.ParquetFile(file) as opened:
            names = opened.schema_arrow.names
            if "schema_version" not in names:
                raise pa.ArrowInvalid("it holds no results")
            return opened.read([name for name in names if name not in without])
    except (OSError, ValueError, pa.ArrowException) as error:
        raise ConfigError(f"{file} cannot be read: {error}") from None


def _warn(message: str) -> None:
    warnings.warn(message, DamagedFileWarning, stacklevel=4)


def read(path: Path, on_damage: OnDamage = _warn, without: Collection[str] = ()) -> pa.Table:
    """Every row of a file or a folder. The columns named in `without` are left null."""
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        raise ConfigError(f"there are no results at {path}")
    if not path.is_dir():
        return schema.concatenate([read_file(path, without)])
    tables = []
    for file in files_in(path):
        try:
            tables.append(read_file(file, without))
        except ConfigError as error:
            on_damage(f"{str(error).rstrip('.')}; it is left out")
    return schema.concatenate(tables)


def rows_of(table: pa.Table) -> list[Row]:
    rows: list[Row] = table.to_pylist()
    return rows
