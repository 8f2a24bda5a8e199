"""Keeps a worker from one Python call to the next, which spares the second the start of the driver and of PyTorch."""

import os
import sys
import threading
from collections.abc import Hashable
from contextlib import suppress

from runner.worker.process import WorkerProcess

# It changes with each test, and means nothing to a worker.
_IGNORED = "PYTEST_CURRENT_TEST"

_lock = threading.Lock()
_kept: dict[Hashable, tuple[Hashable, WorkerProcess]] = {}


def surroundings() -> Hashable:
    """What a worker inherits as it starts, and so must still be the same for it to serve."""
    streams = []
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            streams.append((status.st_dev, status.st_ino))
    environment = frozenset(each for each in os.environ.items() if each[0] != _IGNORED)
    return environment, tuple(map(os.path.abspath, sys.path)), tuple(streams)


def keep(device: Hashable, started_in: Hashable, process: WorkerProcess) -> None:
    with _lock:
        replaced, _kept[device] = _kept.get(device), (started_in, process)
    if replaced:
        replaced[1].dismiss()


def take(device: Hashable) -> WorkerProcess | None:
    with _lock:
        started_in, process = _kept.pop(device, (None, None))
    if process and not (process.is_running and started_in == surroundings()):
        process.kill()
        return None
    return process


def dismiss_all() -> None:
    with _lock:
        while _kept:
            _kept.popitem()[1][1].kill()


def _forget_all() -> None:
    """A forked child must not talk to its parent's workers, nor keep their sockets open."""
    while _kept:
        _kept.popitem()[1][1].connection.close()


os.register_at_fork(after_in_child=_forget_all)
