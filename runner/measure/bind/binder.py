"""What a step is bound to, and what comes of that."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module

from runner.backends.protocol import Backend, Fence, Operation, Program, Resources
from runner.measure.placement import Placement
from runner.spec.plan import Argument, Buffer, Pointer, Step
from runner.toolchain.arguments import type_arguments
from runner.toolchain.binary import Binary


@dataclass(frozen=True)
class Bound:
    """Calling it queues the step. One that may queue work on other streams has a `fence`, which `operation` omits."""

    step: Step
    operation: Operation
    resources: Resources | None = None
    fence: Fence | None = None

    def __call__(self) -> None:
        for operation in fenced([self.operation], self.fence):
            operation()


def fenced(operations: Sequence[Operation], fence: Fence | None) -> Sequence[Operation]:
    return [fence.fork, *operations, fence.join] if fence else operations


@dataclass(frozen=True)
class Binder:
    backend: Backend
    binary: Binary
    program: Program
    placement: Placement
    buffers: Mapping[str, Buffer]

    def bind(self, steps: Iterable[Step]) -> list[Bound]:
        return [import_module(f"{__package__}.{step.kind}").bind(step, self) for step in steps]

    def arguments(self, entry: str, args: Sequence[Argument], first: int = 0) -> list[bytes]:
        """The bytes of a value for each of the function's parameters, from the `first` on."""
        typed = type_arguments(entry, args, self.binary.entry(entry).parameters, self.buffers, first)
        return [pointer_bytes(self.placement.address(each)) if isinstance(each, Pointer) else each for each in typed]


def pointer_bytes(address: int) -> bytes:
    return address.to_bytes(8, "little")
