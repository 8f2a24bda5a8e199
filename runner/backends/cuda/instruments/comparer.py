"""Compares outputs where they are, which is quick enough to do after every sample."""

from collections.abc import Sequence

import numpy as np
import pycuda.driver as cuda

from runner.backends.cuda.instruments.kernels import OwnKernels
from runner.backends.cuda.stream import CurrentStream
from runner.backends.protocol import Comparison, Deviation

_TALLY = np.dtype([("mismatched", "u8"), ("max_abs", "f8"), ("max_rel", "f8"), ("sum_rel", "f8"), ("used", "f8")])
_TALLIES_AT_ONCE = 64


class CudaComparer:
    def __init__(self, kernels: OwnKernels, stream: CurrentStream) -> None:
        self._kernels, self._stream = kernels, stream
        self._tallies = cuda.mem_alloc(_TALLIES_AT_ONCE * _TALLY.itemsize)

    def compare(self, comparisons: Sequence[Comparison]) -> list[Deviation] | None:
        errors = []
        for start in range(0, len(comparisons), _TALLIES_AT_ONCE):
            batch = comparisons[start : start + _TALLIES_AT_ONCE]
            tallies = np.empty(len(batch), _TALLY)
            cuda.memset_d8_async(self._tallies, 0, tallies.nbytes, self._stream.chosen)
            for index, comparison in enumerate(batch):
                self._queue_comparison(comparison, int(self._tallies) + index * _TALLY.itemsize)
            cuda.memcpy_dtoh(tallies, self._tallies)
            for comparison, (mismatched, *figures) in zip(batch, tallies.tolist(), strict=True):
                if mismatched:
                    return None
                max_abs, max_rel, sum_rel, used = figures
                count = comparison.got.nbytes // comparison.dtype.itemsize
                errors.append(Deviation(max_abs, max_rel, sum_rel, count, used))
        return errors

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
