"""The emulator as a backend. Everything is synchronous."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from runner.backends.emulator.memory import EmulatedMemory
from runner.backends.emulator.program import EmulatedProgram
from runner.backends.host import free_host_bytes
from runner.backends.protocol import Program
from runner.spec.errors import ConfigError
from runner.spec.hardware.architectures import DEFAULT_CC, arch_of, limits_of
from runner.spec.hardware.device import Device
from runner.spec.plan import LaunchConfig
from runner.toolchain.binary import Binary

# Below the handles that the stand-in for the CUDA runtime gives out.
_OWN_STREAM = 8


def _device_count() -> int:
    """How many workers device=all starts."""
    written = os.environ.get("RUNNER_EMULATOR_DEVICES") or "1"
    if not (written.isdecimal() and 1 <= int(written) <= 256):
        raise ConfigError(f"RUNNER_EMULATOR_DEVICES={written}: write a number from 1 to 256")
    return int(written)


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
        self.memory = EmulatedMemory()
        free = free_host_bytes()
        limits: dict[str, Any] = limits_of(DEFAULT_CC)
        self.device = Device(
            backend="emulator",
            name="CPU emulator",
            # Few, so that grids which follow from them are small.
            sm_count=4,
            memory_bytes=free,
            free_bytes=free,
            host_free_bytes=free,
            count=_device_count(),
            **limits,
        )

    @contextmanager
    def load(
        self, binary: Binary, launches: Sequence[LaunchConfig], own_stream: bool, runs_python: bool
    ) -> Iterator[Program]:
        device = self.device.standing_for(arch_of(binary.cc))
        self.stream_handle = _OWN_STREAM if own_stream else 0
        with closing(EmulatedProgram(binary, device, self.memory)) as program:
            yield program

    def stand_for(self, gpu: Device) -> None:
        """Host code and cooperative launches then size their grids as they do on that GPU."""
        self.device = replace(self.device, sm_count=gpu.sm_count)

    def look_at_memory(self) -> None:
        self.device = replace(self.device, free_bytes=(free := free_host_bytes()), host_free_bytes=free)

    def wait(self) -> None:
        """Nothing is ever pending."""

    def profiled(self) -> AbstractContextManager[None]:
        return nullcontext()
