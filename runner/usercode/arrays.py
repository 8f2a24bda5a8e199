"""The arrays of NumPy, PyTorch and CuPy: going from one to another, and what the runner asks of each library."""

import sys
from typing import Any

import numpy as np

from runner.backends.host import CHUNK, in_chunks
from runner.backends.protocol import Array
from runner.spec.dtypes import DTYPE_NAMES, NOT_IN_NUMPY, DType
from runner.spec.errors import Invalid

# The dims from the one with the longest stride to that with the shortest.
Order = tuple[int, ...]
_ARRAY_TYPES = {"numpy": "ndarray", "torch": "Tensor", "cupy": "ndarray"}


def library_of(value: object) -> str | None:
    """None if it is no array."""
    imported = ((name, getattr(sys.modules.get(name), kind, ())) for name, kind in _ARRAY_TYPES.items())
    return next((name for name, kind in imported if isinstance(value, kind)), None)


def dtype_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def start_of(array: Any) -> int:
    """The address of the first value of an array on the device."""
    return int(array.data_ptr() if library_of(array) == "torch" else array.data.ptr)


def host_array(value: Any) -> Any:
    """What is no array of theirs stays as it is."""
    if (library := library_of(value)) == "cupy":
        return value.get()
    if library != "torch":
        return value
    tensor = value.detach()
    if tensor.is_cuda and tensor.numel() > CHUNK:
        # Most of a large copy's time would go to touching new pages, in one thread.
        room = np.empty(tensor.numel() * tensor.element_size(), np.uint8)
        in_chunks(tensor.numel(), lambda chunk: room.reshape(tensor.numel(), -1)[chunk][::512].fill(0))
        tensor = tensor_of(room).view(tensor.dtype).view(tensor.shape).copy_(tensor)
    tensor = tensor.cpu()
    if (name := dtype_name(tensor)) in NOT_IN_NUMPY:
        same_width = getattr(sys.modules["torch"], f"int{8 * tensor.element_size()}")
        return tensor.view(same_width).numpy().view(DTYPE_NAMES[name].numpy)
    return tensor.numpy(force=True)


def copy_of(array: Array) -> Array:
    copy = np.empty(array.shape, array.dtype)
    source, target = array.reshape(-1), copy.reshape(-1)
    in_chunks(array.size, lambda chunk: np.copyto(target[chunk], source[chunk]))
    return copy


def converted(array: Array, dtype: DType, origin: object, name: str) -> Array:
    """A copy in that type, for the buffer `name`. Floats may be rounded, but no value may be lost."""
    refusal = f"{origin} has {array.dtype} values that {name}, which is {dtype}, cannot hold"
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise Invalid(refusal)
    if array.dtype == dtype.numpy:
        return copy_of(array)
    with np.errstate(all="ignore"):
        cast = np.array(array, dtype.numpy, order="C")
        lost = cast != array if dtype.is_integer else np.isfinite(array) & ~np.isfinite(cast)
    if lost.any():
        raise Invalid(f"{refusal}, such as {array[lost].flat[0]}" + ", which overflows" * (not dtype.is_integer))
    return cast


def tensor_of(array: Array) -> Any:
    """It shares the array's memory."""
    import torch

    if array.dtype.name in NOT_IN_NUMPY:
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))
    return torch.from_numpy(array)


def order_of(array: Any) -> Order:
    """Its own order, too, if it repeats values by a stride of 0."""
    strides = array.stride() if library_of(array) == "torch" else array.strides
    dims = range(array.ndim)
    return tuple(dims if 0 in strides else sorted(dims, key=lambda dim: -abs(strides[dim])))


def restored(stored: Any, order: Order) -> Any:
    """A view of an array that was stored with its dims in that order."""
    back = tuple(map(int, np.argsort(order)))
    return stored.permute(back) if library_of(stored) == "torch" else stored.transpose(back)
