"""A binary loaded on the emulator."""

import math
from collections.abc import Sequence
from functools import partial

from runner.backends.emulator.host_code import HostCode
from runner.backends.emulator.interface import core
from runner.backends.emulator.kernels import Geometry, LoadedModule
from runner.backends.emulator.memory import EmulatedMemory
from runner.backends.emulator.watcher import EmulatedWatcher
from runner.backends.occupancy import occupancy
from runner.backends.protocol import Operation, Region, Resources
from runner.spec.errors import Invalid
from runner.spec.hardware.device import Device
from runner.spec.limits import check_kernel
from runner.spec.plan import LaunchConfig
from runner.spec.units import format_shape
from runner.toolchain.binary import Binary


class EmulatedProgram:
    """As on a GPU, launches and calls each have a copy of the device's variables."""

    def __init__(self, binary: Binary, device: Device, memory: EmulatedMemory) -> None:
        core().emu_remove_all_regions()
        core().emu_restart_watch()
        self._binary, self._device, self.watcher = binary, device, EmulatedWatcher()
        self._modules = [LoadedModule(module, binary, device, memory, self.watcher) for module in binary.modules]
        self._host_code = HostCode(binary.library, self._modules[-1]) if binary.library else None

    def close(self) -> None:
        if self._host_code:
            self._host_code.close()
        core().emu_remove_all_regions()
        for module in self._modules:
            module.close()

    def launcher(self, launch: LaunchConfig, arguments: Sequence[bytes]) -> Operation:
        module, kernel = self._modules[0], self._binary.entry(launch.entry).symbol
        usage, geometry = module.usage[kernel], Geometry(launch.grid, launch.block, launch.shared)
        check_kernel(launch, usage.registers, module.most_threads(kernel), usage.shared_bytes, self._device)
        if not module.cluster_of(kernel, geometry):
            raise Invalid(f"{launch.name}: a grid of {format_shape(launch.grid)} is no whole number of its clusters")
        return partial(module.run, launch.name, kernel, geometry, arguments)

    def caller(self, entry: str, arguments: Sequence[bytes]) -> Operation:
        assert self._host_code
        return self._host_code.caller(entry, arguments)

    def symbol(self, name: str) -> list[Region]:
        copies = [self._modules[0].variable(self._binary.cubin.symbols[name])] if self._binary.cubin else []
        return [*copies, self._host_code.symbol(name)] if self._host_code else copies

    def resources(self, launch: LaunchConfig) -> Resources:
        usage = self._modules[0].usage[self._binary.entry(launch.entry).symbol]
        shared = usage.shared_bytes + launch.shared
        share, limit = occupancy(self._device, math.prod(launch.block), usage.registers, shared)
        return Resources(usage.registers, shared, usage.spilled_bytes, share, limit)
