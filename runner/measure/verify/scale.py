"""How large an output's expected values are, and whether one figure can stand for them all."""

import math
from dataclasses import dataclass

import numpy as np

from runner.backends.protocol import Array
from runner.measure.verify.compare import chunks, widened

_EXPONENTS, _BIAS, _FRACTION_BITS = 2048, 1023, 52
# Of normal values, 0.8 t lie within t rms of zero. Five times that is no longer cancellation's doing.
_MOST_CROWDING = 4
_FEW_ZEROS = 0.01


@dataclass(frozen=True)
class Scale:
    """Of the finite values. `least` is a lower bound for those that are not 0.

    `is_even`: no more of those lie far below the rms than cancellation would leave there.
    """

    peak: float
    rms: float
    least: float
    is_even: bool
    zeros: int
    count: int

    @property
    def has_few_zeros(self) -> bool:
        return self.zeros <= _FEW_ZEROS * self.count or not self.peak


def scale_of(values: Array) -> Scale:
    """Each chunk is scaled, as the squares of large doubles overflow and of small ones vanish."""
    peaks, norms, count, zeros, by_exponent = [0.0], [], 0, 0, np.zeros(_EXPONENTS, np.int64)
    for chunk in chunks(len(values)):
        sizes = np.abs(widened(values[chunk]))
        if not math.isfinite(peak := sizes.max()):
            sizes = sizes[np.isfinite(sizes)]
            peak = sizes.max(initial=0)
        count += len(sizes)
        zeros += len(sizes) - int(np.count_nonzero(sizes))
        by_exponent += np.bincount(sizes.view(np.int64) >> _FRACTION_BITS, minlength=_EXPONENTS)
        if peak:
            sizes /= peak
            peaks.append(float(peak))
            norms.append(float(np.einsum("i,i", sizes, sizes)))
    top = max(peaks)
    mean_square = sum(norm * (peak / top) ** 2 for peak, norm in zip(peaks[1:], norms, strict=True)) / max(count, 1)
    rms = top * math.sqrt(mean_square)
    by_exponent[0] -= zeros
    least = math.ldexp(1, int(np.argmax(by_exponent > 0)) - _BIAS) if top else 0.0
    return Scale(top, rms, least, not rms or _is_even(by_exponent, rms), zeros, count)


def _is_even(by_exponent: Array, rms: float) -> bool:
    below = np.cumsum(by_exponent)
    log_shares = np.minimum(np.arange(_EXPONENTS) + 1 - _BIAS - math.log2(rms), 0)
    expected = _MOST_CROWDING * below[-1] * np.exp2(log_shares)
    # The root leaves room for chance, down to a level that one output in a thousand reaches.
    return bool((below <= expected + 5 * expected**0.25).all())
