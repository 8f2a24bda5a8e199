"""Puts into the buffers what a pass must start from: inputs, poison and guard bytes."""

from runner.backends.protocol import Memory
from runner.measure.data.inputs import Inputs
from runner.measure.placement import Placement
from runner.spec.plan import Buffer, Plan

# As floats, the first is NaN and the second is huge. No value can pass for both.
POISONS = (0xFF, 0x7B)


class Refill:
    def __init__(self, plan: Plan, memory: Memory, placement: Placement, inputs: Inputs) -> None:
        self._plan, self._memory, self._placement, self._inputs = plan, memory, placement, inputs
        self.poison = POISONS[0]

    def guard_byte(self, name: str) -> int:
        """Each buffer has its own, so that copying one's guard over another's shows."""
        return self.poison - 1 - list(self._placement.guards).index(name) % 100

    def arm(self, poison: int) -> None:
        """Chooses the poison, fills the guards and loads the inputs that no pass may change."""
        self.poison = poison
        for name, guards in self._placement.guards.items():
            for guard in guards:
                self._memory.fill(guard, self.guard_byte(name))
        for buffer in self._plan.inputs:
            if buffer.role == "in":
                self._restore(buffer)

    def reset(self) -> None:
        """Undoes a pass: restores what works in place, and poisons what it must write."""
        for buffer in self._plan.buffers.values():
            if buffer.role == "inout":
                self._restore(buffer)
            elif buffer.role != "in":
                self._memory.fill(self._placement.regions[buffer.name], self.poison)

    def _restore(self, buffer: Buffer) -> None:
        for region in self._placement.copies(buffer.name):
            self._memory.copy(region, self._inputs.on_device(buffer.name))
