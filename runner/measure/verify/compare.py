"""The rule by which an output matches its reference."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from threading import Event
from typing import TypeVar

import numpy as np

from runner.backends.protocol import EXACT, Allowance, Array, Deviation
from runner.measure.verify.chunks import Chunk, Values, largest, library, over_chunks, widened
from runner.usercode.device_arrays import Held, on_host

T = TypeVar("T")


@dataclass(frozen=True)
class Expected:
    """Flat expected values, and how near to them an output must be. `widen` may allow a chunk's values more."""

    held: Held
    allowance: Allowance = EXACT
    widen: "Callable[[Gaps], Values] | None" = None

    @property
    def values(self) -> Array:
        return on_host(self.held)


@dataclass(frozen=True)
class Mismatch:
    count: int
    first: int
    last: int


def _distances(got: Values, expected: Values) -> Values:
    """0 where the two are the same, NaN where only one of them is NaN."""
    xp = library(got)
    are_integers = xp is np and got.dtype.kind in "iu" and expected.dtype.kind in "iu"
    if are_integers and got.dtype == expected.dtype:
        # Exact even where doubles could not tell two 64-bit integers apart.
        gap = np.maximum(got, expected) - np.minimum(got, expected)
        return widened(gap.view(f"u{gap.itemsize}"))
    wide_got, wide_expected = widened(got), widened(expected)
    distances = abs(wide_got - wide_expected)
    if are_integers:
        np.maximum(distances, got != expected, out=distances)
    distances[(wide_got == wide_expected) | (xp.isnan(wide_got) & xp.isnan(wide_expected))] = 0
    return distances


def _unless_overflowed(got: Values, expected: Values, allowance: Allowance) -> Values:
    """With the expected value in place of each infinity that it may round to."""
    xp = library(got)
    if allowance.largest == math.inf or not xp.isinf(got).any():
        return got
    got = widened(got)
    parts, expected_parts = got.view(xp.float64), widened(expected).view(xp.float64)
    reaches = abs(expected_parts) * (1 + allowance.rtol) > allowance.largest
    overflowed = xp.isinf(parts) & (parts * expected_parts > 0) & reaches
    parts[overflowed] = expected_parts[overflowed]
    return got


@dataclass(frozen=True)
class Gaps:
    """Of one chunk: how far each value is off, the expected magnitude, and what is allowed."""

    chunk: Chunk
    distances: Values
    sizes: Values
    allowed: Values

    @property
    def is_finite(self) -> Values:
        return library(self.distances).isfinite(self.distances)

    @property
    def too_wide(self) -> Values:
        return (self.distances != 0) & ~(self.is_finite & (self.distances <= self.allowed))

    @property
    def misses(self) -> Values:
        """The places in the whole array."""
        return self.chunk.where.start + library(self.distances).argwhere(self.too_wide)[:, 0]


def gaps(got: Held, target: Expected, within: Iterable[Chunk]) -> Iterator[Gaps]:
    """It passes over the chunks that are equal."""
    allowance = target.allowance
    for chunk in within:
        with np.errstate(all="ignore"):
            if ((own := chunk.of(got)) == (expected := chunk.of(target.held))).all():
                continue
            distances = _distances(_unless_overflowed(own, expected, allowance), expected)
            sizes = abs(widened(expected))
            allowed = allowance.rtol * sizes + allowance.atol
            allowed[sizes == 0] = allowance.atol_at_zero
            found = Gaps(chunk, distances, sizes, allowed)
            if target.widen:
                found = replace(found, allowed=library(own).fmax(allowed, target.widen(found)))
        yield found


def over_gaps(got: Held, target: Expected, work: Callable[[Gaps], T]) -> list[T]:
    return over_chunks(got, lambda run: map(work, gaps(got, target, run)))


def _any_gap(got: Held, target: Expected, test: Callable[[Gaps], Values]) -> bool:
    found = Event()

    def search(run: Iterator[Chunk]) -> tuple[()]:
        if not found.is_set() and any(test(own).any() for own in gaps(got, target, run)):
            found.set()
        return ()

    over_chunks(got, search)
    return found.is_set()


def matches(got: Held, target: Expected) -> bool:
    return not _any_gap(got, target, lambda own: own.too_wide)


def are_finite_apart(got: Held, target: Expected) -> bool:
    return not _any_gap(got, replace(target, widen=None), lambda own: ~own.is_finite)


def compare(got: Held, target: Expected) -> tuple[Deviation, Mismatch | None]:
    """The deviation covers the values whose distance is finite; any other is a mismatch."""
    parts = over_gaps(got, target, _compared)
    wrong = [mismatch for _, mismatch in parts if mismatch]
    mismatch = Mismatch(sum(own.count for own in wrong), wrong[0].first, wrong[-1].last) if wrong else None
    return replace(combined([deviation for deviation, _ in parts]), count=got.size), mismatch


def _compared(own: Gaps) -> tuple[Deviation, Mismatch | None]:
    distances, finite, places = own.distances, own.is_finite, own.misses
    relative = library(distances).where(finite & (own.sizes > 0), distances / own.sizes, 0)
    used = largest(distances / own.allowed, finite & (own.allowed > 0))
    deviation = Deviation(largest(distances, finite), float(relative.max()), float(relative.sum()), len(finite), used)
    return deviation, Mismatch(len(places), int(places[0]), int(places[-1])) if len(places) else None


def combined(parts: list[Deviation]) -> Deviation:
    return Deviation(
        max_abs=max((part.max_abs for part in parts), default=0.0),
        max_rel=max((part.max_rel for part in parts), default=0.0),
        sum_rel=sum((part.sum_rel for part in parts), 0.0),
        count=sum(part.count for part in parts),
        used=max((part.used for part in parts), default=0.0),
    )
