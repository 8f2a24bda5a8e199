"""Compares outputs where they are, which is quick enough to do after every sample."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pycuda.driver as cuda

from runner.backends.cuda.instruments.kernels import OwnKernels
from runner.backends.cuda.streams import CurrentStream
from runner.backends.protocol import Comparison, Deviation, Pending

_TALLY = np.dtype([("mismatched", "u8"), ("max_abs", "f8"), ("max_rel", "f8"), ("sum_rel", "f8"), ("used", "f8")])


class CudaComparer:
    def __init__(self, kernels: OwnKernels, stream: CurrentStream) -> None:
        self._kernels, self._stream, self._done = kernels, stream, cuda.Event(cuda.event_flags.DISABLE_TIMING)
        self._make_room(1)

    def _make_room(self, count: int) -> None:
        landing = cuda.pagelocked_empty(count * _TALLY.itemsize, np.uint8)
        self._tallies, self._landing = cuda.mem_alloc(count * _TALLY.itemsize), landing.view(_TALLY)

    def compare(self, comparisons: Sequence[Comparison]) -> Pending[list[Deviation] | None]:
        if len(comparisons) > len(self._landing):
            self._make_room(len(comparisons))
        tallies, stream = self._landing[: len(comparisons)], self._stream.chosen
        cuda.memset_d8_async(self._tallies, 0, tallies.nbytes, stream)
        for index, comparison in enumerate(comparisons):
            self._queue_comparison(comparison, int(self._tallies) + index * _TALLY.itemsize)
        cuda.memcpy_dtoh_async(tallies, self._tallies, stream)
        self._done.record(stream)
        return partial(self._read, comparisons)

    def _read(self, comparisons: Sequence[Comparison]) -> list[Deviation] | None:
        self._done.synchronize()
        deviations, tallies = [], self._landing[: len(comparisons)].tolist()
        for comparison, (mismatched, max_abs, max_rel, sum_rel, used) in zip(comparisons, tallies, strict=True):
            if mismatched:
                return None
            count = comparison.got.nbytes // comparison.dtype.itemsize
            deviations.append(Deviation(max_abs, max_rel, sum_rel, count, used))
        return deviations

    def _queue_comparison(self, comparison: Comparison, tally: int) -> None:
        got, expected = comparison.got, comparison.expected
        if comparison.dtype.is_integer:
            self._kernels.launch(
                "compare_bytes", "QQQQ", got.nbytes // 16, got.address, expected.address, got.nbytes, tally
            )
            return
        count = got.nbytes // comparison.dtype.itemsize
        name = "compare_with_own" if comparison.expected_dtype is comparison.dtype else "compare_with_wide"
        arguments = got.address, expected.address, count, *vars(comparison.allowance).values(), tally
        self._kernels.launch(name, "QQQddddQ", count, *arguments, compared=comparison.dtype)
