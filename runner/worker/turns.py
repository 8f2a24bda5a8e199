"""Lets the runs on one machine take turns on a GPU, a point at a time, so that none spoils another's timings."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from runner.spec.errors import ConfigError

_PATIENCE_S = 5.0
_RETRY_S = 0.002


@contextmanager
def turn(gpu: str, on_long_wait: Callable[[], None]) -> Iterator[None]:
    """The system drops these locks with the process, however it ends."""
    with ExitStack() as held:
        # Whoever waits holds the first lock, so the run that has just had its turn cannot take the next one too.
        with _locked(f"{gpu}.next", on_long_wait):
            held.enter_context(_locked(f"{gpu}.now", on_long_wait))
        yield


@contextmanager
def _locked(name: str, on_long_wait: Callable[[], None]) -> Iterator[None]:
    # Not TMPDIR, which differs between users and between jobs.
    path = Path(os.environ.get("RUNNER_LOCK_DIR") or "/tmp", f"kernel-experiment-runner-{name}")
    with ExitStack() as opened:
        try:
            descriptor = _open_for_all(path)
            opened.callback(os.close, descriptor)
            _acquire(descriptor, on_long_wait)
        except OSError as error:
            raise ConfigError(f"cannot lock {path} ({error.strerror}): set RUNNER_LOCK_DIR to another folder") from None
        yield


def _open_for_all(path: Path) -> int:
    """Read-only, as the file may be another user's; filelock would want to write to it."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    os.fchmod(descriptor, 0o444)
    return descriptor


def _acquire(descriptor: int, on_long_wait: Callable[[], None]) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_RETRY_S)
    on_long_wait()
    return fcntl.flock(descriptor, fcntl.LOCK_EX)
