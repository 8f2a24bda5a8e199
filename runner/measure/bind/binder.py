"""What a step is bound to, and what comes of that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module

from runner.backends.protocol import Backend, Fence, Operation, Program, Resources
from runner.measure.arguments.packing import Packer
from runner.measure.placement import Placement
from runner.measure.python.loaded import LoadedPython
from runner.spec.plan import Plan, Step
from runner.toolchain.binary import Binary


@dataclass(frozen=True)
class Bound:
    """Calling it queues the step. One that may queue work on other streams has a `fence`, which `operation` omits."""

    step: Step
    operation: Operation
    resources: Resources | None = None
    fence: Fence | None = None
    # What puts the memory behind its arguments as a pass must find it.
    restores: Sequence[Operation] = ()
    # Copies what it returned into the buffers, which is never timed.
    collect: Operation | None = None

    def __call__(self) -> None:
        for operation in fenced([self.operation], self.fence):
            operation()
        if self.collect:
            self.collect()


def fenced(operations: Sequence[Operation], fence: Fence | None) -> Sequence[Operation]:
    return [fence.fork, *operations, fence.join] if fence else operations


@dataclass(frozen=True)
class Binder:
    backend: Backend
    binary: Binary
    program: Program
    placement: Placement
    plan: Plan
    python: LoadedPython | None

    def bind(self, steps: Iterable[Step]) -> list[Bound]:
        return [import_module(f"{__package__}.{step.kind}").bind(step, self) for step in steps]

    def packer(self, entry: str) -> Packer:
        return Packer(self.binary.entry(entry), self.backend, self.program, self.placement, self.plan.buffers)


def after(copies: Sequence[Operation], operation: Operation) -> Operation:
    def both() -> None:
        for each in (*copies, operation):
            each()

    return both if copies else operation
