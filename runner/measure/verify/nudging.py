"""Puts a reference's float inputs slightly off, to see which of its values rounding alone could spoil."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from runner.backends.protocol import Array
from runner.measure.data.generators import random_stream
from runner.measure.verify.compare import chunks, widened
from runner.measure.verify.scale import scale_of
from runner.measure.verify.tolerance import dtype_of

# The first tries put each value off by a share of itself. That leaves zeros where they are, so the rest move those.
_TRIES_OF_VALUES, TRIES = 8, 12
REFERENCES_ROUNDING = 16 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Nudge:
    """`applied` may exceed the `share` that was asked for, which the inputs' type would have rounded away."""

    share: float
    applied: float
    of_zeros: bool

    def movement(self, expected: Array, moved: Array) -> Array:
        response = np.nan_to_num(np.abs(widened(moved) - widened(expected)), copy=False, posinf=0) / self.applied
        if self.of_zeros:
            # They may excuse only other zeros: those of a mask are added to small values.
            response[np.abs(widened(expected)) > REFERENCES_ROUNDING * response] = 0
        movement: Array = response * self.share
        return movement


def apply(inputs: Mapping[str, Array], share: float, seed: int, attempt: int, keeps_ties: bool) -> Nudge | None:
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
    return Nudge(abs(share), applied, of_zeros)
