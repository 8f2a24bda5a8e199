"""The deadline of each part of a job. The worker sets it in shared memory, and its handle enforces it."""

import math
import mmap
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from traceback import walk_stack
from types import FrameType

NBYTES = 256
_AT, _SECONDS = range(2)


class Deadline:
    """`file` is the descriptor of one that has NBYTES."""

    def __init__(self, file: int) -> None:
        shared = memoryview(mmap.mmap(file, NBYTES))
        self._slots, self._culprit = shared[:16].cast("d"), shared[16:]

    def set(self, seconds: float) -> None:
        self._slots[_SECONDS] = seconds
        self._slots[_AT] = time.monotonic() + seconds

    def lift(self) -> None:
        self._slots[_AT] = math.inf

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """A failure leaves it set, since cleaning up waits for the device."""
        self.set(seconds)
        yield
        self.lift()

    @contextmanager
    def blaming(self, culprit: str) -> Iterator[None]:
        """For the user's Python, which may be called while a pass is watched. That one's seconds then start anew."""
        outer = self._slots[_SECONDS] if self._slots[_AT] < math.inf else None
        self._culprit[:] = culprit.encode(errors="replace")[: len(self._culprit)].ljust(len(self._culprit), b"\0")
        try:
            yield
        finally:
            self._culprit[0] = 0
            self.lift()
            if outer:
                self.set(outer)

    @property
    def culprit(self) -> str:
        """Empty for a pass."""
        return bytes(self._culprit).partition(b"\0")[0].decode(errors="replace")

    @property
    def overrun(self) -> float | None:
        """The seconds that were allowed, once they have passed."""
        return self._slots[_SECONDS] if time.monotonic() > self._slots[_AT] else None


_AT_IT = re.compile(
    r"<frozen importlib|triton/(compiler/|runtime/build|testing)|cupy/cuda/compiler|numba/(cuda/)?(core/|compiler)"
    r"|torch/(_dynamo/convert_frame|_inductor/(compile_fx|async_compile|runtime/benchmarking)|utils/cpp_extension)"
    r"|runner/toolchain/"
)


def is_compiling(innermost: FrameType) -> bool:
    """Not while it waits for the GPU, as an autotuner may for ever, or for a lock that a killed build has left."""
    if innermost.f_code.co_name == "synchronize" or innermost.f_code.co_filename.endswith("file_baton.py"):
        return False
    return any(_AT_IT.search(frame.f_code.co_filename) for frame, _ in walk_stack(innermost))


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
        with self._deadline.within(seconds), _compile_monitor(self._deadline).watching(seconds):
            yield


class _CompileMonitor:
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


_compile_monitor = cache(_CompileMonitor)
