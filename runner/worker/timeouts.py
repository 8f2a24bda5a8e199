"""Sets the deadline for each part of a job."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from runner.measure.libraries.compiling import is_compiling
from runner.worker.deadline import Deadline

_LOOK_EVERY_S = 0.02
# For compiling that cannot be told from other work, such as a function that runs nvcc itself.
_WARMING_GRACE_S = 15
# A compiler may keep the interpreter's lock, and so the thread that looks, for a long while.
_UNSEEN_COMPILING_S = 300
_MOST_COMPILING_S = 3600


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
    def _unless_compiling(self, seconds: float) -> Iterator[None]:
        """The seconds start anew each time that compiling ends."""
        watched, ended = threading.get_ident(), threading.Event()

        def look() -> None:
            was_compiling = False
            for _ in range(round(_MOST_COMPILING_S / _LOOK_EVERY_S)):
                if ended.wait(_LOOK_EVERY_S):
                    return
                if (compiling := is_compiling(sys._current_frames()[watched])) or was_compiling:
                    self._deadline.set(max(seconds, _UNSEEN_COMPILING_S * compiling))
                was_compiling = compiling

        looking = threading.Thread(target=look, daemon=True)
        with self._deadline.within(seconds):
            looking.start()
            try:
                yield
            finally:
                ended.set()
                looking.join()
