"""From the YAML's tolerances, and the size of an output's expected values, to the error that each is allowed."""

import math
from dataclasses import dataclass, replace

import numpy as np

from runner.backends.protocol import Allowance, Array
from runner.measure.verify.chunks import Values, computed, library, over_chunks, widened
from runner.measure.verify.compare import Expected
from runner.spec.dtypes import DTYPE_NAMES, DType
from runner.spec.plan import Buffer, Plan, Tolerance
from runner.usercode.arrays import host_array
from runner.usercode.device_arrays import DeviceArray, Held, on_host

_EXPONENTS, _BIAS, _FRACTION_BITS = 2048, 1023, 52
# Of normal values, 0.8 t lie within t rms of zero. Five times that is no longer cancellation's doing.
_MOST_CROWDING = 4
_FEW = 0.01
# Values that are 2**8 times an allowance are checked well by it.
_NEAR_EXPONENTS = 8


@dataclass(frozen=True)
class Scale:
    """Of the finite values. `below` counts those that are not 0, up to each exponent of a double.

    `is_even`: no more of those lie far below the rms than cancellation would leave there.
    """

    peak: float
    rms: float
    below: Array
    is_even: bool
    zeros: int
    count: int

    @property
    def has_few_zeros(self) -> bool:
        return self.zeros <= _FEW * self.count or not self.peak

    def has_a_group_under(self, limit: float) -> bool:
        """Whether many values are smaller than that, while nearly all the others are far larger."""
        exponent = min(max(math.frexp(limit)[1] - 1 + _BIAS, 0), _EXPONENTS - 1 - _NEAR_EXPONENTS)
        under, near = self.below[exponent], self.below[exponent + _NEAR_EXPONENTS] - self.below[exponent]
        return bool(limit and under >= max(self.count / 4, 8) and near <= _FEW * under)


_Summary = tuple[float, float, int, int, Array]


def _summary(values: Values) -> _Summary:
    """Of the finite values: the largest, the sum of their squares over its, their count, the zeros, and by exponent.

    The squares of large doubles would overflow, and those of small ones vanish.
    """
    sizes, xp = abs(widened(values)), library(values)
    if not math.isfinite(peak := float(sizes.max())):
        sizes = sizes[xp.isfinite(sizes)]
        peak = float(sizes.max()) if len(sizes) else 0.0
    zeros = len(sizes) - int(xp.count_nonzero(sizes))
    by_exponent = xp.bincount(sizes.view(xp.int64) >> _FRACTION_BITS, minlength=_EXPONENTS)
    sizes /= peak or 1
    sizes *= sizes
    return peak, float(sizes.sum()), len(sizes), zeros, host_array(by_exponent)


def scale_of(values: Held) -> Scale:
    nothing = 0.0, 0.0, 0, 0, np.zeros(_EXPONENTS, np.int64)
    summaries = over_chunks(values, lambda run: (_summary(chunk.of(values)) for chunk in run))
    peaks, norms, counts, all_zeros, exponents = zip(nothing, *summaries, strict=True)
    count, zeros, by_exponent = sum(counts), sum(all_zeros), np.sum(exponents, axis=0)
    top = max(peaks)
    mean_square = sum(norm * (peak / top) ** 2 for peak, norm in zip(peaks, norms, strict=True) if peak) / max(count, 1)
    rms = top * math.sqrt(mean_square)
    by_exponent[0] -= zeros
    below = np.cumsum(by_exponent)
    return Scale(top, rms, below, not rms or _is_even(below, rms), zeros, count)


def _is_even(below: Array, rms: float) -> bool:
    log_shares = np.minimum(np.arange(_EXPONENTS) + 1 - _BIAS - math.log2(rms), 0)
    expected = _MOST_CROWDING * below[-1] * np.exp2(log_shares)
    # The root leaves room for chance, down to a level that one output in a thousand reaches.
    return bool((below <= expected + 5 * expected**0.25).all())


@dataclass(frozen=True)
class Rule:
    tolerance: Tolerance
    is_stated: bool


def rule_of_output(plan: Plan, output: Buffer) -> Rule:
    if output.tolerance:
        return Rule(output.tolerance, True)
    if plan.tolerance is None:
        return Rule(Tolerance.default_for(output.dtype), False)
    if output.dtype.is_integer and not all(buffer.dtype.is_integer for buffer in plan.outputs):
        return _rule_beside_floats(plan)
    return Rule(plan.tolerance, True)


def _rule_beside_floats(plan: Plan) -> Rule:
    """For integers. The kernel's tolerance was written for the floats, and a share of an index means nothing."""
    stated = plan.tolerance
    return Rule(Tolerance(atol=stated.atol), stated.exact or stated.atol >= 1) if stated else Rule(Tolerance(), False)


def rule_of_result(plan: Plan, sources: list[Buffer], dtype: DType) -> Rule:
    """What `finish` returns is as precise as the least precise of the outputs that it was made from."""
    rules = [rule_of_output(plan, buffer) for buffer in sources]
    if dtype.is_integer and not all(buffer.dtype.is_integer for buffer in plan.outputs):
        rules = [Rule(buffer.tolerance, True) for buffer in sources if buffer.tolerance] or [_rule_beside_floats(plan)]
    loosest = max(rules, key=lambda rule: tuple(vars(rule.tolerance).values()))
    return Rule(Tolerance.default_for(dtype), False) if loosest == Rule(Tolerance(), False) else loosest


def dtype_of(array: Held) -> DType:
    """A long double counts as a double."""
    return DTYPE_NAMES.get(array.dtype.name) or (DType.COMPLEX128 if array.dtype.kind == "c" else DType.FLOAT64)


def comparable(answer: Held, dtype: DType, exact: bool) -> Held:
    """In the output's own type where that changes no verdict, and otherwise in double precision."""
    if answer.dtype == dtype.numpy:
        return answer
    if isinstance(answer, DeviceArray) and DeviceArray.holds(dtype.numpy) and not exact:
        return answer if answer.dtype == np.float64 else computed(answer, np.float64, lambda chunk: chunk.of(answer))
    expected = on_host(answer)
    if dtype.is_float8:
        # CUDA's conversions saturate.
        expected = np.clip(expected.astype(np.float64), -float(dtype.floats.max), float(dtype.floats.max))
    if not dtype.is_integer and not exact:
        return expected.astype(np.complex128 if dtype.kind == "c" else np.float64, copy=False)
    with np.errstate(all="ignore"):
        narrowed = expected.astype(dtype.numpy)
    return narrowed if not dtype.is_integer or np.array_equal(narrowed, expected) else expected


@dataclass(frozen=True)
class ErrorBound:
    """`wide` is the tolerance as it is written. Outputs within `strict` are right, and judge.py decides on any others.

    The two differ only where some values dwarf others, so that an allowance for them all could hide anything.
    """

    dtype: DType
    rule: Rule
    strict: Expected
    wide: Expected
    # None if the rule is exact.
    scale: Scale | None = None

    @classmethod
    def of(cls, answer: Held, dtype: DType, rule: Rule) -> "ErrorBound":
        """`answer` is the reference's, and flat."""
        tolerance = rule.tolerance
        is_exact = tolerance.exact or (dtype.is_float8 and not rule.is_stated)
        values = comparable(answer, dtype, is_exact)
        if is_exact:
            return cls(dtype, rule, Expected(values), Expected(values))
        scale, rounding = scale_of(values), _rounding(dtype, values.dtype == dtype.numpy)
        own = replace(rounding, rtol=max(rounding.rtol, tolerance.rtol))
        shared = tolerance.atol + tolerance.rms_share * scale.rms + tolerance.peak_share * scale.peak
        wide = replace(own, atol=own.atol + shared, atol_at_zero=own.atol + shared)
        if rule.is_stated:
            strict = own if scale.has_a_group_under(shared) and not dtype.is_integer else wide
        else:
            strict = own if not scale.is_even else wide if scale.has_few_zeros else replace(own, atol=wide.atol)
        return cls(dtype, rule, Expected(values, strict), Expected(values, wide), scale)

    @property
    def is_exact(self) -> bool:
        """For an integer output: whether its bytes must equal the expected ones."""
        allowance = self.wide.allowance
        return self.wide.held.dtype == self.dtype.numpy and not allowance.rtol and allowance.atol < 1

    @property
    def passes_anything(self) -> bool:
        """Zeros, or where zeros are right, all that the type can hold."""
        if self.scale is None:
            return False
        tolerance, peak = self.rule.tolerance, self.scale.peak
        allowed = (tolerance.rtol + tolerance.peak_share) * peak + tolerance.rms_share * self.scale.rms + tolerance.atol
        return allowed >= (peak or (self.dtype.bounds[1] if self.dtype.is_integer else float(self.dtype.floats.max)))


def _rounding(dtype: DType, reference_is_rounded: bool) -> Allowance:
    """What storing the true value costs, which no kernel can be blamed for."""
    if dtype.is_integer:
        return Allowance()
    floats = dtype.floats
    step, largest = float(floats.smallest_subnormal), float(floats.max)
    if reference_is_rounded:
        return Allowance(0.0, step, step, largest)
    half_step = step / 2 * (math.sqrt(2) if dtype.kind == "c" else 1)
    return Allowance(float(floats.eps) / 2, half_step, half_step, largest)


def roundoff(dtype: DType) -> float:
    """Of the arithmetic: narrower types than float32 are computed in that, or should be."""
    return float((DType.FLOAT64 if dtype.real is DType.FLOAT64 else DType.FLOAT32).floats.eps)


def flushed(dtype: DType) -> float:
    """Fast math flushes subnormals to zero, but for float16's and float8's."""
    if dtype.is_integer or dtype.is_float8:
        return 0.0
    floats = dtype.floats
    return 4 * float(floats.smallest_subnormal) if dtype is DType.FLOAT16 else float(floats.smallest_normal)
