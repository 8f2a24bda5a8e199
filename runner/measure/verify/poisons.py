"""What outputs and scratch hold before a pass. No value that is left, or folded into the result, survives them all."""

from enum import StrEnum
from functools import cache

from runner.spec.dtypes import DType


class Poison(StrEnum):
    """The highest and the lowest suffice for a buffer's own type; the others are for one that is used as another."""

    ONES = "all ones (NaN as a float)"
    ZERO = "zero"
    HIGHEST = "their type's highest value"
    LOWEST = "their type's lowest value"


# Shared memory has no type, so it is filled with a byte. Between them these are NaN, zero, and very large values of
# both signs in every type.
FILLER_WITH = {Poison.ONES: 0xFF, Poison.ZERO: 0x00, Poison.HIGHEST: 0x7B, Poison.LOWEST: 0xFB}
FILLERS = (*FILLER_WITH.values(), 0x7F, 0x80)


@cache
def pattern(poison: Poison, dtype: DType) -> bytes:
    """The bytes that are repeated."""
    if poison in (Poison.ONES, Poison.ZERO):
        return b"\xff" if poison is Poison.ONES else b"\0"
    return dtype.real.bytes_of(dtype.extremes[poison is Poison.HIGHEST])
