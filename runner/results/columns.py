"""pyarrow takes a folder's columns from the file that sorts first, so that one has no rows and every column."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from runner.results import schema
from runner.results.folder import files_in, is_passed_over, replacing, stamp, stamps_in, write_table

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
