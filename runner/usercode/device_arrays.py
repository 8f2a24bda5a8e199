"""Large float tensors that were made on the GPU stay there, since a task's may be gigabytes.

A point that passes needs few of their values on the host. One that is in doubt downloads them, with `on_host`.
They are held in the runner's own memory, where no search of PyTorch's tensors finds a reference's answer.
"""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from runner.backends.protocol import Array, Memory, Region
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.units import Shape
from runner.usercode.arrays import dtype_name, host_array, library_of

_LEAST_BYTES = 2**24
_FLOATS = ("float16", "bfloat16", "float32", "float64")
# So that temporaries in double precision take little of the GPU's memory.
_CHUNK = 2**25
_HEAD = 2**16


@dataclass(frozen=True, eq=False)
class DeviceArray:
    region: Region
    dtype: np.dtype[Any]
    shape: Shape
    _memory: Memory
    # Its other shapes share the download.
    _downloaded: list[Array] = field(default_factory=list)

    @classmethod
    def filled(cls, dtype: np.dtype[Any], shape: Shape, memory: Memory, fill: Callable[[Any], object]) -> "DeviceArray":
        """`fill` is given it as a flat tensor."""
        array = cls(memory.allocate(math.prod(shape) * dtype.itemsize), dtype, shape, memory)
        fill(array._flat())
        sys.modules["torch"].cuda.synchronize()
        return array

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def reshape(self, extent: int) -> "DeviceArray":
        assert extent == -1
        return replace(self, shape=(self.size,))

    def _flat(self) -> Any:
        torch = sys.modules["torch"]
        return torch.as_tensor(self._memory.lend(self.region), device="cuda").view(getattr(torch, self.dtype.name))

    def chunks(self) -> Iterator[Any]:
        """Flat tensors, which must not be changed."""
        yield from self._flat().split(_CHUNK)

    def mapped(self, change: Callable[[Any], Any]) -> "DeviceArray":
        def fill(flat: Any) -> None:
            for target, source in zip(flat.split(_CHUNK), self.chunks(), strict=True):
                target.copy_(change(source))

        return self.filled(self.dtype, self.shape, self._memory, fill)

    def downloaded(self) -> Array:
        if not self._downloaded:
            self._downloaded.append(host_array(self._flat()))
            self._downloaded[0].flags.writeable = False
        return self._downloaded[0].reshape(self.shape)


Held: TypeAlias = Array | DeviceArray


def kept_or_downloaded(value: Any, memory: Memory, room: int = 0) -> Any:
    """With `room`, it stays on the GPU only if so many of its size would fit there."""
    is_large = library_of(value) == "torch" and value.is_cuda and value.layout is sys.modules["torch"].strided
    if not (is_large and value.nbytes >= _LEAST_BYTES and dtype_name(value) in _FLOATS):
        return host_array(value)
    if room * value.nbytes > sys.modules["torch"].cuda.mem_get_info()[0]:
        return host_array(value)
    dtype, shape = DTYPE_NAMES[dtype_name(value)].numpy, tuple(value.shape)
    return DeviceArray.filled(dtype, shape, memory, lambda flat: flat.view(shape).copy_(value.detach()))


def on_host(array: Held) -> Array:
    return array.downloaded() if isinstance(array, DeviceArray) else array


def on_device(array: Held, memory: Memory) -> Region:
    return array.region if isinstance(array, DeviceArray) else memory.mirror(array)


def head_of(array: Held) -> Array:
    """Its first values, flat. They mostly settle a question about all of them."""
    head: Array = host_array(next(array.chunks())[:_HEAD]) if isinstance(array, DeviceArray) else array.flat[:_HEAD]
    return head
