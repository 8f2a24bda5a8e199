"""A binary loaded on the emulator."""

import math
from collections.abc import Sequence
from functools import partial

from runner.backends.descriptors import TensorMap, Texture
from runner.backends.emulator.gpu import EmulatedGpu
from runner.backends.emulator.host_code import Calls
from runner.backends.emulator.interface import encoded_tensor_map, encoded_texture
from runner.backends.emulator.kernels import Geometry, LoadedModule
from runner.backends.emulator.memory import copy_between, expose, view
from runner.backends.occupancy import resident_blocks, resources_of
from runner.backends.protocol import Operation, Region, Resources
from runner.spec.limits import check_kernel, check_resident
from runner.spec.plan import LaunchConfig
from runner.toolchain.binary import Binary


class EmulatedProgram:
    """As on a GPU, launches and calls each have a copy of the device's variables."""

    def __init__(self, binary: Binary, gpu: EmulatedGpu) -> None:
        gpu.reset()
        self._binary, self._gpu, self._device, self.watcher = binary, gpu, gpu.device, gpu.watcher
        self._allocated = list[Region]()
        self._modules = [
            LoadedModule(module.ptx, module.usage, binary.toolkit_headers, gpu) for module in binary.modules
        ]
        self._host_code = Calls(binary.library, self._modules[-1]) if binary.library else None

    def close(self) -> None:
        if self._host_code:
            self._host_code.close()
        self._gpu.reset()
        for module in self._modules:
            module.close()

    def launcher(self, launch: LaunchConfig, arguments: Sequence[bytes]) -> Operation:
        module, kernel = self._modules[0], self._binary.entry(launch.entry).symbol
        usage = module.usage[kernel]
        check_kernel(launch, usage.registers, module.most_threads(kernel), usage.shared_bytes, self._device)
        if launch.cooperative:
            threads, together = math.prod(launch.block), math.prod(launch.cluster)
            on_one_sm, _ = resident_blocks(self._device, module.headers, usage, threads, launch.shared, launch.cache)
            check_resident(launch, on_one_sm * self._device.sm_count // together * together, self._device)
        geometry = Geometry(launch.grid, launch.block, launch.shared, launch.cluster, launch.cooperative)
        return partial(module.run, launch.name, kernel, geometry, arguments, launch.name)

    def caller(self, entry: str, arguments: Sequence[bytes], returns_status: bool) -> Operation:
        assert self._host_code
        return self._host_code.caller(entry, arguments, returns_status)

    def allocate(self, name: str, nbytes: int) -> Region:
        self._allocated.append(region := self._gpu.memory.allocate(nbytes))
        expose(name, region, is_watched=False)
        return region

    def tensor_map(self, described: TensorMap) -> bytes:
        return encoded_tensor_map(described)

    def texture(self, described: Texture) -> tuple[int, Operation | None]:
        copy, texels = None, described.address
        if not described.is_fetched:
            region = self.allocate(f"the texture of {described.name}", described.nbytes)
            copy, texels = partial(copy_between, region.address, described.address, region.nbytes), region.address
        handle = self.allocate("a texture's description", len(encoded := encoded_texture(described, texels)))
        view(handle).data[:] = encoded
        return handle.address, copy

    def symbol(self, name: str) -> list[Region]:
        copies = [self._modules[0].variable(self._binary.cubin.symbols[name])] if self._binary.cubin else []
        return [*copies, self._host_code.symbol(name)] if self._host_code else copies

    def resources(self, launch: LaunchConfig) -> Resources:
        usage = self._modules[0].usage[self._binary.entry(launch.entry).symbol]
        return resources_of(
            self._device, self._binary.toolkit_headers, usage, launch.block, launch.shared, launch.cache
        )
