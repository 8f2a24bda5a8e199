"""How a worker lets its handle enforce the timeout: in memory that both map, as it is set for each sample."""

import math
import mmap
import time
from collections.abc import Iterator
from contextlib import contextmanager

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
