"""Counts the workers that have a GPU open. They take turns, so they disturb nothing.

Each holds the lock of one numbered seat. NVML's process ids would not do: in a container they are the host's.
"""

import fcntl
import itertools
import os
from contextlib import suppress
from pathlib import Path

from runner.files.locks import lock_path, open_for_all, try_lock

# By the GPU's UUID: the descriptor of this process's seat.
_seats: dict[str, int] = {}


def attend(gpu: str) -> None:
    """Before its context is opened. A folder that takes no locks is reported with the first turn."""
    with suppress(OSError):
        for seat in () if gpu in _seats else itertools.count():
            if try_lock(descriptor := open_for_all(lock_path(f"{gpu}.{seat}"))):
                _seats[gpu] = descriptor
                return
            os.close(descriptor)


def leave_all() -> None:
    while _seats:
        os.close(_seats.popitem()[1])


def other_workers(gpu: str) -> int:
    count = 0
    with suppress(OSError):
        for path in itertools.takewhile(Path.exists, (lock_path(f"{gpu}.{seat}") for seat in itertools.count())):
            with os.fdopen(open_for_all(path)) as file:
                count += not try_lock(file.fileno(), fcntl.LOCK_SH)
    return max(count - (gpu in _seats), 0)
