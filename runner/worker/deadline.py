"""How a worker lets its handle enforce the timeout: in memory that both map, as it is set for each sample."""

import math
import mmap
import time
from collections.abc import Iterator
from contextlib import contextmanager

NBYTES = 16
_AT, _SECONDS = range(2)


class Deadline:
    """`file` is the descriptor of one that has NBYTES."""

    def __init__(self, file: int) -> None:
        self._slots = memoryview(mmap.mmap(file, NBYTES)).cast("d")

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

    @property
    def overrun(self) -> float | None:
        """The seconds that were allowed, once they have passed."""
        return self._slots[_SECONDS] if time.monotonic() > self._slots[_AT] else None
