"""Arithmetic on flat arrays, a chunk at a time: in NumPy on the host, or in PyTorch for one that lies on the GPU.

The rules of verification are written once, in the functions that the two libraries have in common.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias, TypeVar

import numpy as np

from runner.backends.host import in_chunks
from runner.usercode.arrays import host_array, tensor_of
from runner.usercode.device_arrays import DeviceArray, Held, on_host

T = TypeVar("T")
# An array of either library.
Values: TypeAlias = Any

# Small enough for the temporaries to stay in the CPU's cache, and to take little of the GPU's memory.
_ON_THE_HOST, _ON_THE_GPU = 2**16, 2**24


@dataclass(frozen=True)
class Chunk:
    """`device` is PyTorch's, or None for the host."""

    where: slice
    device: Any = None

    def of(self, flat: Held) -> Values:
        if self.device is None:
            return on_host(flat)[self.where]
        if isinstance(flat, DeviceArray):
            return flat.tensor[self.where]
        return tensor_of(flat[self.where].copy()).to(self.device)


def over_chunks(flat: Held, work: Callable[[Iterator[Chunk]], Iterable[T]]) -> list[T]:
    """All that `work` gives for runs of its chunks, in order. The work is done where it lies."""
    if isinstance(flat, DeviceArray):
        starts = range(0, flat.size, _ON_THE_GPU)
        return list(work(Chunk(slice(start, start + _ON_THE_GPU), flat.tensor.device) for start in starts))

    def of_a_run(run: slice) -> list[T]:
        starts = range(run.start, min(run.stop, flat.size), _ON_THE_HOST)
        with np.errstate(all="ignore"):
            return list(work(Chunk(slice(start, start + _ON_THE_HOST)) for start in starts))

    return list(chain.from_iterable(in_chunks(flat.size, of_a_run)))


def computed(like: Held, dtype: Any, values_at: Callable[[Chunk], Values]) -> Held:
    """A new flat array of that size. It lies in the same place, if there is room."""
    made = (isinstance(like, DeviceArray) and like.another(np.dtype(dtype))) or np.empty(like.size, dtype)

    def put(chunk: Chunk) -> None:
        if isinstance(made, DeviceArray):
            made.tensor[chunk.where] = values_at(chunk)
        else:
            made[chunk.where] = host_array(values_at(chunk))

    over_chunks(like, lambda run: map(put, run))
    if isinstance(made, DeviceArray):
        made.wait()
    return made


def library(values: Values) -> Any:
    return np if isinstance(values, np.ndarray | np.generic) else sys.modules["torch"]


def cast(values: Values, dtype: Any) -> Values:
    """A copy."""
    if (xp := library(values)) is np:
        with np.errstate(invalid="ignore"):
            return values.astype(dtype)
    return values.to(getattr(xp, np.dtype(dtype).name), copy=True)


def widened(values: Values) -> Values:
    return cast(values, np.complex128 if library(values) is np and values.dtype.kind == "c" else np.float64)


def finite_sizes(values: Values) -> Values:
    """Magnitudes, with 0 for any that is not finite."""
    return library(values).nan_to_num(abs(widened(values)), posinf=0)


def largest(sizes: Values, where: Values) -> float:
    return float(library(sizes).where(where, sizes, 0).max())
