"""The stream that the current point's work goes to."""

from typing import Any

import pycuda.driver as cuda


class CurrentStream:
    def __init__(self) -> None:
        # None is the default stream, as PyCUDA has it.
        self.chosen: Any = None
        # Host code may set attributes on it.
        self.is_lent = False

    def choose(self, own: bool, is_lent: bool) -> None:
        """An own stream is a new one, since a call may have set attributes on the last."""
        self.chosen, self.is_lent = cuda.Stream() if own else None, is_lent

    @property
    def handle(self) -> int:
        return int(self.chosen.handle) if self.chosen else 0
