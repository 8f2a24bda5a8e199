"""Keeps a worker from one Python call to the next, which spares the second the start of the driver and of PyTorch."""

import os
import sys
import threading
from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass

from runner.worker.process import WorkerProcess

# It changes with each test, and means nothing to a worker.
_IGNORED = "PYTEST_CURRENT_TEST"


@dataclass(frozen=True)
class Idle:
    """`backends` are the values of that key which it serves."""

    process: WorkerProcess
    backends: Collection[str]
    started_in: Hashable


_lock = threading.Lock()
# By the device's index.
_kept: dict[int, Idle] = {}


def surroundings() -> Hashable:
    """What a worker inherits as it starts, and so must still be the same for it to serve."""
    streams = []
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            streams.append((status.st_dev, status.st_ino))
    environment = frozenset(each for each in os.environ.items() if each[0] != _IGNORED)
    return environment, tuple(map(os.path.abspath, sys.path)), tuple(streams)


def keep(index: int, worker: Idle) -> None:
    with _lock:
        replaced, _kept[index] = _kept.get(index), worker
    if replaced:
        replaced.process.dismiss()


def take(backend: str, index: int) -> WorkerProcess | None:
    with _lock:
        worker = _kept.pop(index, None)
    if worker and not (
        backend in worker.backends and worker.process.is_running and worker.started_in == surroundings()
    ):
        worker.process.kill()
        return None
    return worker.process if worker else None


def dismiss_all() -> None:
    with _lock:
        while _kept:
            _kept.popitem()[1].process.kill()


def _forget_all() -> None:
    """A forked child must not talk to its parent's workers, nor keep their sockets open."""
    while _kept:
        _kept.popitem()[1].process.connection.close()


os.register_at_fork(after_in_child=_forget_all)
