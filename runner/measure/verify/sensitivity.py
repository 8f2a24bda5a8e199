"""How far a reference's values move when its inputs are slightly off, and so which small values may be noisy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from runner.backends.protocol import Array
from runner.measure.generators import random_stream
from runner.measure.verify.compare import Expected, Mismatch, chunks, gaps, widened
from runner.measure.verify.tolerance import ErrorBound, dtype_of, scale_of
from runner.spec.dtypes import DType
from runner.spec.plan import Tolerance

# The first tries put each value off by a share of itself. That leaves zeros where they are, so the rest move those.
_TRIES_OF_VALUES, TRIES = 8, 12
REFERENCES_ROUNDING = 16 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Perturbation:
    """`applied` may exceed the `share` that was asked for, which the inputs' type would have rounded away."""

    share: float
    applied: float
    of_zeros: bool

    def sensitivity(self, expected: Array, moved: Array) -> Array:
        response = np.nan_to_num(np.abs(widened(moved) - widened(expected)), copy=False, posinf=0) / self.applied
        if self.of_zeros:
            # They may excuse only other zeros: those of a mask are added to small values.
            response[np.abs(widened(expected)) > REFERENCES_ROUNDING * response] = 0
        sensitivity: Array = response * self.share
        return sensitivity


def perturb(
    inputs: Mapping[str, Array], share: float, seed: int, attempt: int, keeps_ties: bool
) -> Perturbation | None:
    """In place. None if there is nothing to nudge.

    With `keeps_ties`, equal values stay equal. A negative `share` gives the opposite nudge.
    """
    of_zeros = attempt >= _TRIES_OF_VALUES
    floats = {name: array.reshape(-1) for name, array in inputs.items() if not dtype_of(array).is_integer}
    floats = {name: values for name, values in floats.items() if not (of_zeros and values.all())}
    if not floats:
        return None
    applied = max(abs(share), *(4 * float(dtype_of(values).floats.eps) for values in floats.values()))
    for name, values in floats.items():
        rng = random_stream(seed, f"nudged {name}", attempt)
        # Beyond 1, the other values may be a mask.
        typical = min(scale_of(values).rms, 1) if of_zeros else 0
        for chunk in chunks(len(values)):
            wide = widened(values[chunk])
            off = np.copysign(applied, share) * rng.uniform(-2, 2, len(wide))
            if keeps_ties:
                off = off[np.unique(wide, return_inverse=True)[1]]
            values[chunk] = np.where(wide == 0, typical * off, wide) if of_zeros else wide * (1 + off)
    return Perturbation(abs(share), applied, of_zeros)


# An error counts as the same kind as another, or as a few roundings, up to this many times it.
_ALIKE = 16
_FEW = 0.02
_PLAINLY_OFF = 0.01


@dataclass(frozen=True)
class SmallValues:
    """`places` ascend. `errors` are their distances, and `sizes` their expected magnitudes."""

    places: Array
    errors: Array
    sizes: Array

    def __len__(self) -> int:
        return len(self.places)

    def where(self, kept: Array) -> "SmallValues":
        return SmallValues(self.places[kept], self.errors[kept], self.sizes[kept])

    @property
    def mismatch(self) -> Mismatch | None:
        return Mismatch(len(self), int(self.places[0]), int(self.places[-1])) if len(self) else None


@dataclass(frozen=True)
class Ruling:
    """`is_plain`: the unexcused values are wrong beyond doubt."""

    unexcused: Mismatch | None
    is_plain: bool


def perturbation_size(bound: ErrorBound) -> float:
    """By how much of itself an input may be off, if the tolerance is read as one for the inputs."""
    tolerance = bound.rule.tolerance
    return max(tolerance.rms_share, tolerance.peak_share) or tolerance.rtol or _default_share(bound.dtype)


def _default_share(dtype: DType) -> float:
    return Tolerance.default_for(DType.FLOAT32 if dtype.is_integer else dtype).rms_share


def rule_on(got: Array, bound: ErrorBound, sensitivities: Iterable[Array]) -> Ruling:
    """`got` is within the wide target. Each of `sensitivities` is how far a perturbation moves the reference."""
    assert bound.scale
    left, small_count, noise = _small_values(got, bound)
    # A function that is off by the same amount everywhere, as 1 + tanh(x) is, has that amount from constants near 1.
    negligible = _default_share(bound.dtype) * min(bound.scale.rms, 1)
    left = left.where(left.errors > max(min(_ALIKE * noise, negligible), flushed(bound.dtype)))
    left = _beyond_what_is_stated(left, bound, small_count)
    if len(left) <= max(_FEW * len(got), 2) and not bound.dtype.is_integer:
        left = left.where(left.errors > _ALIKE * roundoff(bound.dtype) * min(bound.scale.rms, 1))
    measured = False
    for sensitivity in sensitivities if len(left) else ():
        measured = True
        left = left.where(~(left.errors <= 2 * sensitivity[left.places]))
        if not len(left := _beyond_what_is_stated(left, bound, small_count)):
            break
    plain = (left.sizes > negligible) & (left.errors > _PLAINLY_OFF * left.sizes)
    return Ruling(left.mismatch, measured and bool(plain.any()) and not bound.rule.is_stated)


def _small_values(got: Array, bound: ErrorBound) -> tuple[SmallValues, int, float]:
    """The small values; how many values the shared allowance outweighs; and the noise that the passing values show."""
    dtype, strict = bound.dtype, bound.strict
    stored = 0.0 if dtype.is_integer else float(dtype.floats.eps) / 2
    parts, noise = [(np.empty(0, np.int64), np.empty(0), np.empty(0))], 0.0
    for chunk in gaps(got, strict):
        misses = chunk.too_wide
        parts.append((chunk.start + np.flatnonzero(misses), chunk.distances[misses], chunk.sizes[misses]))
        # Only where digits are visibly lost: a large value's ordinary rounding says nothing of a small one's.
        with np.errstate(invalid="ignore"):
            lost = chunk.distances - stored * chunk.sizes
            noise = max(noise, float(lost.max(initial=0, where=~misses & (_ALIKE * lost > chunk.allowed))))
    small = _count_under(strict, 2 * bound.wide.allowance.atol)
    return SmallValues(*map(np.concatenate, zip(*parts, strict=True))), small, noise


def _count_under(target: Expected, limit: float) -> int:
    return sum(int(np.count_nonzero(np.abs(widened(target.values[at])) <= limit)) for at in chunks(len(target.values)))


def _beyond_what_is_stated(left: SmallValues, bound: ErrorBound, small_count: int) -> SmallValues:
    """An atol is taken at its word, and so is a peak term for a few values, unless most small values are lost to it."""
    assert bound.scale
    tolerance = bound.rule.tolerance
    beyond_rtol = left.errors - bound.strict.allowance.rtol * left.sizes
    within_atol = beyond_rtol <= tolerance.atol
    lost = within_atol & (2 * left.errors >= left.sizes)
    left_out = within_atol & ~lost if 2 * np.count_nonzero(lost) > max(small_count, 4) else within_atol
    if len(left) <= _FEW * small_count + 2:
        left_out |= beyond_rtol <= tolerance.atol + tolerance.peak_share * bound.scale.peak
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
