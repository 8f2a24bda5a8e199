"""Keeps the layout that `inputs` gave its arrays: their strides, their alignment, and the memory that they share.

Arrays that are views of one piece of memory become one buffer, which holds that piece. What lies between their values
is poison, so a kernel that ignores a stride cannot be right.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from runner.backends.protocol import Array
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.units import Shape
from runner.usercode.arrays import dtype_name, host_array, library_of
from runner.usercode.device_arrays import Held

# In elements. A buffer starts at such a multiple of the original memory, and so is aligned as that was.
_ALIGNMENT = 512
# After each row of a sliced array. It keeps the alignment of the rows.
_PADDING = 16


@dataclass(frozen=True)
class View:
    """Where an array lies in a buffer, in elements."""

    buffer: str
    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def end(self) -> int:
        return self.offset + 1 + sum((extent - 1) * step for extent, step in zip(self.shape, self.strides, strict=True))

    def of(self, stored: Any) -> Any:
        """`stored` has the buffer's values, in any library's array and in any type."""
        if 0 in self.shape:
            return stored.reshape(self.shape)
        if library_of(stored) == "torch":
            return stored.as_strided(self.shape, self.strides, stored.storage_offset() + self.offset)
        strided = as_strided if library_of(stored) == "numpy" else _cupys_as_strided
        return strided(stored.reshape(-1)[self.offset :], self.shape, [step * stored.itemsize for step in self.strides])


def _cupys_as_strided(*arguments: Any) -> Any:
    import cupy

    return cupy.lib.stride_tricks.as_strided(*arguments)


def _dense_strides(shape: Shape) -> Shape:
    return tuple(int(np.prod(shape[dim + 1 :])) for dim in range(len(shape)))


def _place_of(array: Any) -> tuple[int, int, Shape] | None:
    """The address of its memory, its offset there, and its strides. None for a layout that a tensor cannot have."""
    if 0 in array.shape:
        return None
    if library_of(array) == "torch":
        return array.untyped_storage().data_ptr(), array.storage_offset(), array.stride()
    root = array
    while library_of(root.base) == library_of(array):
        root = root.base
    own, start = (part.ctypes.data if isinstance(part, np.ndarray) else part.data.ptr for part in (array, root))
    if any(step < 0 or step % array.itemsize for step in (own - start, *array.strides)):
        return None
    return start, (own - start) // array.itemsize, tuple(step // array.itemsize for step in array.strides)


def _poisoned(count: int, dtype: np.dtype[Any]) -> Array:
    if dtype.name in DTYPE_NAMES and not DTYPE_NAMES[dtype.name].is_integer:
        return np.full(count, np.nan, dtype)
    return np.full(count * dtype.itemsize, 1 if dtype.kind == "b" else 0x7B, np.uint8).view(dtype)


def stored(arrays: Mapping[str, Any], keep: Callable[[Any], Held]) -> tuple[dict[str, Held], dict[str, View]]:
    """The buffers, each named after the first array in it, and the view of each array. `keep` takes a dense one."""
    sharing: dict[object, dict[str, tuple[int, Shape]]] = {}
    for name, array in arrays.items():
        memory, offset, strides = _place_of(array) or (name, 0, _dense_strides(array.shape))
        sharing.setdefault((memory, dtype_name(array)), {})[name] = offset, strides
    buffers, views = dict[str, Held](), dict[str, View]()
    for places in sharing.values():
        first, start = next(iter(places)), min(offset for offset, _ in places.values()) // _ALIGNMENT * _ALIGNMENT
        own = {name: View(first, (*arrays[name].shape,), steps, at - start) for name, (at, steps) in places.items()}
        views |= own
        if set(own.values()) == {View(first, own[first].shape, _dense_strides(own[first].shape))}:
            buffers[first] = keep(arrays[first] if arrays[first].ndim else arrays[first].reshape(1))
            continue
        for name, view in own.items():
            values = host_array(arrays[name])
            if first not in buffers:
                buffers[first] = _poisoned(max(view.end for view in own.values()), values.dtype)
            view.of(buffers[first])[...] = values
    return buffers, views


def laid_out(array: Any, layout: str) -> Array:
    """Its values on the host in one of the layouts of the key `layout`. An expanded array repeats its first row."""
    values = np.array(host_array(array), order="C")
    if not (values.ndim and values.size):
        return values
    *rows, width = values.shape
    if layout == "expanded":
        return np.broadcast_to(values[:1], values.shape) if rows else values
    if layout == "transposed":
        return values.swapaxes(-1, -2).copy().swapaxes(-1, -2) if rows else values
    if layout == "offset":
        room = np.empty(values.size + 1, values.dtype)[1:].reshape(values.shape)
    elif layout == "stepped":
        room = np.empty((*rows, 2 * width), values.dtype)[..., ::2]
    else:
        room = np.empty((*rows, width + _PADDING), values.dtype)[..., :width]
    room[...] = values
    return room
