"""Runs a request's points. Each row is stored, whatever its verdict, and only then reported."""

import os
import queue
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from runner.execute.client import Worker
from runner.execute.events import Event, Notice, Started, Stored
from runner.execute.lane import run_lane
from runner.execute.preparation import Preparation, sharing_order
from runner.execute.rows import RowMaker
from runner.execute.sanitizer import require_sanitizer
from runner.results.row import Row
from runner.spec.errors import ConfigError
from runner.spec.points import Request, resolve_points
from runner.spec.settings import Settings

if TYPE_CHECKING:
    from runner.results.store import Writer

_STORE_EVERY_S = 1.0
_NO_GPU = "no NVIDIA GPU found, so this runs on the CPU emulator: it gives verdicts, but no times"

# None says that a lane has finished.
_Arrivals = queue.SimpleQueue[Row | Notice | BaseException | None]


def execute(request: Request) -> Generator[Event, None, None]:
    folder = Path(request.points[0].output)
    _check_writable(folder)
    yield from map(Notice, request.notices)
    by_device: dict[tuple[str, int | str], list[Settings]] = {}
    for point in request.points:
        by_device.setdefault((point.backend, point.device), []).append(point)
    recorder = _Recorder(folder)
    rows: RowMaker | None = None
    for (backend, index), asked in by_device.items():
        with Worker(backend, int(index)) as worker:
            rows = rows or RowMaker(request)
            recorder.open()
            device = worker.device
            if device.is_gpu and any(point.sanitize for point in asked):
                require_sanitizer()
            if backend == "auto" and not device.is_gpu:
                yield Notice(_NO_GPU)
            points, notices = resolve_points(request, asked, device)
            yield from map(Notice, notices)
            yield Started(device, len(points))
            with closing(Preparation(sharing_order(points, request.kernels), request.kernels, device)) as preparation:
                yield from recorder.record([run_lane(worker, preparation, rows)])


def _check_writable(folder: Path) -> None:
    """Before anything runs, so that no result is measured only to be lost."""
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    except OSError as error:
        raise ConfigError(f"output={folder}: {error.strerror}") from None
    if not existing.is_dir():
        raise ConfigError(f"output={folder}: {existing} is a file, and results need a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise ConfigError(f"output={folder}: {existing} cannot be written to")


def _forward(lane: Iterator[Row | Notice], arrivals: _Arrivals) -> None:
    try:
        for item in lane:
            arrivals.put(item)
        arrivals.put(None)
    except BaseException as error:
        arrivals.put(error)


class _Recorder:
    """Stores rows in batches, about once a second, as each write replaces a whole file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: Writer | None = None
        self._pending: list[Row] = []
        self._told: set[Notice] = set()

    def open(self) -> "Writer":
        # pyarrow is slow to import; by now that overlaps the worker's start.
        from runner.results.store import Writer

        self._writer = self._writer or Writer(self._folder)
        return self._writer

    def record(self, lanes: Sequence[Iterator[Row | Notice]]) -> Iterator[Event]:
        arrivals = _Arrivals()
        for lane in lanes:
            threading.Thread(target=_forward, args=(lane, arrivals), daemon=True).start()
        running, next_store = len(lanes), 0.0
        try:
            while running:
                try:
                    item = arrivals.get(timeout=max(next_store - time.monotonic(), 0) if self._pending else None)
                except queue.Empty:
                    pass
                else:
                    running -= item is None
                    yield from self._accept(item)
                if self._pending and (not running or time.monotonic() >= next_store):
                    yield from self._store()
                    next_store = time.monotonic() + _STORE_EVERY_S
        finally:
            self._store()

    def _accept(self, item: Row | Notice | BaseException | None) -> Iterator[Event]:
        if isinstance(item, BaseException):
            yield from self._store()
            raise item
        if isinstance(item, dict):
            self._pending.append(item)
        elif item and item not in self._told:
            self._told.add(item)
            yield item

    def _store(self) -> list[Stored]:
        rows, self._pending = self._pending, []
        self.open().append(rows)
        return list(map(Stored, rows))
