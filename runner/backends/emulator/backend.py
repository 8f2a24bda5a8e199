"""The emulator as a backend. Everything is synchronous."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from runner.backends.emulator.gpu import emulated_gpu
from runner.backends.emulator.program import EmulatedProgram
from runner.backends.host import free_host_bytes
from runner.backends.protocol import Launched, Program
from runner.results.lines import Access
from runner.spec.hardware.architectures import arch_of
from runner.spec.hardware.device import Device
from runner.spec.plan import LaunchConfig
from runner.toolchain.binary import Binary

# Below the handles that the stand-in for the CUDA runtime gives out.
_OWN_STREAM = 8


class _NoFence:
    """Work is done as it is queued, on any stream."""

    unheld = None

    def fork(self) -> None: ...

    def join(self) -> None: ...


class EmulatorBackend:
    comparer = None
    meters = None
    fence = _NoFence()
    stream_handle = 0
    needs_new_process = False

    def __init__(self) -> None:
        self._gpu = emulated_gpu()
        self.memory, self.device = self._gpu.memory, self._gpu.device

    @contextmanager
    def load(
        self, binary: Binary, launches: Sequence[LaunchConfig], own_stream: bool, runs_python: bool
    ) -> Iterator[Program]:
        self._gpu.device, self.memory.is_lending = self.device.standing_for(arch_of(binary.cc)), runs_python
        self.stream_handle = _OWN_STREAM if own_stream else 0
        with closing(EmulatedProgram(binary, self._gpu)) as program:
            yield program

    def stand_for(self, gpu: Device) -> None:
        """Host code and cooperative launches then size their grids as they do on that GPU."""
        self.device = replace(self.device, sm_count=gpu.sm_count)

    def look_at_memory(self) -> None:
        self.device = replace(self.device, free_bytes=(free := free_host_bytes()), host_free_bytes=free)

    def wait(self) -> None:
        """Nothing is ever pending, but a library may have hidden a fault."""
        self._gpu.raise_fault()

    @contextmanager
    def recording_launches(self) -> Iterator[list[Launched]]:
        self._gpu.launches = []
        try:
            yield self._gpu.launches
        finally:
            self._gpu.launches = None

    @contextmanager
    def profiled(self) -> Iterator[list[Access]]:
        self._gpu.accesses = []
        try:
            yield self._gpu.accesses
        finally:
            self._gpu.accesses = None
