"""The emulator as a backend. Everything is synchronous, and device memory is host memory."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext

from runner.backends.emulator.memory import EmulatedMemory
from runner.backends.emulator.program import EmulatedProgram
from runner.backends.host import free_host_bytes
from runner.backends.protocol import Program
from runner.spec.device import Device
from runner.spec.errors import ConfigError
from runner.toolchain.binary import Binary
from runner.toolchain.compilers import require_host_compiler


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
    memory = EmulatedMemory()
    comparer = None
    meters = None
    fence = _NoFence()
    stream_handle = 0
    is_spoiled = False

    def __init__(self) -> None:
        require_host_compiler()
        free = free_host_bytes()
        # As in include/emu/core.h: a kernel's portable path, with Hopper's room for shared memory.
        self.device = Device(
            backend="emulator",
            name="CPU emulator",
            cc=75,
            sm_count=4,
            memory_bytes=free,
            free_bytes=free,
            host_free_bytes=free,
            max_shared_bytes=227 * 1024,
            count=_device_count(),
        )

    @contextmanager
    def load(self, binary: Binary, own_stream: bool) -> Iterator[Program]:
        assert binary.library
        with closing(EmulatedProgram(binary.library)) as program:
            yield program

    def wait(self) -> None:
        """Nothing is ever pending."""

    def profiled(self) -> AbstractContextManager[None]:
        return nullcontext()
