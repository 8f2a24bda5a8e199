"""Tells a mismatch that the inputs force on any kernel from one that is this kernel's own.

A tolerance is written for the kernel's usual inputs and size. Other ones may cancel, or outgrow its atol.
"""

from collections.abc import Iterator

import numpy as np

from runner.backends.protocol import Array
from runner.measure.verify import leaning, nudging
from runner.measure.verify.compare import Target, gaps, widened
from runner.measure.verify.reference import Reference
from runner.measure.verify.tolerance import Yardstick, dtype_of
from runner.spec.plan import Generator, Plan

_FEW_ROUNDINGS = 16
_LONGER_STEP = 16
# Beyond this share of a value, an error is never put down to rounding.
_MOST_SHARE = 0.01
# Their sums round the same way time after time, so the error grows with the length and not with its root.
_REPETITIVE = ("equal", "extremes", "ones", "skewed")


def rounding_explains(
    got: Array, name: str, yardstick: Yardstick, target: Target, reference: Reference, plan: Plan
) -> bool:
    """`got` is flat, and `target` the one of the yardstick's that it misses."""
    places, excess = _misses(got, target)
    if not np.isfinite(excess).all():
        return False
    left, excess = _beyond(places, excess, _leeways(name, yardstick, reference, plan))
    # A plain fault is spared the further runs of the reference.
    is_close = 2 * len(left) < len(places) or (excess <= _MOST_SHARE * _finite_sizes(target.values[left])).all()
    if is_close and not (yardstick.dtype.is_integer or yardstick.rule.tolerance.exact):
        left, _ = _beyond(left, excess, _near_jumps(name, yardstick, reference))
    return not len(left)


def _beyond(places: Array, excess: Array, leeways: Iterator[Array]) -> tuple[Array, Array]:
    """The misses that none of the leeways covers. Each may take a run of the reference."""
    while len(places) and (leeway := next(leeways, None)) is not None:
        is_left = excess > leeway[places]
        places, excess = places[is_left], excess[is_left]
    return places, excess


def _misses(got: Array, target: Target) -> tuple[Array, Array]:
    """Where a value is beyond its allowance, and by how much."""
    places, excess = [np.empty(0, np.int64)], [np.empty(0)]
    for each in gaps(got, target):
        beyond = np.flatnonzero(each.too_wide)
        places.append(each.start + beyond)
        excess.append(each.distances[beyond] - each.allowed[beyond])
    return np.concatenate(places), np.concatenate(excess)


def _leeways(name: str, yardstick: Yardstick, reference: Reference, plan: Plan) -> Iterator[Array]:
    """Ever wider bounds on each value's unavoidable error."""
    dtype, tolerance = yardstick.dtype, yardstick.rule.tolerance
    floats = {key: array for key, array in reference.input_arrays().items() if not dtype_of(array).is_integer}
    if not floats or (tolerance.exact and not dtype.is_integer):
        return
    expected = widened(reference.arrays[name].reshape(-1))
    # A reference that works in its inputs' type has errors of its own.
    precise = reference.answer_to(name, {key: widened(array) for key, array in floats.items()})
    leeway = np.zeros(len(expected)) if precise is None else 2 * _finite_sizes(widened(precise) - expected)
    if dtype.is_integer:
        # Only a near tie can move an index or a count. An exact one is for the kernel to break as the reference does.
        share, keeps_ties = _FEW_ROUNDINGS * max(leaning.roundoff(dtype_of(each)) for each in floats.values()), True
    else:
        lost = min(_roundings(plan, len(expected)) * leaning.roundoff(dtype), _MOST_SHARE)
        share, keeps_ties = max(leaning.nudge_share(yardstick), min(tolerance.atol, _MOST_SHARE), lost), False
        # What the terms would add up to, were none to cancel.
        uncancelled = reference.answer_to(name, {key: np.abs(each).astype(each.dtype) for key, each in floats.items()})
        leeway += leaning.flushed(dtype) + lost * _finite_sizes(expected if uncancelled is None else uncancelled)
        # A zero that no nudge moves may be 1 less what rounds to nearly 1, as a cosine distance is.
        leeway += lost * (np.abs(expected) <= nudging.REFERENCES_ROUNDING)
    yield leeway
    for movement in reference.movements(name, share, keeps_ties):
        yield leeway + 2 * movement


def _near_jumps(name: str, yardstick: Yardstick, reference: Reference) -> Iterator[Array]:
    """For what lies near a jump, as the z-scores of two almost equal values do. Random nudges may all miss that.

    They are turned round, and then lengthened. Scaled back, neither gives a smooth function more than it had.
    """
    for factor in (-1, _LONGER_STEP, -_LONGER_STEP):
        yield from (each / abs(factor) for each in reference.movements(name, factor * leaning.nudge_share(yardstick)))


def _roundings(plan: Plan, results: int) -> float:
    if not any(isinstance(each.init, Generator) and each.init.name in _REPETITIVE for each in plan.inputs):
        return _FEW_ROUNDINGS
    longest_sum = max(max(*each.shape, each.count // results) for each in plan.inputs)
    return max(longest_sum / 2, _FEW_ROUNDINGS)


def _finite_sizes(values: Array) -> Array:
    sizes: Array = np.nan_to_num(np.abs(widened(values)), posinf=0)
    return sizes
