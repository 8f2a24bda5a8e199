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
from runner.measure.verify.chunks import Chunk, Values, cast, computed, finite_sizes, largest, library, widened
from runner.measure.verify.compare import Expected, Gaps, Mismatch, are_finite_apart, compare, gaps, matches, over_gaps
from runner.measure.verify.findings import WeakCheck
from runner.measure.verify.reference import Reference
from runner.measure.verify.sensitivity import REFERENCES_ROUNDING, Sensitivity
from runner.measure.verify.tolerance import ErrorBound, comparable, flushed, roundoff, scale_of
from runner.spec.dtypes import DType
from runner.spec.plan import Tolerance
from runner.usercode.device_arrays import Held, on_host

# An error counts as the same kind as another, or as a few roundings, up to this many times it.
ALIKE = 16
# Noise is also measured among so many neighbours, and one of them may be off by so many times that. In PyTorch's
# bfloat16 attention, the early rows' gradients are far larger than the rest, and so is their noise.
_NEIGHBOURS, _TAIL = 256, 32
# How near a tie the inputs may leave an integer. A float8 made from narrow inputs may have been rounded on the way.
_TIE_SHARE, _TIE_SHARE_IN_DOUBLES, _TIE_SHARE_IF_NARROW = 1e-5, 1e-13, 2**-8
# Beyond this share of a value, an error is never put down to rounding.
_MOST_SHARE = 0.01

Widen = Callable[[Gaps], Values]


@dataclass(frozen=True)
class Judgement:
    """With a `doubt`, it neither passes nor fails. `is_dwarfed`: the mismatch is within the tolerance as written."""

    deviation: Deviation
    mismatch: Mismatch | None = None
    doubt: WeakCheck | None = None
    is_dwarfed: bool = False


def judge(got: Held, name: str, bound: ErrorBound, reference: Reference) -> Judgement:
    """`got` is flat, and has missed `bound.strict`. What costs fewer runs of the reference is tried first."""
    sensitivity, dtype, rule = Sensitivity(reference, name), bound.dtype, bound.rule
    owns, others = _against(got, bound, sensitivity), iter(list[Judgement]())
    if not (own := next(owns)).mismatch:
        return own
    if not (rule.is_stated and rule.tolerance.exact) and (answer := sensitivity.wider_answer) is not None:
        wider = reference.kept(("wider bound", name, dtype, rule), lambda: ErrorBound.of(answer, dtype, rule))
        if not matches(wider.wide.held, Expected(bound.wide.held)):
            others = _against(got, wider, sensitivity)
    if (other := next(others, None)) and not other.mismatch:
        return other
    if not (own := next(owns, own)).mismatch:
        return own
    if (other := next(others, None)) and not other.mismatch:
        return other
    if doubt := _doubt_of_the_reference(got, bound, sensitivity):
        return Judgement(own.deviation, doubt=doubt)
    return own


def _against(got: Held, bound: ErrorBound, sensitivity: Sensitivity) -> Iterator[Judgement]:
    """For floats under the default tolerance: by noise alone, and then by sensitivity too."""
    if bound.rule.is_stated:
        yield _as_stated(got, bound, sensitivity)
    elif not bound.scale or bound.dtype.is_integer:
        deviation, mismatch = compare(got, bound.wide)
        yield Judgement(deviation, mismatch and _beyond_ties(on_host(got), bound, sensitivity))
    else:
        yield Judgement(*compare(got, replace(bound.strict, widen=(noise := _noise(got, bound)))))
        yield _by_sensitivity(got, bound, sensitivity, noise)


def _as_stated(got: Held, bound: ErrorBound, sensitivity: Sensitivity) -> Judgement:
    (deviation, mismatch), tolerance = compare(got, bound.wide), bound.rule.tolerance
    is_few = mismatch and mismatch.count <= tolerance.outlier_share * got.size * (1 + 1e-9)
    if is_few and are_finite_apart(got, bound.wide):
        return Judgement(deviation, doubt=None if tolerance.trusts_outliers else WeakCheck.OUTLIERS)
    is_open = not mismatch and _is_no_better_than_zeros(got, bound, sensitivity)
    return Judgement(deviation, mismatch, WeakCheck.ZEROS_PASS_FOR_SMALL if is_open else None)


def _by_sensitivity(got: Held, bound: ErrorBound, sensitivity: Sensitivity, noise: Widen) -> Judgement:
    def with_terms(uncancelled: Held, own: Gaps) -> Values:
        """What cancels may have been far larger than the inputs can move it, as in 1 + tanh(x)."""
        terms = ALIKE * roundoff(bound.dtype) * own.chunk.of(uncancelled)
        return library(terms).maximum(noise(own), terms.clip(max=bound.wide.allowance.atol))

    is_even, is_within = bound.strict.allowance == bound.wide.allowance, matches(got, bound.wide)
    base = replace(bound.strict, widen=noise if is_even else partial(with_terms, sensitivity.uncancelled()))
    expected = _with_sensitivity(got, base, sensitivity.movements(_input_share(bound.dtype)))
    deviation, left = compare(got, expected)
    if left and is_within and not sensitivity.has_float_inputs:
        return Judgement(deviation, doubt=WeakCheck.ZEROS_PASS_FOR_SMALL)
    if left:
        return Judgement(deviation, left, is_dwarfed=is_within)
    is_open = not is_within and bound.scale and bound.scale.peak and matches(_zeros_like(got), expected)
    return Judgement(deviation, doubt=WeakCheck.ILL_CONDITIONED if is_open else None)


def _input_share(dtype: DType) -> float:
    """By how much of itself an input is put off: the default tolerance of the type that the arithmetic is in."""
    return Tolerance.default_for(DType.FLOAT64 if dtype.real is DType.FLOAT64 else DType.FLOAT32).rtol


def _zeros_like(got: Held) -> Held:
    return computed(got, got.dtype, lambda _: 0)


def _noise(got: Held, bound: ErrorBound) -> Widen:
    """What each value is allowed for the noise that others show."""
    dtype, rtol, shared = bound.dtype, bound.wide.allowance.rtol, bound.wide.allowance.atol

    def shown(own: Gaps) -> Values:
        """The error beyond the result's rounding, of each value that passes on its own and visibly loses digits."""
        expected = own.chunk.of(bound.wide.held)
        lost = own.distances - abs(widened(cast(expected, dtype.numpy)) - widened(expected))
        return library(lost).where((own.distances <= rtol * own.sizes) & (ALIKE * lost > rtol * own.sizes), lost, 0)

    def peaks(own: Gaps) -> tuple[float, float]:
        return float(shown(own).max()), largest(own.distances, own.too_wide)

    most, worst_miss = map(max, zip((0.0, 0.0), *over_gaps(got, bound.strict, peaks), strict=True))
    # Misses that all lie far below that noise do not share it: it is then only the large values' own.
    anywhere = min(max(ALIKE * most if ALIKE * worst_miss >= most else 0, flushed(dtype)), shared)

    def allowed(own: Gaps) -> Values:
        """Among neighbours, as an error and as a share of the value, if as a whole they are within the tolerance."""
        xp, noise, sizes = library(own.sizes), shown(own), finite_sizes(own.sizes)
        is_within = _local_rms(own.distances) <= _local_rms(rtol * sizes + shared)
        shares = xp.where(noise > 0, noise / sizes, 0)
        nearby = xp.maximum(_TAIL * _local_rms(noise), ALIKE * _local_rms(shares) * sizes)
        return xp.where(is_within, nearby, 0).clip(min=anywhere)

    return allowed


def _local_rms(sizes: Values) -> Values:
    """For each value, over its group of neighbours."""
    xp, whole, parts = library(sizes), len(sizes) // _NEIGHBOURS * _NEIGHBOURS, []
    for part in filter(len, (sizes[:whole], sizes[whole:])):
        groups = part.reshape(-1, min(len(part), _NEIGHBOURS))
        # The squares of large doubles would overflow, and those of small ones vanish.
        peaks = xp.amax(groups, axis=1, keepdims=True)
        rms = peaks * xp.sqrt(((groups / xp.where(peaks > 0, peaks, 1)) ** 2).mean(axis=1, keepdims=True))
        parts.append(xp.broadcast_to(rms, groups.shape).reshape(-1))
    return xp.concatenate(parts)


def _with_sensitivity(got: Held, expected: Expected, movements: Iterator[Held]) -> Expected:
    """With twice the movement allowed too. Each movement costs a run of the reference, so it takes few."""
    failing = _failing(got, expected)
    if not failing or not are_finite_apart(got, expected):
        return expected

    def with_movement(movement: Held, own: Gaps) -> Values:
        twice = 2 * own.chunk.of(movement)
        return library(twice).maximum(twice, expected.widen(own)) if expected.widen else twice

    widest = expected
    for tries, movement in enumerate(movements, 1):
        widest = replace(expected, widen=partial(with_movement, movement))
        # While the last chunk still fails, the others need not be looked at again.
        if not (last := next(gaps(got, widest, failing[-1:]))).too_wide.any():
            if not (failing := _failing(got, widest)):
                break
            last = next(gaps(got, widest, failing[-1:]))
        # More tries move a value by a few times more, and rarely across a jump. They would not excuse so many.
        has_moved = last.chunk.of(movement) > REFERENCES_ROUNDING * finite_sizes(last.sizes).max()
        if tries >= 2 and (has_moved & (last.distances > 4 * ALIKE * last.allowed)).sum() >= ALIKE:
            break
    return widest


def _failing(got: Held, expected: Expected) -> list[Chunk]:
    return list(filter(None, over_gaps(got, expected, lambda own: own.chunk if own.too_wide.any() else None)))


def _is_no_better_than_zeros(got: Held, bound: ErrorBound, sensitivity: Sensitivity) -> bool:
    """For most of the values that a stated tolerance would pass as zeros, and though they are no mere noise."""
    if bound.strict.allowance == bound.wide.allowance:
        return False
    sizes = finite_sizes(bound.wide.values)
    small = np.flatnonzero((sizes > 0) & (sizes <= bound.wide.allowance.atol))
    errors = np.abs(widened(on_host(got)[small]) - widened(bound.wide.values[small]))
    is_lost = errors > np.maximum(sizes[small] / 2, flushed(bound.dtype))
    for movement in sensitivity.movements(_input_share(bound.dtype)) if 2 * is_lost.sum() > len(small) else ():
        is_lost &= errors > 2 * on_host(movement)[small]
        if 2 * is_lost.sum() <= len(small):
            break
    return bool(2 * is_lost.sum() > len(small))


def _beyond_ties(got: Array, bound: ErrorBound, sensitivity: Sensitivity) -> Mismatch | None:
    """Of an integer or a float8 output. A value is at a tie if the reference gives it on nearly these inputs."""
    dtype, inputs = bound.dtype, [dtype.real for dtype in sensitivity.input_dtypes]
    places = np.concatenate(over_gaps(got, bound.wide, lambda own: own.misses))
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


def _doubt_of_the_reference(got: Held, bound: ErrorBound, sensitivity: Sensitivity) -> WeakCheck | None:
    """No reference makes up for a value that is not finite, as an unwritten one is."""
    if not are_finite_apart(got, bound.wide):
        return None
    if (again := sensitivity.repeated()) is not None:
        values = comparable(again, bound.dtype, exact=bound.scale is None)
        if not matches(values, bound.wide):
            return WeakCheck.RANDOM
    if not bound.scale or bound.dtype.is_integer:
        return None
    if noise := sensitivity.noise():
        # The reference may work in doubles, so the kernel's own noise may be so much larger.
        most = ALIKE**2 * noise * float(bound.dtype.floats.eps) / roundoff(DType.FLOAT64)
        return WeakCheck.ONLY_NOISE if scale_of(got).peak <= most else None
    if bound.rule.is_stated:
        return None
    # It is doubled like any movement.
    as_noisy = _with_sensitivity(got, bound.strict, (_times(ALIKE / 2, lost) for lost in sensitivity.roundings()))
    return WeakCheck.AS_NOISY if matches(got, as_noisy) else None


def is_rounding_on_other_values(
    got: Held, name: str, bound: ErrorBound, reference: Reference, roundings: float = ALIKE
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

    def with_terms(own: Gaps) -> Values:
        # A zero that no input moves may be 1 less what rounds to nearly 1, as a cosine distance is.
        terms = own.chunk.of(uncancelled) + (own.sizes <= REFERENCES_ROUNDING)
        return own.allowed + lost * terms + flushed(dtype)

    base = replace(bound.wide if bound.rule.is_stated else bound.strict, widen=with_terms)
    if matches(got, widest := _with_sensitivity(got, base, sensitivity.movements(share))):
        return True
    # A longer step finds a jump nearby, as in the z-scores of two almost equal values. It is scaled back for the rest.
    scaled_back = (_times(1 / ALIKE, movement) for movement in sensitivity.movements(ALIKE * share))
    return matches(got, _with_sensitivity(got, widest, scaled_back))


def _times(factor: float, movement: Held) -> Held:
    return computed(movement, np.float64, lambda chunk: factor * chunk.of(movement))
