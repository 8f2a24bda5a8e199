"""Puts the L2 cache into a known state."""

from collections.abc import Sequence

import pycuda.driver as cuda

from runner.backends.cuda.context import has_access_policy, release_persisting_lines
from runner.backends.cuda.instruments.kernels import OwnKernels
from runner.backends.cuda.stream import CurrentStream
from runner.backends.protocol import Region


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
        # Earlier passes have ended. The refill may not have, and it pins too if the stream has an access policy.
        if self._stream.is_lent and has_access_policy(self._stream.handle):
            cuda.Context.synchronize()
        release_persisting_lines()
