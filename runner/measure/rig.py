"""A point set up on a backend: its buffers in device memory, and its steps ready to queue."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from functools import partial

from runner.backends.protocol import Backend, Operation, Program, Region
from runner.measure.data.inputs import Inputs
from runner.measure.messages import Job
from runner.measure.workspace import Workspace
from runner.spec.errors import Invalid
from runner.spec.plan import Buffer, Call, Copy, Launch, Pointer, Step, Zero
from runner.toolchain.arguments import takes_stream, type_arguments

# The sweep stops the worker if what runs within this outlasts so many passes' timeout.
Watch = Callable[[int], AbstractContextManager[None]]

GUARD_BYTES = 4096
# As floats, the first is NaN and the second is huge. No value can pass for both.
POISONS = (0xFF, 0x7B)


def memory_key(buffer: Buffer) -> Hashable:
    return "memory", buffer.name, buffer.nbytes


class Rig:
    def __init__(
        self, job: Job, backend: Backend, program: Program, inputs: Inputs, workspace: Workspace, watch: Watch
    ) -> None:
        self.plan, self.backend, self.program = job.plan, backend, program
        self.inputs, self.workspace, self.watch = inputs, workspace, watch
        self._binary = job.binary
        self.poison = POISONS[0]
        self.regions: dict[str, Region] = {}
        self.guards: dict[str, tuple[Region, Region]] = {}
        self._twins: dict[str, list[Region]] = {}
        for buffer in self.plan.buffers.values():
            self._place(buffer, 0 if job.rehearsal else GUARD_BYTES)
        program.label({name: self.regions[name] for name in self.guards})
        self.setup, self.steps, self.teardown = (
            [self._operation(step) for step in steps]
            for steps in (self.plan.setup, self.plan.steps, self.plan.teardown)
        )

    def _place(self, buffer: Buffer, guard: int) -> None:
        if buffer.symbol:
            copies = self.program.symbol(buffer.symbol)
            if buffer.nbytes > copies[0].nbytes:
                raise Invalid(
                    f"{buffer.name} has {buffer.nbytes:,} bytes, but {buffer.symbol} has only {copies[0].nbytes:,}"
                )
            self.regions[buffer.name], *self._twins[buffer.name] = (copy.part(0, buffer.nbytes) for copy in copies)
            return
        allocate = partial(self.backend.allocate, buffer.nbytes + 2 * guard)
        whole = self.workspace.get(memory_key(buffer), guard, allocate)
        self.regions[buffer.name] = whole.part(guard, buffer.nbytes)
        if guard:
            self.guards[buffer.name] = whole.part(0, guard), whole.part(guard + buffer.nbytes, guard)

    def _operation(self, step: Step) -> Operation:
        if isinstance(step, Zero):
            return partial(self.backend.fill, self.regions[step.buffer], 0)
        if isinstance(step, Copy):
            source = self.regions[step.source].part(0, step.nbytes)
            return partial(self.backend.copy, self.regions[step.target], source)
        parameters = self._binary.entry(step.entry).parameters
        arguments = [
            self._address(value) if isinstance(value, Pointer) else value
            for value in type_arguments(step, parameters, self.plan.buffers)
        ]
        if isinstance(step, Launch):
            return self.program.launcher(step, arguments)
        if takes_stream(step, parameters):
            return self.program.caller(step.entry, [self.backend.stream_handle.to_bytes(8, "little"), *arguments])
        return partial(self._call_and_wait, self.program.caller(step.entry, arguments), self.backend)

    @staticmethod
    def _call_and_wait(call: Operation, backend: Backend) -> None:
        """A call that takes no stream may use any, so only the whole device can say when it is done."""
        call()
        backend.wait()

    def _address(self, pointer: Pointer) -> bytes:
        offset = pointer.offset * self.plan.buffers[pointer.buffer].dtype.itemsize
        return (self.regions[pointer.buffer].address + offset).to_bytes(8, "little")

    def streamless_calls(self) -> list[str]:
        calls = (step for step in self.plan.steps if isinstance(step, Call) and step.timed)
        return [call.name for call in calls if not takes_stream(call, self._binary.entry(call.entry).parameters)]

    def original(self, name: str) -> Region:
        """An input as it was generated."""
        return self.workspace.get(
            self.inputs.keys[name], "mirror", lambda: self.backend.mirror(self.inputs.array(name))
        )

    def result(self, name: str) -> Region:
        return self.regions[self.plan.result_in[name]]

    def guard_byte(self, name: str) -> int:
        """Each buffer has its own, so that copying one's guard over another's shows."""
        return self.poison - 1 - list(self.guards).index(name) % 100

    def arm(self, poison: int) -> None:
        """Chooses the poison, fills the guards and loads the inputs that no pass may change."""
        self.poison = poison
        for name, guards in self.guards.items():
            for guard in guards:
                self.backend.fill(guard, self.guard_byte(name))
        for buffer in self.plan.inputs:
            if buffer.role == "in":
                self._restore(buffer)

    def reset(self) -> None:
        """Undoes a pass: restores what works in place, and poisons what it must write."""
        for buffer in self.plan.buffers.values():
            if buffer.role == "inout":
                self._restore(buffer)
            elif buffer.role != "in":
                self.backend.fill(self.regions[buffer.name], self.poison)

    def _restore(self, buffer: Buffer) -> None:
        for region in (self.regions[buffer.name], *self._twins.get(buffer.name, ())):
            self.backend.copy(region, self.original(buffer.name))

    def queue(self, operations: Sequence[Operation]) -> None:
        """With no stream of its own, the host waits after each."""
        for operation in operations:
            operation()
            if not self.plan.settings.stream:
                self.backend.wait()

    def run(self, operations: Sequence[Operation]) -> None:
        with self.watch(1):
            self.queue(operations)
            self.backend.wait()
