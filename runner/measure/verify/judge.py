"""Decides on an output that has missed its plain error bound. docs/kernel-yaml.md states the rule.

The plain bound is a guess at what rounding costs, from the size of the expected values. Where an output misses it, the
guess gives way to two measurements:

- Noise. The values that pass show how many digits this kernel loses, and the others may lose about as many.
- Sensitivity. A value may be off by twice what the reference moves when its inputs are slightly off.

Both scale with the output, so neither depends on its units. If they do not pass it, the reference itself is doubted:
it may round too much in its own type, be random, or be nothing but noise.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from runner.backends.protocol import Array, Deviation
from runner.measure.verify.compare import (
    Expected,
    Gaps,
    Mismatch,
    are_finite_apart,
    compare,
    finite_sizes,
    gaps,
    matches,
    over_gaps,
    widened,
)
from runner.measure.verify.findings import WeakCheck
from runner.measure.verify.reference import Reference
from runner.measure.verify.sensitivity import REFERENCES_ROUNDING, Sensitivity
from runner.measure.verify.tolerance import ErrorBound, comparable, flushed, roundoff
from runner.spec.dtypes import DType
from runner.spec.plan import Tolerance

# An error counts as the same kind as another, or as a few roundings, up to this many times it.
ALIKE = 16
# Noise is also measured among so many neighbours, and one of them may be off by so many times that. In PyTorch's
# bfloat16 attention, the early rows' gradients are far larger than the rest, and so is their noise.
_NEIGHBOURS, _TAIL = 256, 32
# How near a tie the inputs may leave an integer. A float8 made from narrow inputs may have been rounded on the way.
_TIE_SHARE, _TIE_SHARE_IN_DOUBLES, _TIE_SHARE_IF_NARROW = 1e-5, 1e-13, 2**-8
# Beyond this share of a value, an error is never put down to rounding.
_MOST_SHARE = 0.01

Widen = Callable[[Gaps], Array]


@dataclass(frozen=True)
class Judgement:
    """With a `doubt`, it neither passes nor fails. `is_dwarfed`: the mismatch is within the tolerance as written."""

    deviation: Deviation
    mismatch: Mismatch | None = None
    doubt: WeakCheck | None = None
    is_dwarfed: bool = False


def judge(got: Array, name: str, bound: ErrorBound, reference: Reference) -> Judgement:
    """`got` is flat, and has missed `bound.strict`."""
    sensitivity, dtype, rule = Sensitivity(reference, name), bound.dtype, bound.rule
    own = _against(got, bound, sensitivity)
    if not own.mismatch:
        return own
    if not (rule.is_stated and rule.tolerance.exact) and (answer := sensitivity.wider_answer) is not None:
        wider = reference.kept(("wider bound", name, dtype, rule), lambda: ErrorBound.of(answer, dtype, rule))
        is_the_same = np.array_equal(wider.wide.values, bound.wide.values)
        if not is_the_same and not (other := _against(got, wider, sensitivity)).mismatch:
            return other
    if doubt := _doubt_of_the_reference(got, bound, sensitivity):
        return Judgement(own.deviation, doubt=doubt)
    return own


def _against(got: Array, bound: ErrorBound, sensitivity: Sensitivity) -> Judgement:
    deviation, mismatch = compare(got, bound.wide)
    if bound.rule.is_stated:
        tolerance = bound.rule.tolerance
        is_few = mismatch and mismatch.count <= tolerance.outlier_share * len(got) * (1 + 1e-9)
        if is_few and are_finite_apart(got, bound.wide):
            return Judgement(deviation, doubt=None if tolerance.trusts_outliers else WeakCheck.OUTLIERS)
        is_open = not mismatch and _is_no_better_than_zeros(got, bound, sensitivity)
        return Judgement(deviation, mismatch, WeakCheck.ZEROS_PASS_FOR_SMALL if is_open else None)
    if not bound.scale or bound.dtype.is_integer:
        return Judgement(deviation, mismatch and _beyond_ties(got, bound, sensitivity))

    noise, few_roundings = _noise(got, bound), ALIKE * roundoff(bound.dtype)
    # First without the measurements that cost runs of the reference.
    if not (by_noise := compare(got, replace(bound.strict, widen=noise)))[1]:
        return Judgement(by_noise[0])

    def with_terms(uncancelled: Array, chunk: Gaps) -> Array:
        """What cancels may have been far larger than the inputs can move it, as in 1 + tanh(x)."""
        terms = np.minimum(few_roundings * uncancelled[chunk.where], bound.wide.allowance.atol)
        return np.asarray(np.maximum(noise(chunk), terms))

    is_even = bound.strict.allowance == bound.wide.allowance
    base = replace(bound.strict, widen=noise if is_even else partial(with_terms, sensitivity.uncancelled()))
    expected = _with_sensitivity(got, base, sensitivity.movements(_input_share(bound.dtype)))
    deviation, left = compare(got, expected)
    if left and not (mismatch or sensitivity.has_float_inputs):
        return Judgement(deviation, doubt=WeakCheck.ZEROS_PASS_FOR_SMALL)
    if left:
        return Judgement(deviation, left, is_dwarfed=not mismatch)
    return Judgement(deviation, doubt=WeakCheck.ILL_CONDITIONED if mismatch and _zeros_pass(got, expected) else None)


def _input_share(dtype: DType) -> float:
    """By how much of itself an input is put off: the default tolerance of the type that the arithmetic is in."""
    return Tolerance.default_for(DType.FLOAT64 if dtype.real is DType.FLOAT64 else DType.FLOAT32).rtol


def _zeros_pass(got: Array, expected: Expected) -> bool:
    return bool(expected.values.any()) and matches(np.zeros_like(got), expected)


def _noise(got: Array, bound: ErrorBound) -> Widen:
    """What each value is allowed for the noise that others show."""
    dtype, values, rtol, shared = bound.dtype, bound.wide.values, bound.wide.allowance.rtol, bound.wide.allowance.atol

    def shown(chunk: Gaps) -> Array:
        """The error beyond the result's rounding, of each value that passes on its own and visibly loses digits."""
        with np.errstate(all="ignore"):
            expected = values[chunk.where]
            lost = chunk.distances - np.abs(widened(expected.astype(dtype.numpy)) - widened(expected))
            return np.where((chunk.distances <= rtol * chunk.sizes) & (ALIKE * lost > rtol * chunk.sizes), lost, 0)

    def peaks(chunk: Gaps) -> tuple[float, float]:
        return float(shown(chunk).max()), float(chunk.distances.max(initial=0, where=chunk.too_wide))

    largest, worst_miss = map(max, zip((0.0, 0.0), *over_gaps(got, bound.strict, peaks), strict=True))
    # Misses that all lie far below that noise do not share it: it is then only the large values' own.
    anywhere = min(max(ALIKE * largest if ALIKE * worst_miss >= largest else 0, flushed(dtype)), shared)

    def allowed(chunk: Gaps) -> Array:
        """Among neighbours, as an error and as a share of the value, if as a whole they are within the tolerance."""
        is_within = _local_rms(chunk.distances) <= _local_rms(rtol * finite_sizes(chunk.sizes) + shared)
        noise, sizes = shown(chunk), finite_sizes(chunk.sizes)
        shares = np.divide(noise, sizes, out=np.zeros_like(noise), where=noise > 0)
        nearby = np.maximum(_TAIL * _local_rms(noise), ALIKE * _local_rms(shares) * sizes)
        return np.asarray(np.maximum(np.where(is_within, nearby, 0), anywhere))

    return allowed


def _local_rms(values: Array) -> Array:
    starts = np.arange(0, len(values), _NEIGHBOURS)
    counts = np.diff(starts, append=len(values))
    # hypot, as the squares of large doubles overflow and of small ones vanish.
    return np.repeat(np.hypot.reduceat(values, starts) / np.sqrt(counts), counts)


def _with_sensitivity(got: Array, expected: Expected, movements: Iterator[Array]) -> Expected:
    """With twice the movement allowed too. Each movement costs a run of the reference, so it takes few."""
    failing = _failing(got, expected)
    if not failing or not are_finite_apart(got, expected):
        return expected

    def with_movement(movement: Array, chunk: Gaps) -> Array:
        return np.asarray(np.maximum(2 * movement[chunk.where], expected.widen(chunk) if expected.widen else 0))

    widest = expected
    for tries, movement in enumerate(movements, 1):
        widest = replace(expected, widen=partial(with_movement, movement))
        # While the last chunk still fails, the others need not be looked at again.
        if not (chunk := next(gaps(got, widest, failing[-1:]))).too_wide.any():
            if not (failing := _failing(got, widest)):
                break
            chunk = next(gaps(got, widest, failing[-1:]))
        # More tries move a value by a few times more, and rarely across a jump. They would not excuse so many.
        has_moved = movement[chunk.where] > REFERENCES_ROUNDING * finite_sizes(chunk.sizes).max()
        is_far = has_moved & (chunk.distances > 4 * ALIKE * chunk.allowed)
        if tries >= 2 and np.count_nonzero(is_far) >= ALIKE:
            break
    return widest


def _failing(got: Array, expected: Expected) -> list[slice]:
    return list(filter(None, over_gaps(got, expected, lambda chunk: chunk.where if chunk.too_wide.any() else None)))


def _is_no_better_than_zeros(got: Array, bound: ErrorBound, sensitivity: Sensitivity) -> bool:
    """For most of the values that a stated tolerance would pass as zeros, and though they are no mere noise."""
    if bound.strict.allowance == bound.wide.allowance:
        return False
    sizes = finite_sizes(bound.wide.values)
    small = np.flatnonzero((sizes > 0) & (sizes <= bound.wide.allowance.atol))
    errors = np.abs(widened(got[small]) - widened(bound.wide.values[small]))
    is_lost = errors > np.maximum(sizes[small] / 2, flushed(bound.dtype))
    for movement in sensitivity.movements(_input_share(bound.dtype)) if 2 * is_lost.sum() > len(small) else ():
        is_lost &= errors > 2 * movement[small]
        if 2 * is_lost.sum() <= len(small):
            break
    return bool(2 * is_lost.sum() > len(small))


def _beyond_ties(got: Array, bound: ErrorBound, sensitivity: Sensitivity) -> Mismatch | None:
    """Of an integer or a float8 output. A value is at a tie if the reference gives it on nearly these inputs."""
    dtype, inputs = bound.dtype, [dtype.real for dtype in sensitivity.input_dtypes]
    places = np.concatenate(over_gaps(got, bound.wide, lambda own: own.where.start + np.flatnonzero(own.too_wide)))
    share = _TIE_SHARE_IN_DOUBLES if set(inputs) == {DType.FLOAT64} else _TIE_SHARE
    if dtype.is_float8 and any(narrow.itemsize < 4 for narrow in inputs):
        share = _TIE_SHARE_IF_NARROW
    values = got[places]
    lowest = highest = widened(bound.wide.values[places])
    is_left = np.ones(len(places), bool)
    for tries, answer in enumerate(sensitivity.answers_near(share, dtype, places), 1):
        lowest, highest = np.fmin(lowest, widened(answer)), np.fmax(highest, widened(answer))
        # A count may gain and lose several at once. But what lies between two indices has nothing to do with either.
        is_a_range = dtype.is_float8 | (highest - lowest <= 2 + np.abs(highest) / 1000)
        is_left &= (values != answer) & ~(is_a_range & (lowest <= widened(values)) & (widened(values) <= highest))
        if not is_left.any() or (tries >= 4 and np.count_nonzero(lowest == highest) >= ALIKE):
            break
    left = places[is_left]
    return Mismatch(len(left), int(left[0]), int(left[-1])) if len(left) else None


def _doubt_of_the_reference(got: Array, bound: ErrorBound, sensitivity: Sensitivity) -> WeakCheck | None:
    """No reference makes up for a value that is not finite, as an unwritten one is."""
    if not are_finite_apart(got, bound.wide):
        return None
    if (again := sensitivity.repeated()) is not None:
        values = comparable(again, bound.dtype, exact=bound.scale is None)
        if not matches(values, bound.wide):
            return WeakCheck.RANDOM
    if bound.scale and not bound.dtype.is_integer and (noise := sensitivity.noise()):
        # The reference may work in doubles, so the kernel's own noise may be so much larger.
        most = ALIKE**2 * noise * float(bound.dtype.floats.eps) / roundoff(DType.FLOAT64)
        return WeakCheck.ONLY_NOISE if finite_sizes(got).max() <= most else None
    return None


def is_rounding_on_other_values(
    got: Array, name: str, bound: ErrorBound, reference: Reference, roundings: float = ALIKE
) -> bool:
    """For inputs that the runner chose. A tolerance is written for the kernel's own, and others may cancel far more.

    A value may then also be off by so many `roundings` of its terms, and by its sensitivity to the tolerance itself.
    """
    sensitivity, dtype, tolerance = Sensitivity(reference, name), bound.dtype, bound.rule.tolerance
    if not (bound.scale and sensitivity.has_float_inputs) or dtype.is_integer:
        return False
    lost = min(roundings * roundoff(dtype), _MOST_SHARE)
    stated = max(tolerance.rms_share, tolerance.peak_share) or tolerance.rtol or Tolerance.default_for(dtype).rtol
    share, uncancelled = max(stated, min(tolerance.atol, _MOST_SHARE), lost), sensitivity.uncancelled()

    def with_terms(chunk: Gaps) -> Array:
        # A zero that no input moves may be 1 less what rounds to nearly 1, as a cosine distance is.
        terms = uncancelled[chunk.where] + (chunk.sizes <= REFERENCES_ROUNDING)
        return np.asarray(chunk.allowed + lost * terms + flushed(dtype))

    base = replace(bound.wide if bound.rule.is_stated else bound.strict, widen=with_terms)
    if matches(got, widest := _with_sensitivity(got, base, sensitivity.movements(share))):
        return True
    # A longer step finds a jump nearby, as in the z-scores of two almost equal values. It is scaled back for the rest.
    scaled_back = (movement / ALIKE for movement in sensitivity.movements(ALIKE * share))
    return matches(got, _with_sensitivity(got, widest, scaled_back))
