"""Keeps a cache within its size. Its items are folders named by a digest, and the least recently used go first."""

import fcntl
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_ITEM = re.compile(r"[0-9a-f]{32}")
# A process locks one byte of this file for each item that it has used, until it ends.
_IN_USE = "in-use"
# A line for each addition since the cache was last measured, which takes long.
_ADDED = "added"
_MEASURED_EVERY = 0.1

# Such locks do not tell a process's threads apart.
_used_here: set[Path] = set()
_deciding = threading.Lock()


@cache
def _locks(folder: Path) -> int:
    """Never closed, as that would drop them."""
    folder.mkdir(parents=True, exist_ok=True)
    return os.open(folder / _IN_USE, os.O_RDWR | os.O_CREAT, 0o666)


def _lock(item: Path, how: int) -> None:
    fcntl.lockf(_locks(item.parent), how, 1, int(item.name[:15], 16))


def use(item: Path) -> None:
    """It is not evicted while this process lives. A cache that cannot be written to loses nothing anyway."""
    with _deciding, suppress(OSError):
        _used_here.add(item)
        _lock(item, fcntl.LOCK_SH)
        os.utime(item)


def note_growth(item: Path, limit: int, mark: str) -> None:
    """`item` has just been added to. Items have a file called `mark`, and nothing else beside them is touched."""
    with suppress(OSError):
        is_measured = (log := item.with_name(_ADDED)).exists()
        with log.open("a") as file:
            file.write(f"{_disk_bytes(item)}\n")
        growth = sum(map(int, re.findall(rb"\d{1,18}", log.read_bytes())))
        if growth > _MEASURED_EVERY * limit or not is_measured:
            log.write_bytes(b"")
            _shrink(sorted(_items(item.parent, mark)), (1 - _MEASURED_EVERY) * limit)


def _shrink(items: list[tuple[float, int, Path]], most: float) -> None:
    total = sum(nbytes for _, nbytes, _ in items)
    for _, nbytes, item in items:
        if total > most and _evicted(item):
            total -= nbytes


def _items(folder: Path, mark: str) -> Iterator[tuple[float, int, Path]]:
    for item in folder.iterdir():
        with suppress(OSError):
            if _ITEM.fullmatch(item.name) and (item / mark).exists():
                yield item.stat().st_mtime, _disk_bytes(item), item


def _evicted(item: Path) -> bool:
    with _deciding, suppress(OSError):
        if item not in _used_here:
            _lock(item, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(item, ignore_errors=True)
            _lock(item, fcntl.LOCK_UN)
            return True
    return False


def _disk_bytes(folder: Path) -> int:
    return 512 * sum(path.lstat().st_blocks for path in (folder, *folder.rglob("*")))
