"""Turns each planned step into an operation that queues it."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from runner.backends.protocol import Backend, Fence, Operation, Program, Resources
from runner.measure.arguments import Packer
from runner.measure.buffers import Buffers
from runner.measure.python_steps import PythonSteps, Results
from runner.measure.verify.findings import LeftAThread
from runner.spec.errors import Wrong
from runner.spec.limits import check_cluster
from runner.spec.plan import Argument, Plan, Step, Stream, leaves_of
from runner.spec.steps import Call, Copy, Launch, Python, Zero
from runner.toolchain.binary import Binary
from runner.usercode.calls import blamed_on


@dataclass(frozen=True)
class BoundStep:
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
    """What steps are bound to."""

    backend: Backend
    binary: Binary
    program: Program
    buffers: Buffers
    plan: Plan
    python: PythonSteps | None

    def bind(self, steps: Iterable[Step]) -> list[BoundStep]:
        return list(map(self._bound, steps))

    def _bound(self, step: Step) -> BoundStep:
        memory, regions = self.backend.memory, self.buffers.regions
        match step:
            case Launch():
                return self._launch(step)
            case Call():
                return self._call(step)
            case Python():
                return self._python(step)
            case Zero():
                return BoundStep(step, partial(memory.fill, regions[step.buffer], b"\0"))
            case Copy():
                return BoundStep(
                    step, partial(memory.copy, regions[step.target], regions[step.source].part(0, step.nbytes))
                )
        raise TypeError(f"{step} is of no kind that can be bound")

    def _packer(self, entry: str) -> Packer:
        return Packer(self.binary.entry(entry), self.backend, self.program, self.buffers, self.plan.buffers)

    def _launch(self, step: Launch) -> BoundStep:
        check_cluster(step, self.binary.entry(step.entry).traits.cluster, self.backend.device)
        packer = self._packer(step.entry)
        launch = self.program.launcher(step, packer.pack(step.entry, step.args))
        return BoundStep(step, _after(packer.copies, launch), self.program.resources(step), restores=packer.restores)

    def _call(self, step: Call) -> BoundStep:
        packer = self._packer(step.entry)
        arguments = packer.pack(step.entry, _with_stream(step, self.binary))
        call = self.program.caller(step.entry, arguments, step.returns_status)
        return BoundStep(step, _after(packer.copies, call), fence=self.backend.fence, restores=packer.restores)

    def _python(self, step: Python) -> BoundStep:
        python, plan, memory = self.python, self.plan, self.backend.memory
        assert python
        homes = {name: plan.buffers[home] for name, home in step.memory_of.items()}
        regions = {name: self.buffers.regions[home.name] for name, home in homes.items()}
        views = {
            name: python.arrays.view(memory.lend(regions[name]), home.dtype, home.shape) for name, home in homes.items()
        }
        prepared = python.preparer(step, plan, views)
        results = Results(step, plan, python, views)

        def operation() -> None:
            call, threads = prepared(), threading.active_count()
            with blamed_on(step.function):
                returned = call()
                # A compiler may start a pool of threads, but only once.
                if python.is_warm and threading.active_count() > threads:
                    raise Wrong(LeftAThread(str(step.function)))
                results.take(returned)

        def collect() -> None:
            with blamed_on(step.function):
                results.collect()

        return BoundStep(step, operation, fence=self.backend.fence, collect=collect)


def _after(copies: Sequence[Operation], operation: Operation) -> Operation:
    def both() -> None:
        for queue in (*copies, operation):
            queue()

    return both if copies else operation


def _with_stream(step: Call, binary: Binary) -> tuple[Argument, ...]:
    """Its args may leave out the function's stream."""
    parameters = binary.entry(step.entry).parameters
    at = next((at for at, parameter in enumerate(parameters) if parameter.is_stream), None)
    if at is None or Stream() in step.args or (len(step.args) == len(parameters) and step.args[at] is None):
        return step.args
    return *step.args[:at], Stream(), *step.args[at:]


def needs_default_stream(step: Step, binary: Binary) -> bool:
    """A call that is not told of a stream uses that one, and going from stream to stream would cost time."""
    return isinstance(step, Call) and Stream() not in leaves_of(_with_stream(step, binary))
