"""The files of a results folder. pandas reads every one whose path has no part that starts with . or _.

pyarrow takes a folder's columns from the file that sorts first, so that file has no rows and every column.

A file with room for more rows has a ticket, and only the writer that removes the ticket may replace the file. Removing
a file succeeds once, even on a network's file system whose locks do not hold. A ticket bears its file's stamp, so a
copy is never added to: two files that had grown apart under one name could not be brought together again.
"""

import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from runner.results import schema

_PASSED_OVER = (".", "_")


def is_passed_over(name: str) -> bool:
    return name.startswith(_PASSED_OVER)


def files_in(folder: Path, on_error: Callable[[OSError], None] | None = None) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = [name for name in folders if not is_passed_over(name)]
        found += [Path(parent, name) for name in names if not is_passed_over(name) and name.endswith(".parquet")]
    return sorted(found)


def stamp(status: os.stat_result) -> str:
    """No copy of a file has the same, and nor has the file itself after any change."""
    return f"{status.st_ino}-{status.st_ctime_ns}-{status.st_size}"


def stamps_in(folder: Path) -> Iterator[tuple[Path, str]]:
    for file in files_in(folder):
        with suppress(OSError):
            yield file, stamp(file.stat())


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A reader sees all of the old content, or all of the new."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_table(path: Path, table: pa.Table) -> None:
    with replacing(path) as file:
        pq.write_table(table, file, compression="zstd")


COLUMNS_FILE = "00-columns.parquet"
# The files whose columns it is known to have, so that a large folder need not be read at each run.
_COVERED = ".covered"
_WORTH_NOTING = 16


def declare(folder: Path, columns: Iterable[pa.Schema]) -> None:
    path, wanted = folder / COLUMNS_FILE, schema.union(columns)
    if any(schema.union([declared, wanted]).equals(declared) for declared in _schemas([path])):
        return
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock", mode=0o666):
        declared = list(_schemas([path])) or list(_schemas(files_in(folder)))
        write_table(path, schema.union([*declared, wanted]).empty_table())


def declare_those_of_files(folder: Path) -> None:
    """Files may have been copied in from another folder, and its columns file over this one's."""
    stamps = dict(stamps_in(folder))
    covered = _covered(folder)
    if stamps.get(folder / COLUMNS_FILE) not in covered:
        covered = set()
    unread = [file for file, stamped in stamps.items() if stamped not in covered]
    if found := list(_schemas(unread)):
        declare(folder, found)
    if len(unread) > _WORTH_NOTING:
        with replacing(folder / _COVERED) as file:
            file.write(json.dumps([*stamps.values(), stamp((folder / COLUMNS_FILE).stat())]).encode())


def out_of_sight(place: Path) -> Path:
    """Where files that are no results can go instead, if pandas would try to read them at `place`."""
    real = place.resolve()
    for folder in (real, *real.parents):
        inner = real.relative_to(folder).parts
        if (folder / COLUMNS_FILE).is_file() and not any(map(is_passed_over, inner)):
            return folder.joinpath(f"_{inner[0] if inner else 'reports'}", *inner[1:])
    return place


def _covered(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / _COVERED).read_bytes()))
    except (OSError, ValueError, TypeError):
        return set()


def _schemas(paths: Iterable[Path]) -> Iterator[pa.Schema]:
    for path in paths:
        with suppress(OSError, pa.ArrowException):
            if "schema_version" in (columns := pq.read_schema(path)).names:
                yield columns


_TICKETS = ".vacancies"


def offer(file: Path) -> None:
    # Without a ticket, later rows only go to another file.
    with suppress(OSError):
        (tickets := file.with_name(_TICKETS)).mkdir(exist_ok=True)
        (tickets / f"{file.name}@{stamp(file.stat())}").touch()


def claims(folder: Path, preferred: Path | None) -> Iterator[Path]:
    """Each file is the caller's alone, until it offers it again."""
    tickets = [(folder / ticket.name.partition("@")[0], ticket) for ticket in (folder / _TICKETS).glob("*@*")]
    for file, ticket in sorted(tickets, key=lambda pair: (pair[0] == preferred, pair[0]), reverse=True):
        try:
            ticket.unlink()
            is_as_offered = ticket.name == f"{file.name}@{stamp(file.stat())}"
        except OSError:
            continue
        if is_as_offered:
            yield file
