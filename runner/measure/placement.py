"""Where a point's buffers lie in device memory."""

from collections.abc import Hashable
from functools import partial

from runner.backends.protocol import Array, Memory, Program, Region
from runner.measure.data.workspace import Workspace
from runner.spec.errors import Invalid
from runner.spec.plan import Buffer, Plan, Pointer

GUARD_BYTES = 4096


def memory_key(buffer: Buffer) -> Hashable:
    return "memory", buffer.name, buffer.nbytes


class Placement:
    """`guards` holds the bands before and after each buffer that has them. Each `slot` has memory of its own."""

    def __init__(
        self, plan: Plan, memory: Memory, program: Program, workspace: Workspace, guard_bytes: int, slot: int
    ) -> None:
        self._plan, self._memory, self._slot = plan, memory, slot
        self.regions: dict[str, Region] = {}
        self.guards: dict[str, tuple[Region, Region]] = {}
        self._twins: dict[str, list[Region]] = {}
        for buffer in plan.buffers.values():
            if buffer.symbol:
                self._find(buffer, program.symbol(buffer.symbol))
            else:
                self._allocate(buffer, workspace, guard_bytes)

    def _find(self, buffer: Buffer, copies: list[Region]) -> None:
        if buffer.nbytes > copies[0].nbytes:
            raise Invalid(
                f"{buffer.name} has {buffer.nbytes:,} bytes, but {buffer.symbol} has only {copies[0].nbytes:,}"
            )
        self.regions[buffer.name], *self._twins[buffer.name] = (copy.part(0, buffer.nbytes) for copy in copies)

    def _allocate(self, buffer: Buffer, workspace: Workspace, guard: int) -> None:
        allocate = partial(self._memory.allocate, buffer.nbytes + 2 * guard)
        whole = workspace.get(memory_key(buffer), (guard, self._slot), allocate)
        self.regions[buffer.name] = whole.part(guard, buffer.nbytes)
        if guard:
            self.guards[buffer.name] = whole.part(0, guard), whole.part(guard + buffer.nbytes, guard)

    def copies(self, name: str) -> list[Region]:
        """Several only for a symbol, of which launches and calls have one each."""
        return [self.regions[name], *self._twins.get(name, ())]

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
