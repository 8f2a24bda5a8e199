"""Finds the comparisons that a plainly wrong kernel would pass too."""

from collections.abc import Iterable

import numpy as np

from runner.backends.protocol import Allowance, Array
from runner.measure.verify.compare import Target, matches
from runner.measure.verify.findings import Gap
from runner.measure.verify.tolerance import Yardstick

# A reference that gives its input back may differ from it by this many roundings.
_ROUNDINGS = 16


def is_all_nan(values: Array) -> bool:
    return bool(values.size and np.isnan(values.flat[0]) and np.isnan(values).all())


def gap_of(yardstick: Yardstick, inputs: Iterable[Array]) -> Gap | None:
    """`inputs` are those that have the output's dtype and size."""
    expected = yardstick.wide.values
    if is_all_nan(expected):
        return Gap.ALL_NAN
    if yardstick.scale is None:
        return None
    if yardstick.passes_anything:
        return Gap.ZEROS_PASS if yardstick.scale.peak else Gap.ANYTHING_PASSES
    but_for_rounding = Target(expected, _rounding_alone(yardstick, yardstick.scale.rms))
    for values in (each.reshape(-1) for each in inputs):
        if matches(values, yardstick.strict) and not matches(values, but_for_rounding):
            return Gap.INPUT_PASSES
    return None


def _rounding_alone(yardstick: Yardstick, rms: float) -> Allowance:
    if yardstick.dtype.is_integer:
        return Allowance()
    floats = yardstick.dtype.floats
    # A few of a 16-bit type's roundings are already a real difference.
    share = float(floats.eps) / 2 * (_ROUNDINGS if floats.bits > 16 else 1)
    atol = share * rms * (floats.bits > 16) + float(floats.smallest_subnormal)
    return Allowance(share, atol, atol)
