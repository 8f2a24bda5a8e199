"""Threads for compiles that may turn out not to be wanted. Python waits for its threads at exit, so these must end."""

import subprocess
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from time import monotonic

import psutil

POLL_S = 0.1
_closed: ContextVar[threading.Event | None] = ContextVar("closed", default=None)


class CompilePool(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        self._closed = threading.Event()
        super().__init__(threads, initializer=_closed.set, initargs=(self._closed,))

    def close(self) -> None:
        """Drops the compiles that wait, and stops those under way."""
        self._closed.set()
        self.shutdown(wait=False, cancel_futures=True)


def stop_if_unwanted() -> None:
    """Raises in a thread of a closed pool."""
    if (closed := _closed.get()) and closed.is_set():
        raise CancelledError


def output_of(process: subprocess.Popen[bytes], limit_s: float) -> bytes | None:
    """None if it does not end in time. However the wait ends, the process and its children are gone."""
    deadline = monotonic() + limit_s
    try:
        while monotonic() < deadline:
            stop_if_unwanted()
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=POLL_S)[0]
        return None
    finally:
        if process.poll() is None:
            _kill_tree(psutil.Process(process.pid))


def _kill_tree(process: psutil.Process) -> None:
    """Not by a process group of its own, which the terminal's signals would miss."""
    with suppress(psutil.Error):
        # Or it could start its next step between the listing and the kill.
        process.suspend()
        for child in process.children():
            _kill_tree(child)
        process.kill()
