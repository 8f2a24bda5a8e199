"""The rule by which an output matches its reference."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from runner.backends.protocol import EXACT, Allowance, Array, Deviation

# Small enough for the temporaries to stay in the CPU's cache.
_CHUNK = 2**16


@dataclass(frozen=True)
class Expected:
    """Flat expected values, and how near to them an output must be. `widen` may allow a chunk's values more."""

    values: Array
    allowance: Allowance = EXACT
    widen: "Callable[[Gaps], Array] | None" = None


@dataclass(frozen=True)
class Mismatch:
    count: int
    first: int
    last: int


def chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def widened(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def _distances(got: Array, expected: Array) -> Array:
    """0 where the two are the same, NaN where only one of them is NaN."""
    if got.dtype.kind in "iu" and got.dtype == expected.dtype:
        # Exact even where doubles could not tell two 64-bit integers apart.
        gap = np.maximum(got, expected) - np.minimum(got, expected)
        return widened(gap.view(f"u{gap.itemsize}"))
    wide_got, wide_expected = widened(got), widened(expected)
    distances: Array = np.abs(wide_got - wide_expected)
    if got.dtype.kind in "iu" and expected.dtype.kind in "iu":
        np.maximum(distances, got != expected, out=distances)
    distances[(wide_got == wide_expected) | (np.isnan(wide_got) & np.isnan(wide_expected))] = 0
    return distances


def _unless_overflowed(got: Array, expected: Array, allowance: Allowance) -> Array:
    """With the expected value in place of each infinity that it may round to."""
    if allowance.largest == math.inf or not np.isinf(got).any():
        return got
    got, wide_expected = widened(got), widened(expected)
    parts, expected_parts = got.view(np.float64), wide_expected.view(np.float64)
    reaches = np.abs(expected_parts) * (1 + allowance.rtol) > allowance.largest
    np.copyto(parts, expected_parts, where=np.isinf(parts) & (parts * expected_parts > 0) & reaches)
    return got


@dataclass(frozen=True)
class Gaps:
    """Of one chunk: how far each value is off, the expected magnitude, and what is allowed."""

    where: slice
    distances: Array
    sizes: Array
    allowed: Array

    @property
    def too_wide(self) -> Array:
        beyond: Array = (self.distances != 0) & ~(np.isfinite(self.distances) & (self.distances <= self.allowed))
        return beyond


def gaps(got: Array, target: Expected, within: Iterable[slice] | None = None) -> Iterator[Gaps]:
    """Of all chunks, or those `within`. It passes over the chunks that are equal."""
    allowance = target.allowance
    for chunk in chunks(len(got)) if within is None else within:
        with np.errstate(all="ignore"):
            if np.array_equal(got[chunk], expected := target.values[chunk]):
                continue
            distances = _distances(_unless_overflowed(got[chunk], expected, allowance), expected)
            sizes = np.abs(widened(expected))
            allowed = allowance.rtol * sizes + allowance.atol
            allowed[sizes == 0] = allowance.atol_at_zero
            found = Gaps(chunk, distances, sizes, allowed)
            if target.widen:
                found = replace(found, allowed=np.fmax(allowed, target.widen(found)))
        yield found


def matches(got: Array, target: Expected) -> bool:
    return not any(chunk.too_wide.any() for chunk in gaps(got, target))


def compare(got: Array, target: Expected) -> tuple[Deviation, Mismatch | None]:
    """The deviation covers the values whose distance is finite; any other is a mismatch."""
    max_abs = max_rel = sum_rel = used = 0.0
    wrong_count, first, last = 0, -1, -1
    for chunk in gaps(got, target):
        distances, finite = chunk.distances, np.isfinite(chunk.distances)
        with np.errstate(all="ignore"):
            relative = np.divide(distances, chunk.sizes, out=np.zeros_like(distances), where=finite & (chunk.sizes > 0))
            used = max(used, float((distances / chunk.allowed).max(initial=0, where=finite & (chunk.allowed > 0))))
            max_abs = max(max_abs, float(distances.max(initial=0, where=finite)))
            max_rel = max(max_rel, float(relative.max()))
            sum_rel += float(relative.sum())
        if len(places := np.flatnonzero(chunk.too_wide)):
            wrong_count += len(places)
            first = chunk.where.start + int(places[0]) if first < 0 else first
            last = chunk.where.start + int(places[-1])
    mismatch = Mismatch(wrong_count, first, last) if wrong_count else None
    return Deviation(max_abs, max_rel, sum_rel, len(got), used), mismatch


def combined(parts: list[Deviation]) -> Deviation:
    return Deviation(
        max_abs=max((part.max_abs for part in parts), default=0.0),
        max_rel=max((part.max_rel for part in parts), default=0.0),
        sum_rel=sum(part.sum_rel for part in parts),
        count=sum(part.count for part in parts),
        used=max((part.used for part in parts), default=0.0),
    )


def finite_sizes(values: Array) -> Array:
    """Magnitudes, with 0 for any that is not finite."""
    sizes: Array = np.nan_to_num(np.abs(widened(values)), posinf=0)
    return sizes
