"""Opens a GPU's context, and puts the backend's parts together."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property

import pycuda.driver as cuda

from runner.backends.cuda.context import ContextState, release_persisting_lines
from runner.backends.cuda.driver import library, uuid_of
from runner.backends.cuda.instruments.comparer import CudaComparer
from runner.backends.cuda.instruments.kernels import OwnKernels
from runner.backends.cuda.instruments.meters import CudaL2, EventTimer
from runner.backends.cuda.instruments.sensors import NvmlSensors
from runner.backends.cuda.launches import recording_launches
from runner.backends.cuda.memory import CudaMemory
from runner.backends.cuda.program import CudaProgram
from runner.backends.cuda.properties import describe
from runner.backends.cuda.streams import CurrentStream, open_fence
from runner.backends.host import free_host_bytes
from runner.backends.protocol import Launched, Meters, Program
from runner.files.gpu_lock import count_this_worker
from runner.results.lines import Access
from runner.spec.errors import ConfigError, Crashed, Invalid, PointFailure, Skipped
from runner.spec.plan import LaunchConfig
from runner.toolchain.binary import GRID_SYNC_HINT, Binary

# Of the memory that was free. What a call allocates and never frees is lost when its library is closed.
_MOST_LEAKED = 0.25
_IF_EXCLUSIVE = "; in exclusive-process mode it serves one process at a time, and nvidia-smi shows which has it"


class CudaBackend:
    def __init__(self, index: int) -> None:
        try:
            cuda.init()
            count_this_worker(uuid_of(index))
            # The primary context is the one that the runtime API and the libraries use.
            self._context = cuda.Device(index).retain_primary_context()
            self._context.push()
        except cuda.Error as error:
            hint = _IF_EXCLUSIVE if "busy" in str(error) else ""
            raise ConfigError(f"device={index} cannot be opened: {error}{hint}") from None
        self.device, self._index = describe(index, cuda.mem_get_info()[0]), index
        self._stream = CurrentStream()
        self._kernels = OwnKernels(self.device, self._stream)
        self.memory = CudaMemory(self._kernels, self._stream)
        self.fence = open_fence(self._stream)
        self.needs_new_process = False

    @cached_property
    def comparer(self) -> CudaComparer:
        return CudaComparer(self._kernels, self._stream)

    @cached_property
    def meters(self) -> Meters:
        l2 = CudaL2(self._kernels, self._stream, self.device.l2_bytes)
        return Meters(EventTimer(self._kernels, self._stream), l2, NvmlSensors(str(self.device.uuid)))

    @property
    def stream_handle(self) -> int:
        return self._stream.handle

    @contextmanager
    def load(
        self, binary: Binary, launches: Sequence[LaunchConfig], own_stream: bool, runs_python: bool
    ) -> Iterator[Program]:
        try:
            self._stream.choose(own_stream, runs_host_code := bool(binary.library) or runs_python)
            release_persisting_lines()
            # Only host code can change the context's settings.
            with self._left_as_found() if runs_host_code else nullcontext():
                program = CudaProgram(binary, launches, self.device, self.memory, self._stream)
                try:
                    yield program
                finally:
                    self.wait()
                    program.close()
        except (cuda.Error, PointFailure) as error:
            raise self._explained(error, binary) from None

    @contextmanager
    def _left_as_found(self) -> Iterator[None]:
        state = ContextState()
        try:
            yield
        finally:
            leaked = self.device.free_bytes - cuda.mem_get_info()[0] - self.memory.held_bytes
            self.needs_new_process |= not state.restore() or leaked > _MOST_LEAKED * self.device.free_bytes

    def _explained(self, error: Exception, binary: Binary) -> PointFailure:
        """A fault may surface in any later call. It is told from a refusal by the context staying broken."""
        try:
            self._context.synchronize()
        except cuda.Error as fault:
            cause = str(fault).partition("failed: ")[2] or str(fault)
            traps = "unspecified launch failure" in cause
            if traps and binary.may_sync_grid:
                cause += f" ({GRID_SYNC_HINT})"
            return Crashed(f"{cause}; sanitize=true names the source line")
        if isinstance(error, cuda.MemoryError):
            return Skipped(f"out of device or pinned memory ({error})")
        return error if isinstance(error, PointFailure) else Invalid(str(error))

    def look_at_memory(self) -> None:
        self.device = replace(self.device, free_bytes=cuda.mem_get_info()[0], host_free_bytes=free_host_bytes())

    def wait(self) -> None:
        self._context.synchronize()

    def recording_launches(self) -> AbstractContextManager[list[Launched]]:
        return recording_launches(self.device, self._index)

    @contextmanager
    def profiled(self) -> Iterator[list[Access]]:
        library().cuProfilerStart()
        try:
            yield []
        finally:
            library().cuProfilerStop()
