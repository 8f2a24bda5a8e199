"""Launches the kernels of instruments.cu and compare_floats.cu."""

from functools import cache
from typing import Any

import pycuda.driver as cuda

from runner.backends.cuda.instruments.source import compile_instruments
from runner.backends.cuda.streams import CurrentStream
from runner.spec.dtypes import DType
from runner.spec.hardware.device import Device

_BLOCK = 256


class OwnKernels:
    def __init__(self, device: Device, stream: CurrentStream) -> None:
        self._device, self._stream = device, stream
        self._module, self._function = cache(self._load), cache(self._prepare)

    def _load(self, compared: DType | None) -> Any:
        return cuda.module_from_buffer(compile_instruments(self._device.target, compared).read_bytes())

    def _prepare(self, name: str, layout: str, compared: DType | None) -> Any:
        return self._module(compared).get_function(name).prepare(layout)

    def launch(
        self,
        name: str,
        layout: str,
        threads: int,
        *arguments: float,
        block: int = _BLOCK,
        compared: DType | None = None,
    ) -> None:
        """With at most a grid that fills the GPU, as each kernel strides."""
        blocks = max(min(-(-threads // block), 8 * self._device.sm_count), 1)
        function = self._function(name, layout, compared)
        function.prepared_async_call((blocks, 1, 1), (block, 1, 1), self._stream.chosen, *arguments)
