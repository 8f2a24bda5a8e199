"""A cubin loaded through PyCUDA, which serves launches that have only numbers and pointers, and no attributes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import pycuda.driver as cuda

from runner.backends.protocol import Operation, Region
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
        function = self._function(kernel).prepare("".join(_FORMAT_OF_WIDTH[len(each)] for each in arguments))
        values = [int.from_bytes(each, "little") for each in arguments]
        grid, block = padded(launch.grid), padded(launch.block)
        return lambda: function.prepared_async_call(grid, block, self._stream, *values, shared_size=launch.shared)
