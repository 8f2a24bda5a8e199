"""The files of a results folder. pandas reads every one whose path has no part that starts with . or _."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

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
