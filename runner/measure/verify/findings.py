"""What verifying can find, each kind with its words."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

import numpy as np

from runner.backends.protocol import Array
from runner.measure.verify.compare import Mismatch
from runner.spec.errors import Finding
from runner.spec.plan import Function
from runner.spec.units import Shape


class Cause(Enum):
    STILL_INPUT = auto()
    UNWRITTEN = auto()
    READ_POISON = auto()


def likely_cause(got: Array, mismatch: Mismatch, poison: int, original: Array | None) -> Cause | None:
    """Judged from the first and the last wrong value."""
    ends = [mismatch.first, mismatch.last]
    if original is not None and got[ends].tobytes() == original.reshape(-1)[ends].tobytes():
        return Cause.STILL_INPUT
    if original is None and set(got[ends].tobytes()) == {poison}:
        return Cause.UNWRITTEN
    return Cause.READ_POISON if got.dtype.kind not in "biu" and np.isnan(got[ends]).all() else None


def _number(value: np.generic) -> str:
    return str(value) if value.dtype.kind in "biu" else f"{value.item():.9g}" if value.itemsize < 8 else str(value)


@dataclass(frozen=True)
class Differs(Finding):
    """`got` and `expected` are the values at the first mismatch."""

    name: str
    shape: Shape
    mismatch: Mismatch
    got: np.generic
    expected: np.generic
    cause: Cause | None = None

    def __str__(self) -> str:
        count, first, size = self.mismatch.count, self.mismatch.first, int(np.prod(self.shape))
        index = f"index {first:,}"
        if len(self.shape) > 1:
            index += f" = [{', '.join(map(str, np.unravel_index(first, self.shape)))}]"
        where = f"all from {index} on" if count > 1 and count == size - first and first > 0 else f"first at {index}"
        values = f"got {_number(self.got)}, expected {_number(self.expected)}"
        text = f"{self.name}: {count:,} of {size:,} values differ, {where} ({values})"
        if self.cause is None:
            return text
        if self.cause is Cause.READ_POISON:
            hint = "NaN also comes of reading what was never written: out, scratch and shared memory start poisoned"
        else:
            hint = "they still hold their input" if self.cause is Cause.STILL_INPUT else "they were never written"
            if first > 0 and self.mismatch.last == size - 1:
                hint += ": does the grid cover the last partial block?"
        return f"{text}\n{hint}"


@dataclass(frozen=True)
class ChangedInput(Finding):
    change: Differs

    def __str__(self) -> str:
        name = self.change.name
        return f"{self.change}\nthe kernel changed {name}, whose role is in: if it means to, make it inout"


@dataclass(frozen=True)
class WroteOutside(Finding):
    """`index` is the nearest to the buffer of the `count` places."""

    name: str
    index: int
    count: int

    def __str__(self) -> str:
        side = "before the start" if self.index < 0 else "past the end"
        return f"{self.name}: written {side}, at index {self.index:,} ({self.count:,} values outside it)"


@dataclass(frozen=True)
class FailedCheck(Finding):
    check: Function

    def __str__(self) -> str:
        return f"{self.check} returned False"


@dataclass(frozen=True)
class OnlyLater(Finding):
    """Follows what a later pass showed."""

    threads_reversed: bool

    def __str__(self) -> str:
        if self.threads_reversed:
            return (
                "the first run was right; the second, with threads in reverse order, was not: "
                "is a __syncthreads or __syncwarp missing, or is there state that outlives a run?"
            )
        return "the first run was right and a later one was not: is there a race, or state that outlives a run?"


class Gap(StrEnum):
    """Why passing every check does not show that the kernel is right."""

    NOT_ASKED = "verify=false"
    NO_REFERENCE = "the kernel has no reference"
    ZEROS_PASS = "the tolerance is so wide that zeros would pass for {names}"


@dataclass(frozen=True)
class Doubt(Finding):
    gap: Gap
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.gap.format(names=", ".join(self.names))
