"""The rule by which an output matches its reference."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from threading import Event
from typing import TypeVar

import numpy as np

from runner.backends.host import in_chunks
from runner.backends.protocol import EXACT, Allowance, Array, Deviation
from runner.usercode.device_arrays import Held, on_host

T = TypeVar("T")

# Small enough for the temporaries to stay in the CPU's cache.
_CHUNK = 2**16


@dataclass(frozen=True)
class Expected:
    """Flat expected values, and how near to them an output must be. `widen` may allow a chunk's values more."""

    held: Held
    allowance: Allowance = EXACT
    widen: "Callable[[Gaps], Array] | None" = None

    @property
    def values(self) -> Array:
        return on_host(self.held)


@dataclass(frozen=True)
class Mismatch:
    count: int
    first: int
    last: int


def on_all_cores(count: int, work: Callable[[Iterator[slice]], Iterable[T]]) -> list[T]:
    """All that `work` gives, in order. Each call gets a run of the chunks of so many values."""

    def of_a_run(run: slice) -> list[T]:
        starts = range(run.start, min(run.stop, count), _CHUNK)
        with np.errstate(all="ignore"):
            return list(work(slice(start, start + _CHUNK) for start in starts))

    return list(chain.from_iterable(in_chunks(count, of_a_run)))


def fill(flat: Array, values_at: Callable[[slice], Array]) -> Array:
    def put(chunk: slice) -> None:
        flat[chunk] = values_at(chunk)

    on_all_cores(len(flat), lambda run: map(put, run))
    return flat


def widened(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def _distances(got: Array, expected: Array) -> Array:
    """0 where the two are the same, NaN where only one of them is NaN."""
    if got.dtype.kind in "iu" and got.dtype == expected.dtype:
        # Exact even where doubles could not tell two 64-bit integers apart.
        gap = np.maximum(got, expected) - np.minimum(got, expected)
        return widened(gap.view(f"u{gap.itemsize}"))
    wide_got, wide_expected = widened(got), widened(expected)
    distances: Array = np.abs(wide_got - wide_expected)
    if got.dtype.kind in "iu" and expected.dtype.kind in "iu":
        np.maximum(distances, got != expected, out=distances)
    distances[(wide_got == wide_expected) | (np.isnan(wide_got) & np.isnan(wide_expected))] = 0
    return distances


def _unless_overflowed(got: Array, expected: Array, allowance: Allowance) -> Array:
    """With the expected value in place of each infinity that it may round to."""
    if allowance.largest == math.inf or not np.isinf(got).any():
        return got
    got, wide_expected = widened(got), widened(expected)
    parts, expected_parts = got.view(np.float64), wide_expected.view(np.float64)
    reaches = np.abs(expected_parts) * (1 + allowance.rtol) > allowance.largest
    np.copyto(parts, expected_parts, where=np.isinf(parts) & (parts * expected_parts > 0) & reaches)
    return got


@dataclass(frozen=True)
class Gaps:
    """Of one chunk: how far each value is off, the expected magnitude, and what is allowed."""

    where: slice
    distances: Array
    sizes: Array
    allowed: Array

    @property
    def too_wide(self) -> Array:
        beyond: Array = (self.distances != 0) & ~(np.isfinite(self.distances) & (self.distances <= self.allowed))
        return beyond


def gaps(got: Array, target: Expected, within: Iterable[slice]) -> Iterator[Gaps]:
    """It passes over the chunks that are equal."""
    allowance = target.allowance
    for chunk in within:
        with np.errstate(all="ignore"):
            if np.array_equal(got[chunk], expected := target.values[chunk]):
                continue
            distances = _distances(_unless_overflowed(got[chunk], expected, allowance), expected)
            sizes = np.abs(widened(expected))
            allowed = allowance.rtol * sizes + allowance.atol
            allowed[sizes == 0] = allowance.atol_at_zero
            found = Gaps(chunk, distances, sizes, allowed)
            if target.widen:
                found = replace(found, allowed=np.fmax(allowed, target.widen(found)))
        yield found


def over_gaps(got: Array, target: Expected, work: Callable[[Gaps], T]) -> list[T]:
    downloaded = replace(target, held=target.values)
    return on_all_cores(len(got), lambda run: map(work, gaps(got, downloaded, run)))


def any_gap(got: Array, target: Expected, test: Callable[[Gaps], Array]) -> bool:
    downloaded, found = replace(target, held=target.values), Event()

    def search(run: Iterator[slice]) -> tuple[()]:
        if not found.is_set() and any(test(chunk).any() for chunk in gaps(got, downloaded, run)):
            found.set()
        return ()

    on_all_cores(len(got), search)
    return found.is_set()


def matches(got: Array, target: Expected) -> bool:
    return not any_gap(got, target, lambda chunk: chunk.too_wide)


def are_finite_apart(got: Array, target: Expected) -> bool:
    return not any_gap(got, target, lambda chunk: ~np.isfinite(chunk.distances))


def compare(got: Array, target: Expected) -> tuple[Deviation, Mismatch | None]:
    """The deviation covers the values whose distance is finite; any other is a mismatch."""
    parts = over_gaps(got, target, _compared)
    wrong = [mismatch for _, mismatch in parts if mismatch]
    mismatch = Mismatch(sum(own.count for own in wrong), wrong[0].first, wrong[-1].last) if wrong else None
    return replace(combined([deviation for deviation, _ in parts]), count=len(got)), mismatch


def _compared(chunk: Gaps) -> tuple[Deviation, Mismatch | None]:
    distances, finite = chunk.distances, np.isfinite(chunk.distances)
    relative = np.divide(distances, chunk.sizes, out=np.zeros_like(distances), where=finite & (chunk.sizes > 0))
    used = float((distances / chunk.allowed).max(initial=0, where=finite & (chunk.allowed > 0)))
    max_abs = float(distances.max(initial=0, where=finite))
    places = chunk.where.start + np.flatnonzero(chunk.too_wide)
    mismatch = Mismatch(len(places), int(places[0]), int(places[-1])) if len(places) else None
    return Deviation(max_abs, float(relative.max()), float(relative.sum()), len(distances), used), mismatch


def combined(parts: list[Deviation]) -> Deviation:
    return Deviation(
        max_abs=max((part.max_abs for part in parts), default=0.0),
        max_rel=max((part.max_rel for part in parts), default=0.0),
        sum_rel=sum((part.sum_rel for part in parts), 0.0),
        count=sum(part.count for part in parts),
        used=max((part.used for part in parts), default=0.0),
    )


def finite_sizes(values: Array) -> Array:
    """Magnitudes, with 0 for any that is not finite."""
    sizes: Array = np.nan_to_num(np.abs(widened(values)), posinf=0)
    return sizes
