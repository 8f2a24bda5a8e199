"""A loaded cubin. PyCUDA serves launches of only numbers and pointers, and NVIDIA's own bindings all the others."""

import ctypes
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import pycuda.driver as cuda

from runner.backends.cuda.bindings import api, checked, optional
from runner.backends.host import pointers_to
from runner.backends.protocol import Operation, Region
from runner.spec.errors import Skipped
from runner.spec.hardware.device import Device
from runner.spec.limits import check_resident
from runner.spec.plan import LaunchConfig
from runner.spec.units import padded

# Values go as unsigned integers of their width, which also carries the narrow floats that PyCUDA lacks.
_FORMAT_OF_WIDTH = {1: "B", 2: "H", 4: "I", 8: "Q"}


class OrdinaryModule:
    def __init__(self, cubin: bytes, stream: Any) -> None:
        self._module, self._stream = cuda.module_from_buffer(cubin), stream
        self._function = cache(self._module.get_function)

    def variable(self, symbol: str) -> Region:
        address, nbytes = self._module.get_global(symbol)
        return Region(int(address), nbytes, self._module)

    def attribute(self, kernel: str, name: str) -> int:
        return int(self._function(kernel).get_attribute(getattr(cuda.function_attribute, name)))

    def set_attribute(self, kernel: str, name: str, value: int) -> None:
        self._function(kernel).set_attribute(getattr(cuda.function_attribute, name), value)

    def set_cache_config(self, kernel: str, config: str) -> None:
        self._function(kernel).set_cache_config(getattr(cuda.func_cache, config))

    def launcher(self, kernel: str, launch: LaunchConfig, arguments: Sequence[bytes]) -> Operation:
        function = self._function(kernel).prepare("".join(_FORMAT_OF_WIDTH[len(argument)] for argument in arguments))
        values = [int.from_bytes(argument, "little") for argument in arguments]
        grid, block = padded(launch.grid), padded(launch.block)
        return lambda: function.prepared_async_call(grid, block, self._stream, *values, shared_size=launch.shared)


_MOST_IN_A_PORTABLE_CLUSTER = 8


class ExtendedModule:
    def __init__(self, cubin: bytes, stream: int, device: Device) -> None:
        self._module, self._stream, self._device = checked(api.cuModuleLoadData, cubin), stream, device
        self._function = cache(lambda kernel: checked(api.cuModuleGetFunction, self._module, kernel.encode()))

    def close(self) -> None:
        optional(api.cuModuleUnload, self._module)

    def variable(self, symbol: str) -> Region:
        address, nbytes = checked(api.cuModuleGetGlobal, self._module, symbol.encode())
        return Region(int(address), nbytes)

    def attribute(self, kernel: str, name: str) -> int:
        return int(checked(api.cuFuncGetAttribute, _attribute(name), self._function(kernel)))

    def set_attribute(self, kernel: str, name: str, value: int) -> None:
        checked(api.cuFuncSetAttribute, self._function(kernel), _attribute(name), value)

    def set_cache_config(self, kernel: str, config: str) -> None:
        checked(api.cuFuncSetCacheConfig, self._function(kernel), getattr(api.CUfunc_cache, f"CU_FUNC_CACHE_{config}"))

    def launcher(self, kernel: str, launch: LaunchConfig, arguments: Sequence[bytes]) -> Operation:
        function, config, pointers = self._function(kernel), self._config(launch), pointers_to(arguments)
        if math.prod(launch.cluster) > _MOST_IN_A_PORTABLE_CLUSTER:
            self.set_attribute(kernel, "NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1)
        most_blocks = self._most_resident(function, launch, config)
        if launch.cooperative:
            check_resident(launch, most_blocks, self._device)
        elif launch.cluster and not most_blocks:
            raise Skipped(
                f"this GPU has no room for a cluster of {math.prod(launch.cluster)} of {launch.name}'s blocks"
            )
        return lambda: checked(api.cuLaunchKernelEx, config, function, ctypes.addressof(pointers), 0)

    def _most_resident(self, function: Any, launch: LaunchConfig, config: Any) -> int:
        if launch.cluster:
            return math.prod(launch.cluster) * (optional(api.cuOccupancyMaxActiveClusters, function, config) or 0)
        asked = function, math.prod(launch.block), launch.shared
        return self._device.sm_count * int(checked(api.cuOccupancyMaxActiveBlocksPerMultiprocessor, *asked))

    def _config(self, launch: LaunchConfig) -> Any:
        config, attributes = api.CUlaunchConfig(), []
        config.gridDimX, config.gridDimY, config.gridDimZ = padded(launch.grid)
        config.blockDimX, config.blockDimY, config.blockDimZ = padded(launch.block)
        config.sharedMemBytes, config.hStream = launch.shared, api.CUstream(self._stream)
        if launch.cluster:
            attributes.append(cluster := api.CUlaunchAttribute())
            cluster.id, extents = (
                api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                cluster.value.clusterDim,
            )
            extents.x, extents.y, extents.z = padded(launch.cluster)
        if launch.cooperative:
            attributes.append(together := api.CUlaunchAttribute())
            together.id, together.value.cooperative = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 1
        config.attrs, config.numAttrs = attributes, len(attributes)
        return config


def _attribute(name: str) -> Any:
    return getattr(api.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
