"""Threads for compiles that may turn out not to be wanted. Python waits for its threads at exit, so these must end."""

import subprocess
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from time import monotonic
from typing import Any, TypeVar

import psutil

T = TypeVar("T")

POLL_S = 0.1
_closed: ContextVar[threading.Event | None] = ContextVar("closed", default=None)


class CompilePool:
    """Not a ThreadPoolExecutor, which takes no work once the main thread has ended."""

    def __init__(self, threads: int) -> None:
        self._closed, self._lock, self._unstarted = threading.Event(), threading.Lock(), threads
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()

    def submit(self, work: Callable[..., T], *arguments: object) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            self._waiting.append((future, partial(work, *arguments)))
            self._start(1)
        return future

    def widen(self, threads: int) -> None:
        """By so many."""
        with self._lock:
            self._unstarted += threads
            self._start(len(self._waiting))

    def _start(self, most: int) -> None:
        for _ in range(min(most, self._unstarted)):
            self._unstarted -= 1
            threading.Thread(target=self._work, daemon=False).start()

    def _work(self) -> None:
        _closed.set(self._closed)
        while True:
            with self._lock:
                if not self._waiting:
                    self._unstarted += 1
                    return
                future, work = self._waiting.popleft()
            if self._closed.is_set():
                future.cancel()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)

    def close(self) -> None:
        """Drops the compiles that wait, and stops those under way."""
        self._closed.set()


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
