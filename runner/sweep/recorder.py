"""Stores the lanes' rows, and only then passes them on."""

import os
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from runner.spec.errors import FAILED, ConfigError
from runner.sweep.events import Event, Notice, Stored
from runner.sweep.lane import Lane

if TYPE_CHECKING:
    from runner.results.store import Writer

# Each write replaces a whole file, so rows wait for company. A failure waits less.
_STORE_EVERY_S = 1.0
_STORE_FAILURES_EVERY_S = 0.2

# None says that a lane has finished.
_Arrival = Stored | Notice | BaseException | None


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


def _drive(lane: Lane, arrivals: "queue.SimpleQueue[_Arrival]") -> None:
    try:
        lane.run(arrivals.put)
        arrivals.put(None)
    except BaseException as error:
        arrivals.put(error)


class Recorder:
    def __init__(self, folder: Path, sweep_id: str) -> None:
        self._folder, self._sweep_id = folder, sweep_id
        self._pending: list[Stored] = []
        self._told: set[Notice] = set()
        self._stored_at = self._due = 0.0

    @cached_property
    def writer(self) -> "Writer":
        # pyarrow is slow to import; by now that overlaps the worker's start.
        from runner.results.store import Writer

        return Writer(self._folder, self._sweep_id)

    def record(self, lanes: Sequence[Lane]) -> Iterator[Event]:
        arrivals: queue.SimpleQueue[_Arrival] = queue.SimpleQueue()
        for lane in lanes:
            threading.Thread(target=_drive, args=(lane, arrivals), daemon=True).start()
        running = len(lanes)
        try:
            while running:
                try:
                    item = arrivals.get(timeout=max(self._due - time.monotonic(), 0) if self._pending else None)
                except queue.Empty:
                    pass
                else:
                    running -= item is None
                    yield from self._accept(item)
                if self._pending and (not running or time.monotonic() >= self._due):
                    yield from self._store()
        finally:
            self._store()

    def _accept(self, item: _Arrival) -> Iterator[Event]:
        if isinstance(item, BaseException):
            yield from self._store()
            raise item
        if isinstance(item, Notice) and item not in self._told:
            self._told.add(item)
            yield item
        elif isinstance(item, Stored) and item.resumed:
            yield item
        elif isinstance(item, Stored):
            self._pending.append(item)
            if item.row["status"] in FAILED:
                self._due = self._stored_at + _STORE_FAILURES_EVERY_S

    def _store(self) -> list[Stored]:
        stored, self._pending = self._pending, []
        self.writer.append([each.row for each in stored])
        self._stored_at = time.monotonic()
        self._due = self._stored_at + _STORE_EVERY_S
        return stored
