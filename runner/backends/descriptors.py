"""Tensor maps and textures, in the driver's order of dims: the one whose elements are adjacent comes first."""

import math
from dataclasses import dataclass

from runner.spec.dtypes import DType
from runner.spec.units import Shape

TENSOR_MAP_BYTES = 128


@dataclass(frozen=True)
class TensorMap:
    """`strides` are in bytes, and leave out the first dim. `swizzle` is 0, or the bytes that a pattern spans."""

    address: int
    dtype: DType
    extents: Shape
    strides: Shape
    box: Shape
    swizzle: int


@dataclass(frozen=True)
class Texture:
    """One that `is_fetched` reads the buffer itself, by index. Any other samples a copy of it."""

    name: str
    address: int
    dtype: DType
    channels: int
    extents: Shape
    address_modes: tuple[str, ...]
    is_linear: bool
    has_normalized_coordinates: bool
    # Integers are read as fractions of their largest value.
    reads_fractions: bool
    is_fetched: bool

    @property
    def row_bytes(self) -> int:
        return self.extents[0] * self.channels * self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.row_bytes * math.prod(self.extents[1:])
