"""Lets the runs on one machine take turns on a GPU, a point at a time, so that none spoils another's timings."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from runner.files.locks import lock_path, open_for_all, try_lock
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
