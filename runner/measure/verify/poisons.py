"""What outputs and scratch hold before a pass. No value that is left, or folded into the result, survives them all."""

from enum import StrEnum
from functools import cache

import numpy as np

from runner.spec.dtypes import DType


class Poison(StrEnum):
    """The highest and the lowest suffice for a buffer's own type; the others are for one that is used as another."""

    ONES = "all ones (NaN as a float)"
    ZERO = "zero"
    HIGHEST = "their type's highest value"
    LOWEST = "their type's lowest value"


@cache
def pattern(poison: Poison, dtype: DType) -> bytes:
    """The bytes that are repeated."""
    if poison in (Poison.ONES, Poison.ZERO):
        return b"\xff" if poison is Poison.ONES else b"\0"
    lowest, highest = dtype.bounds if dtype.is_integer else (-np.inf, np.inf)
    return np.array(highest if poison is Poison.HIGHEST else lowest, dtype.real.numpy).tobytes()
