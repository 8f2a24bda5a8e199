"""Puts a mismatch into words."""

import numpy as np

from runner.backends.protocol import Array
from runner.measure.verify.compare import Mismatch
from runner.spec.units import Shape


def _index(flat: int, shape: Shape) -> str:
    place = f"index {flat:,}"
    return place if len(shape) < 2 else f"{place} = [{', '.join(map(str, np.unravel_index(flat, shape)))}]"


def _number(value: np.generic) -> str:
    return str(value) if value.dtype.kind in "biu" else f"{value.item():.9g}" if value.itemsize < 8 else str(value)


def describe(name: str, shape: Shape, got: Array, expected: Array, mismatch: Mismatch) -> str:
    is_tail = mismatch.count > 1 and mismatch.count == len(got) - mismatch.first and mismatch.first > 0
    where = f"all from {_index(mismatch.first, shape)} on" if is_tail else f"first at {_index(mismatch.first, shape)}"
    values = f"got {_number(got[mismatch.first])}, expected {_number(expected[mismatch.first])}"
    return f"{name}: {mismatch.count:,} of {len(got):,} values differ, {where} ({values})"


def likely_cause(got: Array, mismatch: Mismatch, poison: int, original: Array | None) -> str | None:
    """Judged from the first and the last wrong value."""
    ends = [mismatch.first, mismatch.last]
    if original is not None and got[ends].tobytes() == original.reshape(-1)[ends].tobytes():
        state = "they still hold their input"
    elif original is None and set(got[ends].tobytes()) == {poison}:
        state = "they were never written"
    elif got.dtype.kind not in "biu" and np.isnan(got[ends]).all():
        return "NaN also comes of reading what was never written: out, scratch and shared memory start poisoned"
    else:
        return None
    reaches_end = mismatch.first > 0 and mismatch.last == len(got) - 1
    return f"{state}: does the grid cover the last partial block?" if reaches_end else state
