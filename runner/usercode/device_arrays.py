"""Large float tensors that were made on the GPU stay there, since a task's may be gigabytes.

They are compared and judged there. What needs one on the host downloads it, with `on_host`.
They are held in the runner's own memory, where no search of PyTorch's tensors finds a reference's answer.
"""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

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
# In its own sizes: what must be free for an array that could as well lie on the host.
ROOM_FOR_EXTRAS = 4
_DOWNLOADING = threading.Lock()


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
        fill(array.tensor)
        array.wait()
        return array

    @staticmethod
    def holds(dtype: np.dtype[Any]) -> bool:
        return dtype.name in _FLOATS

    def another(self, dtype: np.dtype[Any]) -> "DeviceArray | None":
        """A flat one of its size, with nothing written yet. None if that would leave little room."""
        if not _has_room(ROOM_FOR_EXTRAS * (nbytes := self.size * dtype.itemsize)):
            return None
        return DeviceArray(self._memory.allocate(nbytes), dtype, (self.size,), self._memory)

    def wait(self) -> None:
        """PyTorch does not know when the runner frees or reads this memory."""
        sys.modules["torch"].cuda.synchronize()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def reshape(self, shape: Shape | Literal[-1]) -> "DeviceArray":
        return replace(self, shape=(self.size,) if shape == -1 else shape)

    @property
    def tensor(self) -> Any:
        """Flat, and in the same memory. It must not be kept, or a search would find it."""
        torch = sys.modules["torch"]
        return torch.as_tensor(self._memory.lend(self.region), device="cuda").view(getattr(torch, self.dtype.name))

    def chunks(self) -> Iterator[Any]:
        """Flat tensors, which must not be changed."""
        yield from self.tensor.split(_CHUNK)

    def mapped(self, change: Callable[[Any], Any]) -> "DeviceArray":
        def fill(flat: Any) -> None:
            for target, source in zip(flat.split(_CHUNK), self.chunks(), strict=True):
                target.copy_(change(source))

        return self.filled(self.dtype, self.shape, self._memory, fill)

    def downloaded(self) -> Array:
        with _DOWNLOADING:
            if not self._downloaded:
                self._downloaded.append(host_array(self.tensor))
                self._downloaded[0].flags.writeable = False
        return self._downloaded[0].reshape(self.shape)


Held: TypeAlias = Array | DeviceArray


def _has_room(nbytes: int) -> bool:
    return bool(nbytes <= sys.modules["torch"].cuda.mem_get_info()[0])


def kept_or_downloaded(value: Any, memory: Memory, room: int = 0) -> Any:
    """With `room`, it stays on the GPU only if so many of its size would fit there."""
    is_large = library_of(value) == "torch" and value.is_cuda and value.layout is sys.modules["torch"].strided
    if not (is_large and value.nbytes >= _LEAST_BYTES and dtype_name(value) in _FLOATS):
        return host_array(value)
    if not _has_room(room * value.nbytes):
        return host_array(value)
    dtype, shape = DTYPE_NAMES[dtype_name(value)].numpy, tuple(value.shape)
    return DeviceArray.filled(dtype, shape, memory, lambda flat: flat.view(shape).copy_(value.detach()))


def on_host(array: Held) -> Array:
    return array.downloaded() if isinstance(array, DeviceArray) else array


def on_device(array: Held, memory: Memory) -> Region:
    return array.region if isinstance(array, DeviceArray) else memory.mirror(array)


def copy_on_device(array: Held, memory: Memory) -> Region:
    return array.mapped(lambda chunk: chunk).region if isinstance(array, DeviceArray) else memory.mirror(array.copy())


def head_of(array: Held) -> Array:
    """Its first values, flat. They mostly settle a question about all of them."""
    head: Array = host_array(next(array.chunks())[:_HEAD]) if isinstance(array, DeviceArray) else array.flat[:_HEAD]
    return head
