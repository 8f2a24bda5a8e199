"""A binary loaded on the GPU."""

import math
from collections.abc import Sequence
from typing import Any

import pycuda.driver as cuda

from runner.backends.host import Library, keeping_dependencies
from runner.backends.occupancy import occupancy
from runner.backends.protocol import Operation, Region, Resources
from runner.spec.hardware.device import Device
from runner.spec.limits import check_kernel
from runner.spec.plan import LaunchConfig
from runner.spec.units import padded
from runner.toolchain.binary import Binary

# Values go as unsigned integers of their width, which also carries the 16-bit floats that PyCUDA lacks.
_FORMAT_OF_WIDTH = {1: "B", 2: "H", 4: "I", 8: "Q"}


class CudaProgram:
    watcher = None

    def __init__(self, binary: Binary, device: Device, stream: Any) -> None:
        self._binary, self._device, self._stream = binary, device, stream
        # Loaded anew for each point, so that no point inherits another's __device__ variables.
        self._module: Any = cuda.module_from_buffer(binary.cubin.path.read_bytes()) if binary.cubin else None
        self._library = None
        if binary.library:
            with keeping_dependencies(binary.library.path):
                self._library = Library(binary.library)
        self._functions: dict[str, Any] = {}
        self._cache_configs: dict[str, str] = {}
        self._shared_limits: dict[str, int] = {}

    def close(self) -> None:
        if self._library:
            self._library.close()

    def _function(self, entry: str) -> Any:
        if entry not in self._functions:
            self._functions[entry] = self._module.get_function(self._binary.entry(entry).symbol)
        return self._functions[entry]

    def launcher(self, launch: LaunchConfig, arguments: Sequence[bytes]) -> Operation:
        function = self._function(launch.entry)
        self._admit(launch, function)
        function.prepare("".join(_FORMAT_OF_WIDTH[len(argument)] for argument in arguments))
        values = [int.from_bytes(argument, "little") for argument in arguments]
        grid, block = padded(launch.grid), padded(launch.block)

        def queue() -> None:
            # The setting sticks to the function, which another step may launch with another.
            if self._cache_configs.get(launch.entry) != launch.cache:
                function.set_cache_config(getattr(cuda.func_cache, launch.cache))
                self._cache_configs[launch.entry] = launch.cache
            function.prepared_async_call(grid, block, self._stream, *values, shared_size=launch.shared)

        return queue

    def _admit(self, launch: LaunchConfig, function: Any) -> None:
        check_kernel(
            launch, function.num_regs, function.max_threads_per_block, function.shared_size_bytes, self._device
        )
        if launch.shared > self._shared_limits.get(launch.entry, 0):
            function.set_attribute(cuda.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, launch.shared)
            self._shared_limits[launch.entry] = launch.shared

    def caller(self, entry: str, arguments: Sequence[bytes]) -> Operation:
        assert self._library
        return self._library.caller(entry, arguments)

    def symbol(self, name: str) -> list[Region]:
        copies = [self._library.symbol(name)] if self._library else []
        if self._binary.cubin:
            address, nbytes = self._module.get_global(self._binary.cubin.symbols[name])
            copies.insert(0, Region(int(address), nbytes, self._module))
        return copies

    def resources(self, launch: LaunchConfig) -> Resources:
        function = self._function(launch.entry)
        shared = function.shared_size_bytes + launch.shared
        share, limit = occupancy(self._device, math.prod(launch.block), function.num_regs, shared)
        assert self._binary.cubin
        usage = self._binary.cubin.usage[self._binary.entry(launch.entry).symbol]
        return Resources(function.num_regs, shared, usage.spilled_bytes, share, limit)
