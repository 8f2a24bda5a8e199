"""Judges the values that pass only by leaning on an allowance which much larger values have set."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from runner.backends.protocol import Array
from runner.measure.verify.compare import Mismatch, Target, chunks, gaps, widened
from runner.measure.verify.tolerance import Yardstick
from runner.spec.dtypes import DType
from runner.spec.plan import Tolerance

# An error counts as the same kind as another, or as a few roundings, up to this many times it.
_ALIKE = 16
_FEW = 0.02
_PLAINLY_OFF = 0.01


@dataclass(frozen=True)
class Leaners:
    """`places` ascend. `errors` are their distances, and `sizes` their expected magnitudes."""

    places: Array
    errors: Array
    sizes: Array

    def __len__(self) -> int:
        return len(self.places)

    def where(self, kept: Array) -> "Leaners":
        return Leaners(self.places[kept], self.errors[kept], self.sizes[kept])

    @property
    def mismatch(self) -> Mismatch | None:
        return Mismatch(len(self), int(self.places[0]), int(self.places[-1])) if len(self) else None


@dataclass(frozen=True)
class Ruling:
    """`is_plain`: the unexcused values are wrong beyond doubt."""

    unexcused: Mismatch | None
    is_plain: bool


def nudge_share(yardstick: Yardstick) -> float:
    """By how much of itself an input may be off, if the tolerance is read as one for the inputs."""
    tolerance = yardstick.rule.tolerance
    return max(tolerance.rms_share, tolerance.peak_share) or tolerance.rtol or _default_share(yardstick.dtype)


def _default_share(dtype: DType) -> float:
    return Tolerance.default_for(DType.FLOAT32 if dtype.is_integer else dtype).rms_share


def rule_on(got: Array, yardstick: Yardstick, movements: Iterable[Array]) -> Ruling:
    """`got` is within the wide target. Each of `movements` is how far the reference moves for inputs a share off."""
    assert yardstick.scale
    left, small_count, noise = _survey(got, yardstick)
    # A function that is off by the same amount everywhere, as 1 + tanh(x) is, has that amount from constants near 1.
    negligible = _default_share(yardstick.dtype) * min(yardstick.scale.rms, 1)
    left = left.where(left.errors > max(min(_ALIKE * noise, negligible), flushed(yardstick.dtype)))
    left = _beyond_what_is_stated(left, yardstick, small_count)
    if len(left) <= max(_FEW * len(got), 2) and not yardstick.dtype.is_integer:
        left = left.where(left.errors > _ALIKE * roundoff(yardstick.dtype) * min(yardstick.scale.rms, 1))
    measured = False
    for movement in movements if len(left) else ():
        measured = True
        left = left.where(~(left.errors <= 2 * movement[left.places]))
        if not len(left := _beyond_what_is_stated(left, yardstick, small_count)):
            break
    plain = (left.sizes > negligible) & (left.errors > _PLAINLY_OFF * left.sizes)
    return Ruling(left.mismatch, measured and bool(plain.any()) and not yardstick.rule.is_stated)


def _survey(got: Array, yardstick: Yardstick) -> tuple[Leaners, int, float]:
    """The leaners; how many values the shared allowance outweighs; and the noise that the passing values show."""
    dtype, strict = yardstick.dtype, yardstick.strict
    stored = 0.0 if dtype.is_integer else float(dtype.floats.eps) / 2
    parts, noise = [(np.empty(0, np.int64), np.empty(0), np.empty(0))], 0.0
    for each in gaps(got, strict):
        leans = each.too_wide
        parts.append((each.start + np.flatnonzero(leans), each.distances[leans], each.sizes[leans]))
        # Only where digits are visibly lost: a large value's ordinary rounding says nothing of a small one's.
        with np.errstate(invalid="ignore"):
            lost = each.distances - stored * each.sizes
            noise = max(noise, float(lost.max(initial=0, where=~leans & (_ALIKE * lost > each.allowed))))
    small = _count_under(strict, 2 * yardstick.wide.allowance.atol)
    return Leaners(*map(np.concatenate, zip(*parts, strict=True))), small, noise


def _count_under(target: Target, limit: float) -> int:
    return sum(int(np.count_nonzero(np.abs(widened(target.values[at])) <= limit)) for at in chunks(len(target.values)))


def _beyond_what_is_stated(left: Leaners, yardstick: Yardstick, small_count: int) -> Leaners:
    """An atol is taken at its word, and so is a peak term for a few values, unless most small values are lost to it."""
    assert yardstick.scale
    tolerance = yardstick.rule.tolerance
    beyond_rtol = left.errors - yardstick.strict.allowance.rtol * left.sizes
    within_atol = beyond_rtol <= tolerance.atol
    lost = within_atol & (2 * left.errors >= left.sizes)
    left_out = within_atol & ~lost if 2 * np.count_nonzero(lost) > max(small_count, 4) else within_atol
    if len(left) <= _FEW * small_count + 2:
        left_out |= beyond_rtol <= tolerance.atol + tolerance.peak_share * yardstick.scale.peak
    return left.where(~left_out)


def roundoff(dtype: DType) -> float:
    """Of the arithmetic: 16-bit types are computed in float32, or should be."""
    return float((DType.FLOAT64 if dtype.real is DType.FLOAT64 else DType.FLOAT32).floats.eps)


def flushed(dtype: DType) -> float:
    """Fast math flushes subnormals to zero, but for float16's and float8's."""
    if dtype.is_integer or dtype.is_float8:
        return 0.0
    floats = dtype.floats
    return 4 * float(floats.smallest_subnormal) if dtype is DType.FLOAT16 else float(floats.smallest_normal)
