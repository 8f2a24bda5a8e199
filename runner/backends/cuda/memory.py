"""Device memory, and the host memory that is copied to and from it."""

import mmap
import weakref
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pycuda.driver as cuda

from runner.backends.cuda.driver import Pin
from runner.backends.cuda.instruments.kernels import OwnKernels
from runner.backends.cuda.streams import CurrentStream
from runner.backends.protocol import Array, Region, as_cuda_array

# Up to this size, asking the driver for memory costs more than filling it.
_POOLED_BYTES = 16 * 2**20


@dataclass(eq=False)
class _Allocation:
    memory: Any
    nbytes: int


class CudaMemory:
    def __init__(self, kernels: OwnKernels, stream: CurrentStream) -> None:
        self._kernels, self._stream = kernels, stream
        self._allocations: weakref.WeakSet[_Allocation] = weakref.WeakSet()
        self._pool = cuda.DeviceMemoryPool()

    def allocate(self, nbytes: int) -> Region:
        allocation = _Allocation(cuda.mem_alloc(max(nbytes, 1)), nbytes)
        self._allocations.add(allocation)
        return Region(int(allocation.memory), nbytes, allocation)

    @property
    def held_bytes(self) -> int:
        return sum(allocation.nbytes for allocation in self._allocations)

    def mirror(self, array: Array) -> Region:
        if 0 < array.nbytes <= _POOLED_BYTES:
            allocation = self._pool.allocate(array.nbytes)
            region = Region(int(allocation), array.nbytes, allocation)
        else:
            region = self.allocate(array.nbytes)
        self.upload(region, array)
        cuda.Context.synchronize()
        return region

    def lend(self, region: Region) -> object:
        return as_cuda_array(region)

    def release_unused(self) -> None:
        self._pool.free_held()

    def upload(self, target: Region, array: Array) -> None:
        cuda.memcpy_htod_async(target.address, array.reshape(-1).view(np.uint8), self._stream.chosen)

    def download(self, array: Array, source: Region) -> None:
        cuda.memcpy_dtoh_async(array, source.address, self._stream.chosen)

    def read(self, source: Region) -> Array:
        array = np.empty(source.nbytes, np.uint8)
        cuda.Context.synchronize()
        if source.nbytes:
            cuda.memcpy_dtoh(array, source.address)
        return array

    def copy(self, target: Region, source: Region) -> None:
        cuda.memcpy_dtod_async(target.address, source.address, source.nbytes, self._stream.chosen)

    def fill(self, target: Region, pattern: bytes) -> None:
        value, count = int.from_bytes(pattern, "little"), target.nbytes // len(pattern)
        if len(pattern) == 8:
            self._kernels.launch("fill_64", "QQQ", count, target.address, count, value)
        else:
            getattr(cuda, f"memset_d{8 * len(pattern)}_async")(target.address, value, count, self._stream.chosen)

    def host_array(self, nbytes: int, pinned: bool) -> Array:
        # Huge pages are pinned, and later released, several times as fast as the driver's own small ones.
        pages = mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE)
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
        array: Array = np.frombuffer(pages, np.uint8)
        array[:: mmap.PAGESIZE] = 0
        return np.asarray(Pin(array.ctypes.data, nbytes, array)) if pinned else array
