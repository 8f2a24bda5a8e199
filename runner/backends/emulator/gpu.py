"""The GPU that this process emulates. Like the runtime's, its state is the process's.

A library such as Triton keeps its kernels from one point to the next, and launches them whenever it is called. So they
find the device and the watcher here, and a fault is kept here until someone asks, as it is on a real GPU.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

from runner.backends.emulator.interface import core
from runner.backends.emulator.memory import EmulatedMemory
from runner.backends.emulator.watcher import EmulatedWatcher
from runner.backends.host import free_host_bytes
from runner.backends.protocol import Launched
from runner.results.lines import Access
from runner.spec.errors import ConfigError
from runner.spec.hardware.architectures import DEFAULT_CC, limits_of
from runner.spec.hardware.device import Device


def _device_count() -> int:
    """How many workers device=all starts."""
    written = os.environ.get("RUNNER_EMULATOR_DEVICES") or "1"
    if not (written.isdecimal() and 1 <= int(written) <= 256):
        raise ConfigError(f"RUNNER_EMULATOR_DEVICES={written}: write a number from 1 to 256")
    return int(written)


class EmulatedGpu:
    """`device` is what it stands for now. While `launches` is a list, each launch is added to it, and likewise
    what it does in memory to `accesses`.
    """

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
        self.launches: list[Launched] | None = None
        self.accesses: list[Access] | None = None
        self.fault: Exception | None = None

    @cached_property
    def watcher(self) -> EmulatedWatcher:
        return EmulatedWatcher()

    def reset(self) -> None:
        """Only the memory of libraries is left, and kernels are checked for their bounds alone."""
        core().emu_remove_all_regions()
        core().emu_restart_watch()
        self.watcher, self.fault = EmulatedWatcher(), None

    @contextmanager
    def keeping_faults(self) -> Iterator[None]:
        """For a launch by the user's code, which may catch what it raises."""
        if self.fault:
            raise self.fault
        try:
            yield
        except Exception as error:
            self.fault = error
            raise

    def raise_fault(self) -> None:
        fault, self.fault = self.fault, None
        if fault:
            raise fault


emulated_gpu = cache(EmulatedGpu)
