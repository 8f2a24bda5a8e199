"""What the copies to and from the device cost, by the host's clock."""

import statistics
import time
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from runner.backends.protocol import Array, Operation
from runner.measure.buffers import transfers_key
from runner.measure.generators import Poison
from runner.measure.loaded import LoadedKernel
from runner.measure.workspace import Workspace
from runner.spec.plan import Buffer

_REPEAT_WITHIN_S = 0.002
_MOST_RUNS = 5


class Transfers:
    def __init__(self, loaded: LoadedKernel, workspace: Workspace) -> None:
        plan, memory, buffers = loaded.plan, loaded.backend.memory, loaded.buffers
        self._loaded, self._memory, self._inputs, self._workspace = loaded, memory, loaded.case.inputs, workspace
        self._is_pinned = plan.settings.stream
        self._key = transfers_key(plan)
        self._uploads = [
            partial(memory.upload, buffers.regions[buffer.name], self._source(index, buffer))
            for index, buffer in enumerate(plan.inputs)
        ]
        self._downloads = [
            partial(memory.download, self._landing(index, buffer), buffers.result(buffer.name))
            for index, buffer in enumerate(plan.outputs)
        ]

    def _source(self, index: int, buffer: Buffer) -> Array:
        """Pinning is slow, so the pinned memory outlives the input that it holds."""
        array, workspace = self._inputs.array(buffer.name), self._workspace
        if not self._is_pinned:
            return array
        staged = workspace.get(self._key, ("staged", index), partial(self._memory.host_array, buffer.nbytes, True))
        contents: dict[int, Hashable] = workspace.get(self._key, "contents", dict)
        if contents.get(index) != (key := self._inputs.keys[buffer.name]):
            staged[:] = array.reshape(-1).view(np.uint8)
            contents[index] = key
        return staged

    def _landing(self, index: int, buffer: Buffer) -> Array:
        allocate = partial(self._memory.host_array, buffer.nbytes, self._is_pinned)
        return self._workspace.get(self._key, index, allocate)

    def copy_ms(self) -> tuple[float, float]:
        """Up and down, measured once for the points that share these buffers."""
        return self._workspace.get(self._key, "ms", lambda: (self._ms(self._uploads), self._ms(self._downloads)))

    def end_to_end_ms(self, check: Operation) -> float:
        return self._ms([*self._uploads, *self._loaded.steps, *self._downloads], self._loaded.poison, check)

    def _ms(
        self, operations: Sequence[Operation], poison: Poison | None = None, check: Operation | None = None
    ) -> float:
        loaded, seconds = self._loaded, list[float]()

        def by_the_clock() -> None:
            loaded.backend.wait()
            started = time.perf_counter()
            loaded.queue_and_wait(operations)
            seconds.append(time.perf_counter() - started)

        while operations and sum(seconds) < _REPEAT_WITHIN_S and len(seconds) < _MOST_RUNS:
            loaded.run(loaded.case, poison, by_the_clock)
            if check:
                check()
        return 1e3 * statistics.median(seconds or [0])
