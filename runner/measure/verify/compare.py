"""The rule by which an output matches its reference."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from runner.backends.protocol import Array, Deviation
from runner.spec.plan import Tolerance

# Small enough for the temporaries to stay in the CPU's cache.
_CHUNK = 2**16


@dataclass(frozen=True)
class Target:
    """Flat expected values. One matches when |got - expected| <= rtol |expected| + atol, or both are NaN."""

    values: Array
    rtol: float = 0.0
    atol: float = 0.0
    passes_zeros: bool = False

    @classmethod
    def of(cls, values: Array, tolerance: Tolerance, peak: float, rms: float) -> "Target":
        atol = tolerance.atol + tolerance.rms_share * rms + tolerance.peak_share * peak
        return cls(values, tolerance.rtol, atol, passes_zeros=0 < peak <= tolerance.rtol * peak + atol)


@dataclass(frozen=True)
class Mismatch:
    count: int
    first: int
    last: int


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def widened(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def peak_and_rms(values: Array) -> tuple[float, float]:
    """Of the finite values. Each chunk is scaled, as the squares of large doubles overflow and of small ones vanish."""
    peaks, norms, count = [0.0], [], 0
    for chunk in _chunks(len(values)):
        sizes = np.abs(widened(values[chunk]))
        if not math.isfinite(peak := sizes.max()):
            sizes = sizes[np.isfinite(sizes)]
            peak = sizes.max(initial=0)
        count += len(sizes)
        if peak:
            sizes /= peak
            peaks.append(float(peak))
            norms.append(float(np.einsum("i,i", sizes, sizes)))
    top = max(peaks)
    mean_square = sum(norm * (peak / top) ** 2 for peak, norm in zip(peaks[1:], norms, strict=True)) / max(count, 1)
    return top, top * math.sqrt(mean_square)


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


def compare(got: Array, target: Target) -> tuple[Deviation, Mismatch | None]:
    """The deviation covers the values whose distance is finite; any other is a mismatch."""
    max_abs = max_rel = sum_rel = 0.0
    wrong_count, first, last = 0, -1, -1
    for chunk in _chunks(len(got)):
        with np.errstate(all="ignore"):
            if np.array_equal(got[chunk], target.values[chunk]):
                continue
            distances = _distances(got[chunk], target.values[chunk])
            sizes = np.abs(widened(target.values[chunk]))
            finite = np.isfinite(distances)
            wrong = (distances != 0) & ~(finite & (distances <= target.rtol * sizes + target.atol))
            relative = np.divide(distances, sizes, out=np.zeros_like(sizes), where=finite & (sizes > 0))
        max_abs = max(max_abs, float(distances.max(initial=0, where=finite)))
        max_rel = max(max_rel, float(relative.max()))
        sum_rel += float(relative.sum())
        if len(places := np.flatnonzero(wrong)):
            wrong_count += len(places)
            first = chunk.start + int(places[0]) if first < 0 else first
            last = chunk.start + int(places[-1])
    return Deviation(max_abs, max_rel, sum_rel, len(got)), Mismatch(wrong_count, first, last) if wrong_count else None


def combined(parts: list[Deviation]) -> Deviation:
    return Deviation(
        max_abs=max((part.max_abs for part in parts), default=0.0),
        max_rel=max((part.max_rel for part in parts), default=0.0),
        sum_rel=sum(part.sum_rel for part in parts),
        count=sum(part.count for part in parts),
    )
