"""What the copies to and from the device cost, by the host's clock."""

import statistics
import time
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from runner.backends.protocol import Array, Memory, Operation
from runner.measure.data.inputs import Inputs
from runner.measure.data.workspace import Workspace
from runner.measure.dispatch import Dispatch
from runner.measure.placement import Placement
from runner.spec.plan import Buffer, Plan

_REPEAT_WITHIN_S = 0.002
_MOST_RUNS = 5


def transfers_key(plan: Plan) -> Hashable:
    sizes = (tuple(buffer.nbytes for buffer in buffers) for buffers in (plan.inputs, plan.outputs))
    return "transfers", plan.settings.stream, *sizes


class Transfers:
    def __init__(
        self, plan: Plan, memory: Memory, placement: Placement, inputs: Inputs, workspace: Workspace, dispatch: Dispatch
    ) -> None:
        self._memory, self._inputs, self._workspace, self._dispatch = memory, inputs, workspace, dispatch
        self._key = transfers_key(plan)
        self._uploads = [
            partial(memory.upload, placement.regions[each.name], self._source(index, each))
            for index, each in enumerate(plan.inputs)
        ]
        self._downloads = [
            partial(memory.download, self._landing(index, each), placement.result(each.name))
            for index, each in enumerate(plan.outputs)
        ]

    def _source(self, index: int, buffer: Buffer) -> Array:
        """Pinning is slow, so the pinned memory outlives the input that it holds."""
        array, workspace = self._inputs.array(buffer.name), self._workspace
        if not self._dispatch.stream:
            return array
        staged = workspace.get(self._key, ("staged", index), partial(self._memory.host_array, buffer.nbytes, True))
        contents: dict[int, Hashable] = workspace.get(self._key, "contents", dict)
        if contents.get(index) != (key := self._inputs.keys[buffer.name]):
            staged[:] = array.reshape(-1).view(np.uint8)
            contents[index] = key
        return staged

    def _landing(self, index: int, buffer: Buffer) -> Array:
        allocate = partial(self._memory.host_array, buffer.nbytes, self._dispatch.stream)
        return self._workspace.get(self._key, index, allocate)

    def copy_ms(self) -> tuple[float, float]:
        """Up and down, measured once for the points that share these buffers."""
        return self._workspace.get(self._key, "ms", lambda: (self._ms(self._uploads), self._ms(self._downloads)))

    def end_to_end_ms(self, steps: Sequence[Operation], reset: Operation, check: Operation) -> float:
        return self._ms([*self._uploads, *steps, *self._downloads], reset, check)

    def _ms(
        self, operations: Sequence[Operation], before: Operation | None = None, after: Operation | None = None
    ) -> float:
        dispatch, seconds = self._dispatch, list[float]()
        while operations and sum(seconds) < _REPEAT_WITHIN_S and len(seconds) < _MOST_RUNS:
            if before:
                before()
            dispatch.wait()
            with dispatch.watch(1):
                started = time.perf_counter()
                dispatch.queue(operations)
                dispatch.wait()
                seconds.append(time.perf_counter() - started)
            if after:
                after()
        return 1e3 * statistics.median(seconds or [0])
