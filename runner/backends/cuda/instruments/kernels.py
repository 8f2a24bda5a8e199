"""Launches the kernels of instruments.cu."""

from functools import cache
from typing import Any

import pycuda.driver as cuda

from runner.backends.cuda.instruments.source import compile_instruments
from runner.backends.cuda.stream import CurrentStream
from runner.spec.hardware.device import Device

_BLOCK = 256


class OwnKernels:
    def __init__(self, device: Device, stream: CurrentStream) -> None:
        self._device, self._stream = device, stream
        self._functions: dict[str, Any] = {}
        self._module = cache(self._load)

    def _load(self, for_float8: bool) -> Any:
        return cuda.module_from_buffer(compile_instruments(self._device.target, for_float8).read_bytes())

    def launch(self, name: str, layout: str, threads: int, *arguments: float, block: int = _BLOCK) -> None:
        """With at most a grid that fills the GPU, as each kernel strides."""
        if name not in self._functions:
            self._functions[name] = self._module("float8" in name).get_function(name).prepare(layout)
        blocks = max(min(-(-threads // block), 8 * self._device.sm_count), 1)
        self._functions[name].prepared_async_call((blocks, 1, 1), (block, 1, 1), self._stream.chosen, *arguments)
