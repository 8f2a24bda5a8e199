"""What the copies to and from the device cost, by the host's clock."""

import statistics
import time
from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np

from runner.backends.protocol import Array, Instruments, Operation
from runner.measure.rig import Rig
from runner.spec.plan import Buffer, Plan

_REPEAT_WITHIN_S = 0.002
_MOST_RUNS = 5


def transfers_key(plan: Plan) -> Hashable:
    sizes = (tuple(buffer.nbytes for buffer in buffers) for buffers in (plan.inputs, plan.outputs))
    return "transfers", plan.settings.stream, *sizes


class Transfers:
    def __init__(self, rig: Rig, instruments: Instruments) -> None:
        self._rig, self._instruments, self._key = rig, instruments, transfers_key(rig.plan)
        backend, plan = rig.backend, rig.plan
        self._uploads = [
            partial(backend.upload, rig.regions[each.name], self._source(index, each))
            for index, each in enumerate(plan.inputs)
        ]
        self._downloads = [
            partial(backend.download, self._landing(index, each), rig.result(each.name))
            for index, each in enumerate(plan.outputs)
        ]

    def _source(self, index: int, buffer: Buffer) -> Array:
        """Pinning is slow, so the pinned memory outlives the input that it holds."""
        array, workspace = self._rig.inputs.array(buffer.name), self._rig.workspace
        if not self._rig.plan.settings.stream:
            return array
        staged = workspace.get(self._key, ("staged", index), partial(self._instruments.host_array, buffer.nbytes))
        contents: dict[int, Hashable] = workspace.get(self._key, "contents", dict)
        if contents.get(index) != (key := self._rig.inputs.keys[buffer.name]):
            staged[:] = array.reshape(-1).view(np.uint8)
            contents[index] = key
        return staged

    def _landing(self, index: int, buffer: Buffer) -> Array:
        return self._rig.workspace.get(self._key, index, partial(self._instruments.host_array, buffer.nbytes))

    def copy_ms(self) -> tuple[float, float]:
        """Up and down, measured once for the points that share these buffers."""
        return self._rig.workspace.get(self._key, "ms", lambda: (self._ms(self._uploads), self._ms(self._downloads)))

    def end_to_end_ms(self, check: Callable[[], None]) -> float:
        return self._ms([*self._uploads, *self._rig.steps, *self._downloads], self._rig.reset, check)

    def _ms(
        self, operations: Sequence[Operation], before: Operation | None = None, after: Operation | None = None
    ) -> float:
        rig, seconds = self._rig, list[float]()
        while operations and sum(seconds) < _REPEAT_WITHIN_S and len(seconds) < _MOST_RUNS:
            if before:
                before()
            rig.backend.wait()
            with rig.watch(1):
                started = time.perf_counter()
                rig.queue(operations)
                rig.backend.wait()
                seconds.append(time.perf_counter() - started)
            if after:
                after()
        return 1e3 * statistics.median(seconds or [0])
