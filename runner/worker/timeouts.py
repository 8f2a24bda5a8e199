"""Sets the deadline for each part of a job."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from runner.measure.libraries.compiling import is_compiling
from runner.worker.deadline import Deadline

_LOOK_EVERY_S = 0.02
# For compiling that cannot be told from other work, such as a function that runs nvcc itself.
_WARMING_GRACE_S = 15
# A compiler may keep the interpreter's lock, and so the thread that looks, for a long while.
_UNSEEN_COMPILING_S = 300
_MOST_COMPILING_S = 3600
_SLOWDOWN_ON_THE_CPU = 10
_LEAST_FOR_A_FUNCTION_S = 5


class WorkerTimeouts:
    """`seconds` is the limit of one pass."""

    def __init__(self, deadline: Deadline, seconds: float) -> None:
        self._deadline, self._seconds = deadline, seconds

    def watch(self, passes: int) -> AbstractContextManager[None]:
        return self._deadline.within(self._seconds * passes)

    def watch_warming(self, passes: int) -> AbstractContextManager[None]:
        return self._unless_compiling(self._seconds * passes + _WARMING_GRACE_S)

    def watch_inputs(self) -> AbstractContextManager[None]:
        return self._unless_compiling(self._seconds)

    @contextmanager
    def watch_function(self, function: object) -> Iterator[None]:
        """For a reference and its like."""
        seconds = max(_SLOWDOWN_ON_THE_CPU * self._seconds, _LEAST_FOR_A_FUNCTION_S)
        with self._deadline.blaming(str(function)), self._unless_compiling(seconds):
            yield

    @contextmanager
    def _unless_compiling(self, seconds: float) -> Iterator[None]:
        with self._deadline.within(seconds), _lookout(self._deadline).watching(seconds):
            yield


class _Lookout:
    """Starts the seconds anew each time that compiling ends. One thread serves every call, as a start is slow."""

    def __init__(self, deadline: Deadline) -> None:
        self._deadline, self._watched = deadline, threading.get_ident()
        self._seconds: float | None = None
        self._gives_up_at, self._was_compiling = 0.0, False
        self._lock, self._is_wanted = threading.Lock(), threading.Event()
        threading.Thread(target=self._look_on, daemon=True).start()

    @contextmanager
    def watching(self, seconds: float) -> Iterator[None]:
        with self._lock:
            outer, self._seconds = self._seconds, seconds
            self._gives_up_at, self._was_compiling = time.monotonic() + _MOST_COMPILING_S, False
            self._is_wanted.set()
        try:
            yield
        finally:
            with self._lock:
                self._seconds = outer

    def _look_on(self) -> None:
        while self._is_wanted.wait():
            time.sleep(_LOOK_EVERY_S)
            with self._lock:
                if self._seconds is None or time.monotonic() > self._gives_up_at:
                    self._is_wanted.clear()
                    continue
                if (compiling := is_compiling(sys._current_frames()[self._watched])) or self._was_compiling:
                    self._deadline.set(max(self._seconds, _UNSEEN_COMPILING_S * compiling))
                self._was_compiling = compiling


_lookout = cache(_Lookout)
