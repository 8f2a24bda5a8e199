"""What a sample is taken with: events behind a kernel that holds the stream, and a known state of the L2 cache."""

import itertools
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pycuda.driver as cuda

from runner.backends.cuda.context import has_access_policy, release_persisting_lines
from runner.backends.cuda.instruments.kernels import OwnKernels
from runner.backends.cuda.streams import CurrentStream
from runner.backends.protocol import Operation, Pending, Region
from runner.results.statistics import tick_of

_OPENED, _EXPIRED, _CYCLES, _NANOSECONDS = range(4)
_HOLD_LIMIT_NS = 50_000_000
_HOLD_LIMIT_PER_OPERATION_NS = 100_000
# Several of the coarsest tick in all, in steps of half the finest.
_RAMP_CYCLES = range(0, 8192, 32)
_IN_ONE_HOLD = 64


class EventTimer:
    def __init__(self, kernels: OwnKernels, stream: CurrentStream) -> None:
        self._kernels, self._stream = kernels, stream
        self._gate = cuda.pagelocked_zeros(4, np.uint64, mem_flags=cuda.host_alloc_flags.DEVICEMAP)
        self._gate_address = self._gate.base.get_device_pointer()
        self._tickets = itertools.count(1)
        self._events: list[Any] = []

    def time(self, spans: Sequence[Sequence[Operation]], held: bool) -> Pending[list[float] | None]:
        self._events += [cuda.Event() for _ in range(len(spans) + 1 - len(self._events))]
        events, stream, ticket = self._events[: len(spans) + 1], self._stream.chosen, next(self._tickets)
        if held:
            limit = _HOLD_LIMIT_NS + _HOLD_LIMIT_PER_OPERATION_NS * sum(map(len, spans))
            self._kernels.launch("hold", "QQQ", 1, self._gate_address, ticket, limit, block=1)
        else:
            # What the host does in a span must not hide behind work that was queued before it.
            cuda.Context.synchronize()
        try:
            events[0].record(stream)
            for span, end in zip(spans, events[1:], strict=True):
                for operation in span:
                    operation()
                end.record(stream)
        finally:
            self._gate[_OPENED] = ticket
        return partial(self._read, events, ticket)

    def _read(self, events: list[Any], ticket: int) -> list[float] | None:
        events[-1].synchronize()
        if self._gate[_EXPIRED] == ticket:
            return None
        return [end.time_since(start) for start, end in itertools.pairwise(events)]

    @cached_property
    def tick_ms(self) -> float:
        spans = [[partial(self._kernels.launch, "spin", "Q", 1, cycles, block=1)] for cycles in _RAMP_CYCLES]
        readings: list[float] = []
        for start in range(0, len(spans), _IN_ONE_HOLD):
            some = spans[start : start + _IN_ONE_HOLD]
            readings += self.time(some, held=True)() or self.time(some, held=False)() or ()
        return round(tick_of(readings), 6)

    def take_clock_mhz(self) -> float | None:
        cycles, nanoseconds = int(self._gate[_CYCLES]), int(self._gate[_NANOSECONDS])
        self._gate[_CYCLES] = self._gate[_NANOSECONDS] = 0
        return 1e3 * cycles / nanoseconds if nanoseconds else None


class CudaL2:
    def __init__(self, kernels: OwnKernels, stream: CurrentStream, l2_bytes: int) -> None:
        self._kernels, self._stream, self._l2_bytes = kernels, stream, l2_bytes
        self._filler = cuda.mem_alloc(2 * l2_bytes)
        cuda.memset_d8(self._filler, 1, 2 * l2_bytes)

    def condition(self, state: str, buffers: Sequence[Region]) -> None:
        filler = Region(int(self._filler), 2 * self._l2_bytes)
        if state != "warm":
            self._unpin()
        if state == "dirty":
            cuda.memset_d8_async(filler.address, 0, self._l2_bytes, self._stream.chosen)
            return
        # Evicting by reading leaves no dirty lines, whose write-back would be charged to the kernel.
        for region in [filler] if state == "cold" else buffers:
            skipped = -region.address % 16
            vectors = max(region.nbytes - skipped, 0) // 16
            self._kernels.launch("touch", "QQQ", vectors, region.address + skipped, vectors, 0)

    def _unpin(self) -> None:
        """Neither reading nor writing evicts persisting lines. The driver frees them at once, not in stream order."""
        # Earlier passes have ended. The reset may not have, and it pins too if the stream has an access policy.
        if self._stream.is_lent and has_access_policy(self._stream.handle):
            cuda.Context.synchronize()
        release_persisting_lines()
