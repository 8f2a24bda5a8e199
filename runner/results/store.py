"""A folder of Parquet files that `pandas.read_parquet` can open at any moment.

Rows are added by replacing one file atomically, and never move to another, so no reader misses one or sees it twice.
"""

import os
import uuid
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from runner.results import schema
from runner.results.folder import (
    COLUMNS_FILE,
    claims,
    declare,
    declare_those_of_files,
    files_in,
    offer,
    stamps_in,
    write_table,
)
from runner.results.row import Row
from runner.spec.errors import ConfigError

ROWS_PER_FILE = 1000

# Is told of each file or folder that cannot be read. Unless it raises, the rest is read.
OnDamage = Callable[[str], None]


class DamagedFileWarning(UserWarning):
    pass


class Writer:
    """Fills the files that earlier writers have left with room, so that many small runs cost what one sweep does."""

    def __init__(self, folder: Path, sweep_id: str) -> None:
        self._folder = folder
        self._stem = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{sweep_id}-{uuid.uuid4().hex[:8]}"
        self._files_begun = 0
        self._last: Path | None = None
        self._declared: pa.Schema | None = None

    def append(self, rows: Sequence[Row]) -> None:
        """Once this returns, the rows are on disk."""
        if not rows:
            return
        with self._explained():
            self._declare((table := schema.to_table(rows)).schema)
            while len(table):
                self._last, held = self._file_with_room(table.schema)
                room = ROWS_PER_FILE - len(held)
                write_table(self._last, schema.concatenate([held, table.slice(0, room)]))
                if len(table) < room:
                    offer(self._last)
                table = table.slice(room)

    def announce(self, rows: Sequence[Row]) -> None:
        """Adds these rows' columns to the folder, so that whoever writes them later needs no lock."""
        with self._explained():
            self._declare(schema.to_table(rows).schema)

    def _file_with_room(self, added: pa.Schema) -> tuple[Path, pa.Table]:
        for file in claims(self._folder, self._last):
            try:
                held = read_file(file)
            except ConfigError:
                continue
            if schema.agree(held.schema, added):
                return file, held
            offer(file)
        self._files_begun += 1
        return self._folder / f"{self._stem}-{self._files_begun - 1:03}.parquet", added.empty_table()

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

    def _declare(self, added: pa.Schema) -> None:
        if self._declared is None:
            declare_those_of_files(self._folder)
        if not (self._declared and self._declared.equals(added) and (self._folder / COLUMNS_FILE).exists()):
            declare(self._folder, [added])
        self._declared = added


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


def left_out(damage: str) -> str:
    return f"{damage}; it is left out"


def _warn(damage: str) -> None:
    warnings.warn(left_out(damage), DamagedFileWarning, stacklevel=4)


def read(path: Path, on_damage: OnDamage = _warn, without: Collection[str] = ()) -> pa.Table:
    """Every row of a file or a folder. The columns named in `without` are left null."""
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        raise ConfigError(f"there are no results at {path}")
    if not path.is_dir():
        return schema.concatenate([read_file(path, without)])
    tables = []
    for file in files_in(path, lambda error: on_damage(f"{error.filename} cannot be read: {error.strerror}")):
        try:
            tables.append(read_file(file, without))
        except ConfigError as error:
            on_damage(str(error).rstrip("."))
    return schema.concatenate(tables)


def rows_of(table: pa.Table) -> list[Row]:
    rows: list[Row] = table.to_pylist()
    return rows


_ALL_BUT_IDS = set(schema.SCHEMA.names) - {"run_id", "sweep_id"}


def _of_sweep(table: pa.Table, sweep_id: str) -> pa.Table:
    return table.filter(pc.field("sweep_id") == sweep_id)


def run_ids_of(folder: Path, sweep_id: str) -> set[str]:
    return set(_of_sweep(read(folder, lambda _: None, _ALL_BUT_IDS), sweep_id)["run_id"].to_pylist())


class NewRows:
    """Those that are stored after this is made."""

    def __init__(self, folder: Path, sweep_id: str) -> None:
        self._folder, self._sweep_id = folder, sweep_id
        self._read = dict(stamps_in(folder))
        self.taken: set[str] = set()

    def take(self) -> Iterator[Row]:
        for file, stamped in stamps_in(self._folder):
            if self._read.get(file) == stamped:
                continue
            try:
                table = _of_sweep(read_file(file), self._sweep_id)
            except ConfigError:
                # On NFS, a file that another host replaces goes stale under its reader.
                continue
            self._read[file] = stamped
            for place, run_id in enumerate(table["run_id"].to_pylist()):
                if run_id not in self.taken:
                    self.taken.add(run_id)
                    yield from rows_of(table.slice(place, 1))
