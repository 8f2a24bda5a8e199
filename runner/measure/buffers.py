"""A point's buffers in device memory: where they lie, what a pass starts from, and where it may not write."""

from collections.abc import Hashable, Iterable
from functools import partial

import numpy as np

from runner.backends.protocol import Array, Comparer, Comparison, Memory, Program, Region
from runner.measure.generators import Poison, pattern
from runner.measure.inputs import Inputs
from runner.measure.verify.compare import Expected, compare
from runner.measure.verify.findings import ChangedInput, Differs, WroteOutside
from runner.measure.workspace import Workspace
from runner.spec.dtypes import DType
from runner.spec.errors import Invalid, Wrong
from runner.spec.plan import Buffer, Plan, Pointer

GUARD_BYTES = 4096
# Huge as floats, so that reading one shows. No write can pass for both.
FIRST_GUARDS, LATER_GUARDS = 0xFE, 0x7A


def memory_key(buffer: Buffer) -> Hashable:
    return "memory", buffer.name, buffer.nbytes


def transfers_key(plan: Plan) -> Hashable:
    sizes = (tuple(buffer.nbytes for buffer in buffers) for buffers in (plan.inputs, plan.outputs))
    return "transfers", plan.settings.stream, *sizes


class Buffers:
    """One placement of them. Each `slot` has memory of its own."""

    def __init__(
        self, plan: Plan, memory: Memory, program: Program, workspace: Workspace, guard_bytes: int, slot: int
    ) -> None:
        self._plan, self._memory = plan, memory
        self.regions: dict[str, Region] = {}
        # The bands before and after each buffer that has them.
        self._guards: dict[str, tuple[Region, Region]] = {}
        # Launches and calls each have their own copy of a symbol.
        self._twins: dict[str, list[Region]] = {}
        self._inputs: Inputs
        # The emulator gives memory other addresses if it is to be lent to Python.
        label = guard_bytes, slot, bool(plan.python_functions and program.watcher)
        for buffer in plan.buffers.values():
            if buffer.symbol:
                self._find(buffer, program.symbol(buffer.symbol))
            else:
                allocate = partial(memory.allocate, buffer.nbytes + 2 * guard_bytes)
                self._place(buffer, workspace.get(memory_key(buffer), label, allocate), guard_bytes)
        self.poisoned = [self.regions[name] for name, buffer in plan.buffers.items() if not buffer.init]
        self.restored_scratch = [buffer for buffer in plan.initialised if buffer.role == "scratch" and buffer.count]
        self.fill_guards(FIRST_GUARDS)

    def _find(self, buffer: Buffer, copies: list[Region]) -> None:
        if buffer.nbytes > copies[0].nbytes:
            raise Invalid(
                f"{buffer.name} has {buffer.nbytes:,} bytes, but {buffer.symbol} has only {copies[0].nbytes:,}"
            )
        self.regions[buffer.name], *self._twins[buffer.name] = (copy.part(0, buffer.nbytes) for copy in copies)

    def _place(self, buffer: Buffer, whole: Region, guard: int) -> None:
        self.regions[buffer.name] = whole.part(guard, buffer.nbytes)
        if guard:
            self._guards[buffer.name] = whole.part(0, guard), whole.part(guard + buffer.nbytes, guard)

    def address(self, pointer: Pointer) -> int:
        offset = pointer.offset * self._plan.buffers[pointer.buffer].dtype.itemsize
        return self.regions[pointer.buffer].address + offset

    def result(self, name: str) -> Region:
        """Where an output is once a pass has ended."""
        return self.regions[self._plan.result_in[name]]

    def read_outputs(self) -> dict[str, Array]:
        return {
            buffer.name: self._memory.read(self.result(buffer.name)).view(buffer.dtype.numpy).reshape(buffer.shape)
            for buffer in self._plan.outputs
        }

    def fill_guards(self, highest_byte: int) -> None:
        """Each buffer has a byte of its own, so that copying one's guard over another's shows."""
        self._guard_bytes = {name: highest_byte - place % 100 for place, name in enumerate(self._guards)}
        for name, guards in self._guards.items():
            for guard in guards:
                self._memory.fill(guard, bytes([self._guard_bytes[name]]))

    def put_constants(self, inputs: Inputs) -> None:
        """Loads the inputs that no pass may change; `reset` loads the others."""
        self._inputs = inputs
        self._restore(buffer for buffer in self._plan.inputs if buffer.role == "in")

    def reset(self, poison: Poison) -> None:
        """Undoes a pass: poisons what it must write, and restores what works in place."""
        for buffer in self._plan.buffers.values():
            if not buffer.init:
                self._memory.fill(self.regions[buffer.name], pattern(poison, buffer.dtype))
        self.restore_in_place()

    @property
    def works_in_place(self) -> bool:
        return bool(self.restored_scratch) or any(buffer.role == "inout" for buffer in self._plan.inputs)

    def restore_in_place(self) -> None:
        """The least that lets a pass do the same work as the one before."""
        self._restore(buffer for buffer in self._plan.inputs if buffer.role == "inout")
        self.restore_scratch()

    def restore_scratch(self) -> None:
        self._restore(self.restored_scratch)

    def _restore(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            for region in (self.regions[buffer.name], *self._twins.get(buffer.name, ())):
                self._memory.copy(region, self._inputs.on_device(buffer.name))

    def check_guards(self) -> None:
        for name, (before, after) in self._guards.items():
            buffer = self._plan.buffers[name]
            for guard, start in ((before, -before.nbytes), (after, buffer.nbytes)):
                if len(changed := np.flatnonzero(self._memory.read(guard) != self._guard_bytes[name])):
                    places = np.unique((changed + start) // buffer.dtype.itemsize)
                    raise Wrong(WroteOutside(name, int(places[-1 if start < 0 else 0]), len(places)))

    def check_constants(self, comparer: Comparer | None) -> None:
        for buffer in self._plan.inputs:
            if buffer.role != "in":
                continue
            region = self.regions[buffer.name]
            same_bytes = Comparison(region, DType.UINT8, self._inputs.on_device(buffer.name), DType.UINT8)
            if comparer and comparer.compare([same_bytes])():
                continue
            got, original = self._memory.read(region).view(buffer.dtype.numpy), self._inputs.array(buffer.name).ravel()
            if mismatch := compare(got, Expected(original))[1]:
                at = mismatch.first
                change = Differs(buffer.name, buffer.shape, mismatch, got[at], original[at])
                raise Wrong(ChangedInput(change, self._plan.is_bench, bool(self._plan.settings.task)))
