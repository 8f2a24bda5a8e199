"""The stream that the current point's work goes to."""

from typing import Any

import pycuda.driver as cuda


class CurrentStream:
    def __init__(self) -> None:
        # A blocking stream: work that a call puts on the default stream is ordered with it, and so is timed.
        self._own = cuda.Stream()
        # None is the default stream, as PyCUDA has it.
        self.chosen: Any = None

    def choose(self, own: bool) -> None:
        self.chosen = self._own if own else None

    @property
    def handle(self) -> int:
        return int(self.chosen.handle) if self.chosen else 0
