"""Context, memory and streams."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pycuda.driver as cuda

from runner.backends.cuda.instruments import CudaInstruments
from runner.backends.cuda.program import CudaProgram
from runner.backends.cuda.properties import describe
from runner.backends.protocol import Array, Program, Region
from runner.spec.errors import ConfigError, Crashed, Invalid, PointFailure, Skipped
from runner.toolchain.binary import Binary

# Up to this size, asking the driver for memory costs more than filling it.
_POOLED_BYTES = 16 * 2**20


class CudaBackend:
    def __init__(self, index: int) -> None:
        try:
            cuda.init()
            # The primary context is the one that the runtime API and the libraries use.
            self._context = cuda.Device(index).retain_primary_context()
            self._context.push()
        except cuda.Error as error:
            raise ConfigError(f"device={index} cannot be opened: {error}") from None
        self.device = describe(index, cuda.mem_get_info()[0])
        # A blocking stream: work that a call puts on the default stream is ordered with it, and so is timed.
        self._own_stream = cuda.Stream()
        self._stream: Any = None
        self._pool = cuda.DeviceMemoryPool()
        self._instruments: CudaInstruments | None = None

    @property
    def instruments(self) -> CudaInstruments:
        if self._instruments is None:
            self._instruments = CudaInstruments(self.device, lambda: self._stream)
        return self._instruments

    @property
    def stream_handle(self) -> int:
        return int(self._stream.handle) if self._stream else 0

    @contextmanager
    def load(self, binary: Binary, stream: bool) -> Iterator[Program]:
        self._stream = self._own_stream if stream else None
        try:
            yield CudaProgram(binary, self.device, self._stream)
        except (cuda.Error, PointFailure) as error:
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> PointFailure:
        """A fault may surface in any later call. It is told from a refusal by the context staying broken."""
        try:
            self._context.synchronize()
        except cuda.Error as fault:
            cause = str(fault).partition("failed: ")[2] or str(fault)
            return Crashed(f"{cause}; sanitize=true names the source line")
        if isinstance(error, cuda.MemoryError):
            return Skipped(f"out of device or pinned memory ({error})")
        return error if isinstance(error, PointFailure) else Invalid(str(error))

    def allocate(self, nbytes: int) -> Region:
        allocation = cuda.mem_alloc(max(nbytes, 1))
        return Region(int(allocation), nbytes, allocation)

    def mirror(self, array: Array) -> Region:
        if 0 < array.nbytes <= _POOLED_BYTES:
            allocation = self._pool.allocate(array.nbytes)
            region = Region(int(allocation), array.nbytes, allocation)
        else:
            region = self.allocate(array.nbytes)
        self.upload(region, array)
        self.wait()
        return region

    def upload(self, target: Region, array: Array) -> None:
        cuda.memcpy_htod_async(target.address, array.reshape(-1).view(np.uint8), self._stream)

    def download(self, array: Array, source: Region) -> None:
        cuda.memcpy_dtoh_async(array, source.address, self._stream)

    def read(self, source: Region) -> Array:
        array = np.empty(source.nbytes, np.uint8)
        self.wait()
        if source.nbytes:
            cuda.memcpy_dtoh(array, source.address)
        return array

    def copy(self, target: Region, source: Region) -> None:
        cuda.memcpy_dtod_async(target.address, source.address, source.nbytes, self._stream)

    def fill(self, target: Region, byte: int) -> None:
        cuda.memset_d8_async(target.address, byte, target.nbytes, self._stream)

    def wait(self) -> None:
        self._context.synchronize()
