"""How the runs on one machine share a GPU, whoever's they are. They meet in lock files.

A run holds the GPU lock for one point at a time, so that none disturbs another's timings. Each worker that has the GPU
open also locks one numbered file, by which the others count it. NVML's process ids would not do for that: in a
container they are the host's.
"""

import fcntl
import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from runner.files.paths import typed_path
from runner.spec.errors import ConfigError

_FLAGS = os.O_NOFOLLOW | os.O_NONBLOCK


def lock_path(name: str) -> Path:
    # Not TMPDIR, which differs between users and between jobs.
    return typed_path(os.environ.get("RUNNER_LOCK_DIR") or "/tmp") / f"kernel-experiment-runner-{name}"


def open_for_all(path: Path) -> int:
    """For writing where that is allowed, as NFS grants an exclusive lock on nothing less."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        try:
            return os.open(path, os.O_RDWR | _FLAGS)
        except PermissionError:
            # The first release made them read-only.
            descriptor = os.open(path, os.O_RDONLY | _FLAGS)
        if os.fstat(descriptor).st_uid != os.geteuid():
            return descriptor
    os.fchmod(descriptor, 0o666)
    os.close(descriptor)
    return os.open(path, os.O_RDWR | _FLAGS)


def try_lock(descriptor: int, how: int = fcntl.LOCK_EX) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, how | fcntl.LOCK_NB)
        return True
    return False


_PATIENCE_S = 5.0
_RETRY_S = 0.002


@contextmanager
def locked_gpu(gpu: str, on_long_wait: Callable[[], None]) -> Iterator[None]:
    """The system drops these locks with the process, however it ends."""
    with ExitStack() as held:
        # Whoever waits holds the first lock, so the run that has just had its turn cannot take the next one too.
        with _locked(f"{gpu}.next", on_long_wait):
            held.enter_context(_locked(f"{gpu}.now", on_long_wait))
        yield


@contextmanager
def _locked(name: str, on_long_wait: Callable[[], None]) -> Iterator[None]:
    path = lock_path(name)
    with ExitStack() as opened:
        try:
            descriptor = open_for_all(path)
            opened.callback(os.close, descriptor)
            _acquire(descriptor, on_long_wait)
        except OSError as error:
            raise ConfigError(f"cannot lock {path} ({error.strerror}): set RUNNER_LOCK_DIR to another folder") from None
        yield


def _acquire(descriptor: int, on_long_wait: Callable[[], None]) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline:
        if try_lock(descriptor):
            return
        time.sleep(_RETRY_S)
    on_long_wait()
    fcntl.flock(descriptor, fcntl.LOCK_EX)


# By the GPU's UUID: the descriptor of the numbered file that this process has locked.
_own_files: dict[str, int] = {}


def count_this_worker(gpu: str) -> None:
    """Before its context is opened. A folder that takes no locks is reported by locked_gpu."""
    with suppress(OSError):
        for number in () if gpu in _own_files else itertools.count():
            if try_lock(descriptor := open_for_all(lock_path(f"{gpu}.{number}"))):
                _own_files[gpu] = descriptor
                return
            os.close(descriptor)


def stop_counting() -> None:
    while _own_files:
        os.close(_own_files.popitem()[1])


def other_workers(gpu: str) -> int:
    count = 0
    with suppress(OSError):
        for path in itertools.takewhile(Path.exists, (lock_path(f"{gpu}.{number}") for number in itertools.count())):
            with os.fdopen(open_for_all(path)) as file:
                count += not try_lock(file.fileno(), fcntl.LOCK_SH)
    return max(count - (gpu in _own_files), 0)
