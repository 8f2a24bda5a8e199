"""Puts into the buffers what a pass must start from: inputs, poison and guard bytes."""

from runner.backends.protocol import Memory, Operation, Watcher
from runner.measure.data.inputs import Inputs
from runner.measure.placement import Placement
from runner.measure.python.loaded import LoadedPython
from runner.measure.verify.poisons import FILLER_WITH, Poison, pattern
from runner.spec.plan import Buffer, Plan

# Huge as floats, so that reading one shows. No write can pass for both.
FIRST_GUARDS, LATER_GUARDS = 0xFE, 0x7A


class Refill:
    """`filler` is the byte that a watcher puts in shared memory, if not the one that goes with the poison."""

    def __init__(
        self,
        plan: Plan,
        memory: Memory,
        placement: Placement,
        inputs: Inputs,
        poison: Poison,
        watcher: Watcher | None,
        python: LoadedPython | None,
    ) -> None:
        self._python = python
        self._plan, self._memory, self._placement, self._watcher = plan, memory, placement, watcher
        self.restored_scratch = [each for each in plan.initialised if each.role == "scratch" and each.count]
        # Of the tables and textures that steps are given.
        self.restores: list[Operation] = []
        self.poison = poison
        self.filler: int | None = None
        self.fill_guards(FIRST_GUARDS)
        self.take(inputs)

    def guard_byte(self, name: str) -> int:
        """Each buffer has its own, so that copying one's guard over another's shows."""
        return self._guards - list(self._placement.guards).index(name) % 100

    def fill_guards(self, highest_byte: int) -> None:
        self._guards = highest_byte
        for name, guards in self._placement.guards.items():
            for guard in guards:
                self._memory.fill(guard, bytes([self.guard_byte(name)]))

    def take(self, inputs: Inputs) -> None:
        """Loads the inputs that no pass may change; `reset` loads the others."""
        self.inputs = inputs
        for buffer in self._plan.inputs:
            if buffer.role == "in":
                self._restore(buffer)

    def reset(self) -> None:
        """Undoes a pass: restores what works in place, and poisons what it must write."""
        for buffer in self._plan.buffers.values():
            if not buffer.init:
                self._memory.fill(self._placement.regions[buffer.name], pattern(self.poison, buffer.dtype))
        self.restore_in_place()
        for restore in self.restores:
            restore()
        if self._python:
            self._python.begin_pass(FILLER_WITH[self.poison], self.inputs)
        if self._watcher:
            poisoned = [self._placement.regions[name] for name, each in self._plan.buffers.items() if not each.init]
            self._watcher.begin_pass(poisoned, FILLER_WITH[self.poison] if self.filler is None else self.filler)

    @property
    def works_in_place(self) -> bool:
        return bool(self.restored_scratch) or any(each.role == "inout" for each in self._plan.inputs)

    def restore_in_place(self) -> None:
        """The least that lets a pass do the same work as the one before."""
        for buffer in self._plan.inputs:
            if buffer.role == "inout":
                self._restore(buffer)
        self.restore_scratch()

    def restore_scratch(self) -> None:
        for buffer in self.restored_scratch:
            self._restore(buffer)

    def _restore(self, buffer: Buffer) -> None:
        for region in self._placement.copies(buffer.name):
            self._memory.copy(region, self.inputs.on_device(buffer.name))
