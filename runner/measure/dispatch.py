"""Hands operations to the device, under the point's timeout."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from runner.backends.protocol import Operation

# The sweep stops the worker if what runs within this outlasts so many passes' timeout.
Watch = Callable[[int], AbstractContextManager[None]]


class Timeouts(Protocol):
    def watch(self, passes: int) -> AbstractContextManager[None]: ...

    def watch_warming(self, passes: int) -> AbstractContextManager[None]:
        """For the first calls of python steps: what they spend on compiling does not count."""

    def watch_inputs(self) -> AbstractContextManager[None]:
        """For a kernel's `inputs`: what it spends on imports does not count."""


@dataclass(frozen=True)
class Dispatch:
    """With no `stream`, the host waits after each operation."""

    stream: bool
    wait: Callable[[], None]
    watch: Watch

    def queue(self, operations: Iterable[Operation]) -> None:
        for operation in operations:
            operation()
            if not self.stream:
                self.wait()

    def run(self, operations: Iterable[Operation]) -> None:
        with self.watch(1):
            self.queue(operations)
            self.wait()
