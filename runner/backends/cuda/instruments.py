"""Timing and comparing on the GPU: the host's side of instruments.cu."""

import itertools
import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pycuda.driver as cuda

from runner.backends.cuda.driver import Pin, library
from runner.backends.cuda.sensors import Sensors
from runner.backends.cuda.support import compile_instruments
from runner.backends.protocol import Array, Comparison, Conditions, Errors, Operation, Region
from runner.spec.device import Device

_OPENED, _EXPIRED, _CYCLES, _NANOSECONDS = range(4)
_HOLD_LIMIT_NS = 50_000_000
_HOLD_LIMIT_PER_OPERATION_NS = 100_000
_TALLY = np.dtype([("mismatched", "u8"), ("max_abs", "f8"), ("max_rel", "f8"), ("sum_rel", "f8")])
_TALLIES_AT_ONCE = 64
_BLOCK = 256


class CudaInstruments:
    def __init__(self, device: Device, current_stream: Callable[[], Any]) -> None:
        self._device, self._stream = device, current_stream
        self._module = cuda.module_from_buffer(compile_instruments(device.cc).read_bytes())
        self._sensors = Sensors(device.uuid)
        self._functions: dict[str, Any] = {}
        self._gate = cuda.pagelocked_zeros(4, np.uint64, mem_flags=cuda.host_alloc_flags.DEVICEMAP)
        self._gate_address = self._gate.base.get_device_pointer()
        self._tickets = itertools.count(1)
        self._events: list[Any] = []
        self._tallies = cuda.mem_alloc(_TALLIES_AT_ONCE * _TALLY.itemsize)
        self._filler = cuda.mem_alloc(2 * device.l2_bytes)
        cuda.memset_d8(self._filler, 1, 2 * device.l2_bytes)

    def _launch(self, name: str, layout: str, threads: int, *arguments: float) -> None:
        if name not in self._functions:
            self._functions[name] = self._module.get_function(name).prepare(layout)
        blocks = min(-(-threads // _BLOCK), 8 * self._device.sm_count)
        grid, block = (max(blocks, 1), 1, 1), (1 if name == "hold" else _BLOCK, 1, 1)
        self._functions[name].prepared_async_call(grid, block, self._stream(), *arguments)

    def compare(self, comparisons: Sequence[Comparison]) -> list[Errors] | None:
        errors = []
        for start in range(0, len(comparisons), _TALLIES_AT_ONCE):
            batch = comparisons[start : start + _TALLIES_AT_ONCE]
            tallies = np.empty(len(batch), _TALLY)
            cuda.memset_d8_async(self._tallies, 0, tallies.nbytes, self._stream())
            for index, comparison in enumerate(batch):
                self._queue_comparison(comparison, int(self._tallies) + index * _TALLY.itemsize)
            cuda.memcpy_dtoh(tallies, self._tallies)
            for comparison, (mismatched, *figures) in zip(batch, tallies.tolist(), strict=True):
                if mismatched:
                    return None
                max_abs, max_rel, sum_rel = figures
                errors.append(Errors(max_abs, max_rel, sum_rel, comparison.got.nbytes // comparison.dtype.itemsize))
        return errors

    def _queue_comparison(self, comparison: Comparison, tally: int) -> None:
        got, expected = comparison.got, comparison.expected
        if comparison.dtype.is_integer:
            self._launch("compare_bytes", "QQQQ", got.nbytes // 16, got.address, expected.address, got.nbytes, tally)
            return
        count = got.nbytes // comparison.dtype.itemsize
        name = f"compare_{comparison.dtype}_{comparison.expected_dtype}"
        self._launch(
            name, "QQQddQ", count, got.address, expected.address, count, comparison.rtol, comparison.atol, tally
        )

    def condition_l2(self, state: str, buffers: Sequence[Region]) -> None:
        filler = Region(int(self._filler), 2 * self._device.l2_bytes)
        if state == "dirty":
            cuda.memset_d8_async(filler.address, 0, self._device.l2_bytes, self._stream())
            return
        # Evicting by reading leaves no dirty lines, whose write-back would be charged to the kernel.
        for region in [filler] if state == "cold" else buffers:
            skipped = -region.address % 16
            vectors = max(region.nbytes - skipped, 0) // 16
            self._launch("touch", "QQQ", vectors, region.address + skipped, vectors, 0)

    def time(self, spans: Sequence[Sequence[Operation]], held: bool) -> list[float] | None:
        self._events += [cuda.Event() for _ in range(len(spans) + 1 - len(self._events))]
        events, stream, ticket = self._events[: len(spans) + 1], self._stream(), next(self._tickets)
        if held:
            limit = _HOLD_LIMIT_NS + _HOLD_LIMIT_PER_OPERATION_NS * sum(map(len, spans))
            self._launch("hold", "QQQ", 1, self._gate_address, ticket, limit)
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
        events[-1].synchronize()
        if self._gate[_EXPIRED] == ticket:
            return None
        return [end.time_since(start) for start, end in itertools.pairwise(events)]

    def take_clock_mhz(self) -> float | None:
        cycles, nanoseconds = int(self._gate[_CYCLES]), int(self._gate[_NANOSECONDS])
        self._gate[_CYCLES] = self._gate[_NANOSECONDS] = 0
        return 1e3 * cycles / nanoseconds if nanoseconds else None

    def conditions(self) -> Conditions:
        return self._sensors.read()

    @contextmanager
    def profiled(self) -> Iterator[None]:
        library().cuProfilerStart()
        try:
            yield
        finally:
            library().cuProfilerStop()

    def host_array(self, nbytes: int) -> Array:
        # Huge pages are pinned, and later released, several times as fast as the driver's own small ones.
        pages = mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE)
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
        array: Array = np.frombuffer(pages, np.uint8)
        array[:: mmap.PAGESIZE] = 0
        return np.asarray(Pin(array.ctypes.data, nbytes, array)) if self._stream() else array
