"""Stores the rows of evaluated points, and only then passes them on."""

import os
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from runner.spec.errors import FAILED, ConfigError
from runner.sweep.events import Evaluated, Event, Notice, Stored
from runner.sweep.pool import EventQueue

if TYPE_CHECKING:
    from runner.results.store import Writer

# Each write replaces a whole file, so rows wait for company. A failure waits less.
_STORE_EVERY_S = 1.0
_STORE_FAILURES_EVERY_S = 0.2
# By then the worker has its first point.
_IDLE_AFTER_S = 0.04


def check_writable(folder: Path) -> None:
    """Before anything runs, so that no result is measured only to be lost."""
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    except OSError as error:
        raise ConfigError(f"output={folder}: {error.strerror}") from None
    if not existing.is_dir():
        raise ConfigError(f"output={folder}: {existing} is a file, and results need a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise ConfigError(f"output={folder}: {existing} cannot be written to")


class Recorder:
    def __init__(self, folder: Path, sweep_id: str) -> None:
        check_writable(folder)
        self._folder, self._sweep_id = folder, sweep_id
        self._pending: list[Evaluated] = []
        self._told: set[Notice] = set()
        self._stored_at = self._due = 0.0

    @cached_property
    def _writer(self) -> "Writer":
        # pyarrow is slow to import, so that waits until the worker is busy.
        from runner.results.store import Writer

        return Writer(self._folder, self._sweep_id)

    def record(self, events: EventQueue) -> Iterator[Event]:
        try:
            if item := events.take(_IDLE_AFTER_S):
                yield from self._accept(item)
            _ = self._writer
            while not events.finished:
                try:
                    item = events.take(max(self._due - time.monotonic(), 0) if self._pending else None)
                except Exception:
                    yield from self._store()
                    raise
                if item:
                    yield from self._accept(item)
                if self._pending and (events.finished or time.monotonic() >= self._due):
                    yield from self._store()
        finally:
            self._store()

    def _accept(self, item: Evaluated | Notice) -> Iterator[Event]:
        if isinstance(item, Notice):
            if item not in self._told:
                self._told.add(item)
                yield item
        elif item.resumed:
            yield Stored(item.row, item.point, resumed=True)
        else:
            self._pending.append(item)
            if item.row["status"] in FAILED:
                self._due = self._stored_at + _STORE_FAILURES_EVERY_S

    def _store(self) -> list[Stored]:
        stored, self._pending = self._pending, []
        self._writer.append([entry.row for entry in stored])
        self._stored_at = time.monotonic()
        self._due = self._stored_at + _STORE_EVERY_S
        return [Stored(entry.row, entry.point) for entry in stored]
