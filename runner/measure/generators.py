"""The values that buffers are filled with: the named generators, and the poisons.

A generator's values depend on the seed and the buffer's name alone, whatever the backend.
"""

import random
import sys
import zlib
from enum import StrEnum
from functools import cache, lru_cache

import numpy as np

from runner.backends.host import CHUNK, in_chunks
from runner.backends.protocol import Array
from runner.spec.dtypes import DType
from runner.spec.plan import Buffer, Generator
from runner.spec.settings import SIGNED

_SKEW = 0.9
_DEVIATIONS_IN_A_RANGE = 8
# An exponential overflows at 89 in float32 and at 710 in float64. A product of two must not, in the narrow types.
_LARGE, _LARGE_IF_NARROW = 1024.0, 128.0
_LARGE_SHARE_OF_A_RANGE = 16
_TINY_INTEGERS = 4
# About float16's largest.
_HUGE = 65000.0
_SPECIAL, _MASKED_SHARE = ("masked", "signed_zeros", "nan"), 0.25


def random_stream(seed: int, name: str, chunk: int = 0) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64([seed, zlib.crc32(name.encode()), chunk]))


@lru_cache(maxsize=64)
def second_seed(seed: int) -> int:
    """Below 2**31, which any generator that a user's function hands it to will take."""
    return int(random_stream(seed, "second draw").integers(2**31))


def seed_global_generators(seed: int, name: str) -> None:
    """So that the row's seed also reproduces a function that does not ask for `rng`."""
    own = int(random_stream(seed, name).integers(2**32))
    np.random.seed(own)
    random.seed(own)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(own)
    if cupy := sys.modules.get("cupy"):
        cupy.random.seed(own)


def generate(buffer: Buffer, generator: Generator, seed: int) -> Array:
    if generator.name in ("zeros", "ones"):
        return np.full(buffer.shape, int(generator.name == "ones"), buffer.dtype.numpy)
    array = np.empty(buffer.count, buffer.dtype.numpy)
    # A complex number's parts are drawn separately, but counting goes along the real axis.
    dtype = buffer.dtype if generator.name == "arange" else buffer.dtype.real
    values = array.view(dtype.numpy)
    common = _uniform(random_stream(seed, buffer.name), 1, dtype.real, generator)[0]

    def fill(where: slice) -> None:
        chunk, rng = values[where], random_stream(seed, buffer.name, 1 + where.start // CHUNK)
        if generator.name == "arange":
            chunk[:] = _counting(where.start, len(chunk), dtype, generator)
        elif generator.name == "normal":
            chunk[:] = _normal(rng, len(chunk), dtype, generator)
        elif generator.name == "extremes":
            chunk[:] = rng.choice(_ends(dtype, generator), len(chunk))
        elif generator.name == "equal":
            chunk[:] = common
        else:
            chunk[:] = _uniform(rng, len(chunk), dtype, generator)
        if generator.name == "skewed":
            chunk[rng.random(len(chunk), np.float32) < _SKEW] = common
        elif generator.name in _SPECIAL:
            row = buffer.shape[-1] * (len(values) // buffer.count)
            _sprinkle(chunk, generator.name, (where.start + np.arange(len(chunk))) % row, row, rng)

    in_chunks(len(values), fill)
    if generator.is_sorted:
        # "stable" is a radix sort on narrow integers, and much the faster there.
        array.sort(kind="stable" if dtype.is_integer and dtype.itemsize <= 2 else None)
    return array.reshape(buffer.shape)


def _sprinkle(chunk: Array, name: str, columns: Array, row: int, rng: np.random.Generator) -> None:
    """Puts special values among ordinary ones. `columns` are their places in their rows, which are `row` long."""
    chances = rng.random(len(chunk), np.float32)
    if name == "signed_zeros":
        chunk[chances < 0.5] = 0.0
        chunk[chances < 0.25] = -0.0
    elif name == "nan":
        chunk[np.argsort(chances)[: 1 + min(len(chunk) // 64, 3)]] = np.nan
    else:
        # The first row and every other one start with a masked stretch. No row is masked whole.
        in_a_stretch = ((np.cumsum(columns == 0) % 2 == 1) & (columns <= row // 2)) | (chances < _MASKED_SHARE)
        chunk[in_a_stretch & (columns < row - 1)] = -np.inf


def range_of(dtype: DType, generator: Generator) -> tuple[float, float]:
    """From the first value up to, but without, the second."""
    if dtype.is_integer:
        low, high = generator.span or (dtype.bounds[0], dtype.bounds[1] + 1)
        return _part_of(low, high, generator.name, max((high - low) // _LARGE_SHARE_OF_A_RANGE, 1), _TINY_INTEGERS)
    is_narrow = dtype is DType.FLOAT16 or dtype.is_float8
    large, tiny = (_LARGE_IF_NARROW, 1 / _LARGE_IF_NARROW) if is_narrow else (_LARGE, 1 / _LARGE**2)
    if generator.span:
        low, high = generator.span
        return _part_of(low, high, generator.name, (high - low) / _LARGE_SHARE_OF_A_RANGE, (high - low) * tiny)
    # The spread still has some digits beside the offset, but none beside its square.
    huge, offset = min(_HUGE, float(dtype.floats.max)), 2.0 ** (dtype.floats.nmant // 2 + (dtype.floats.nmant > 10) * 3)
    parts = {
        "negative": (-1, 0),
        "signed": (-1, 1),
        "large": (0, large),
        "large_negative": (-large, 0),
        "tiny": (0, tiny),
        SIGNED: (-8, 8),
        "huge": (-huge, huge),
        "offset": (offset - 1, offset + 1),
        **dict.fromkeys(_SPECIAL, (-1, 1)),
    }
    return parts.get(generator.name, (0, 1))


def _part_of(low: float, high: float, kind: str, large: float, tiny: float) -> tuple[float, float]:
    """All of the range, if it has no such part. `large` and `tiny` are the widths of those parts."""
    nearest_zero = min(max(low, 0), high)
    parts = {"large": (high - large, high), "tiny": (max(low, nearest_zero - tiny), min(high, nearest_zero + tiny))}
    if low < 0:
        parts |= {"negative": (low, nearest_zero), "large_negative": (low, min(low + large, nearest_zero))}
    return parts.get(kind, (low, high))


def _ends(dtype: DType, generator: Generator) -> Array:
    low, high = range_of(dtype, generator)
    if not dtype.is_integer:
        return _within(np.array([low, high]), dtype, low, high)
    return np.array([value for value in (low, -1, 0, high - 1) if low <= value < high], dtype.numpy)


def _within(values: Array, dtype: DType, low: float, high: float) -> Array:
    """Rounds to `dtype`, without letting that carry a value up to `high`."""
    if dtype.is_integer:
        return np.clip(np.floor(values), low, np.nextafter(float(high), -np.inf) // 1).astype(dtype.numpy)
    first, last = np.array([low, high]).astype(dtype.numpy)
    clipped: Array = np.clip(values.astype(dtype.numpy, copy=False), first, np.nextafter(last, first))
    return clipped


def _uniform(rng: np.random.Generator, count: int, dtype: DType, generator: Generator) -> Array:
    low, high = range_of(dtype, generator)
    is_usual = not generator.span and (low, high) == range_of(dtype, Generator("uniform"))
    if dtype.is_integer:
        if not is_usual or dtype is DType.BOOL:
            return rng.integers(int(low), int(high), count, dtype.numpy)
        return np.asarray(rng.bit_generator.random_raw(count * dtype.itemsize // 8 + 1)).view(dtype.numpy)[:count]
    unit = rng.random(count) if dtype is DType.FLOAT64 else rng.random(count, np.float32)
    if is_usual and dtype.itemsize >= 4:
        return unit
    if generator.name == SIGNED and dtype.itemsize >= 4:
        # It is exact in the type itself, and every run pays for it.
        return 16 * unit - 8
    return _within(low + (high - low) * unit.astype(np.float64), dtype, *(generator.span or (low, high)))


def _normal(rng: np.random.Generator, count: int, dtype: DType, generator: Generator) -> Array:
    if not dtype.is_integer and generator.span is None:
        return rng.standard_normal(count) if dtype is DType.FLOAT64 else rng.standard_normal(count, np.float32)
    low, high = range_of(dtype, generator)
    return _within(rng.normal((low + high) / 2, (high - low) / _DEVIATIONS_IN_A_RANGE, count), dtype, low, high)


def _counting(start: int, count: int, dtype: DType, generator: Generator) -> Array:
    """0, 1, 2 and so on, wrapping around where the range or the type ends."""
    numbers = np.arange(start, start + count)
    if generator.span:
        low, high = generator.span
        return np.asarray(low + (numbers % (high - low) if high - low < start + count else numbers))
    period = {DType.BOOL: 2, DType.FLOAT8_E5M2: 8, DType.FLOAT8_E4M3: 16, DType.FLOAT16: 2048}.get(dtype)
    return (numbers % period if period else numbers).astype(dtype.numpy)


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
