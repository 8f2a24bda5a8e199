"""Runs a reference on other inputs, to learn how much of its answer rounding alone could change.

A kernel that rounds as it goes computes the exact answer to inputs that are slightly off. So the reference is run on
inputs that are each off by a small random share, and a value may be wrong by about as much as it then moves. A sum
whose terms cancel moves by far more than that share of itself, and a value beside a mask does not move with the mask.

Each perturbation is followed by its opposite, so that a value near a jump or a tie crosses it in one of the two. The
inputs are first widened by one type, which can hold so small a change, and in which the reference rounds less itself.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from runner.backends.protocol import Array
from runner.measure.generators import random_stream
from runner.measure.verify.chunks import Chunk, Values, computed, finite_sizes, library, widened
from runner.measure.verify.reference import Reference
from runner.measure.verify.tolerance import comparable, dtype_of, scale_of
from runner.spec.dtypes import DType
from runner.usercode.device_arrays import Held, on_host

# The first tries put each value off by a share of itself. That leaves zeros where they are, so the rest move those.
_TRIES_OF_VALUES, _TRIES_OF_ZEROS = 8, 4
_TRIES_AT_TIES = 16
_FEW_ROUNDINGS = 16
_MANY = 1 / 8
REFERENCES_ROUNDING = _FEW_ROUNDINGS * float(np.finfo(np.float64).eps)

# From a try's number and the most movement so far, the most after it. None if the reference refuses.
_Try = Callable[[int, Held | None], Held | None]


@dataclass
class _Movement:
    most: Held | None = None
    tries: int = 0


@dataclass
class _Changes:
    """For each try, the places at which the answer changed, and what it became."""

    tries: list[tuple[Array, Array]] = field(default_factory=list)


def _changed(array: Held, widens: bool, change: Callable[[Values, Chunk], Values] = lambda own, _: own) -> Held:
    """A copy, perhaps in a wider type. `change` is given each chunk of its flat values."""
    dtype, flat = _wider(array) if widens else array.dtype, array.reshape(-1)
    return computed(flat, dtype, lambda chunk: change(chunk.of(flat), chunk)).reshape(array.shape)


def _wider(array: Held) -> Any:
    return np.float32 if dtype_of(array).real.itemsize < 4 else np.promote_types(array.dtype, np.float64)


class Sensitivity:
    """Of one output. What it learns is kept for the points that share the reference."""

    def __init__(self, reference: Reference, name: str) -> None:
        self._reference, self._name, self._floats = reference, name, reference.float_inputs
        self._own = reference.held[name].reshape(-1)

    @property
    def has_float_inputs(self) -> bool:
        return bool(self._floats)

    @property
    def input_dtypes(self) -> list[DType]:
        return list(map(dtype_of, self._floats.values()))

    @property
    def wider_answer(self) -> Held | None:
        """On inputs of a wider type. None if there is none, or if the reference refuses them."""

        def run() -> Held | None:
            if all(dtype.real is DType.FLOAT64 for dtype in self.input_dtypes):
                return None
            inputs = {key: _changed(x, widens=True) for key, x in self._floats.items()}
            return self._reference.answer_to(self._name, inputs, promotes=True)

        return self._reference.kept(("wider", self._name), run)

    @property
    def _base(self) -> Held:
        return self._own if self.wider_answer is None else self.wider_answer

    @property
    def _widens(self) -> bool:
        return self.wider_answer is not None

    def _answer_to(self, floats: Mapping[str, Held], change: Callable[[str, Values, Chunk], Values]) -> Held | None:
        """On those inputs, changed, in the types that give `_base`."""
        inputs = {key: _changed(x, self._widens, partial(change, key)) for key, x in floats.items()}
        return self._reference.answer_to(self._name, inputs, promotes=self._widens) if inputs else None

    def _perturbed(self, share: float, attempt: int, of_zeros: bool = False, keeps_ties: bool = False) -> Held | None:
        """With `keeps_ties`, equal inputs stay equal. None if there is nothing to perturb."""
        typical = self._reference.kept("in place of zeros", self._in_place_of_zeros) if of_zeros else {}

        def put_off(key: str, values: Values, chunk: Chunk) -> Values:
            wide = widened(values)
            rng = random_stream(0 if keeps_ties else chunk.where.start, f"perturbed {key}", attempt // 2)
            salt = rng.integers(2**63, dtype=np.uint64) | np.uint64(1)
            off = (-1) ** attempt * share * (4 * (_hashed(wide, salt) if keeps_ties else _random(wide, rng)) - 2)
            return library(wide).where(wide == 0, typical.get(key, 0) * off, wide) if of_zeros else wide * (1 + off)

        floats = {key: on_host(x) if keeps_ties else x for key, x in self._floats.items()}
        return self._answer_to(floats, put_off) if typical or not of_zeros else None

    def _in_place_of_zeros(self) -> dict[str, float]:
        """For the inputs that have any. Beyond 1, their other values may be a mask."""
        scales = {key: scale_of(x.reshape(-1)) for key, x in self._floats.items()}
        return {key: min(scale.rms, 1) for key, scale in scales.items() if scale.zeros}

    def _ever_more(self, label: Hashable, tries: int, next_try: _Try) -> Iterator[Held]:
        """It goes on from the tries that earlier points have made."""
        state = self._reference.kept((label, self._name), _Movement)
        if state.most is not None:
            yield state.most
        while state.tries < tries and (most := next_try(state.tries, state.most)) is not None:
            state.most, state.tries = most, state.tries + 1
            yield most

    def _most_moved(self, most: Held | None, moved: Held, share_of_zeros: float = 0) -> Held:
        return computed(self._own, np.float64, partial(_moved_most, most, moved, self._base, share_of_zeros))

    def movements(self, share: float) -> Iterator[Held]:
        """The most that each value has moved, after ever more tries with the float inputs about a `share` off."""

        def next_try(attempt: int, most: Held | None) -> Held | None:
            of_zeros = attempt >= _TRIES_OF_VALUES
            # A zero is near no jump that its opposite would find, so each of those tries is a new one.
            moved = self._perturbed(share, attempt * (1 + of_zeros), of_zeros)
            return None if moved is None else self._most_moved(most, moved, share if of_zeros else 0)

        return self._ever_more(("movement", share), _TRIES_OF_VALUES + _TRIES_OF_ZEROS, next_try)

    def roundings(self) -> Iterator[Held]:
        """The most that the reference has lost of each value in a kernel's arithmetic, after ever more tries.

        No change of the inputs shows terms that always cancel, as in x / |x| - 1. Their rounding does.
        """
        widens = {key: self._widens and dtype_of(x).real.itemsize < 4 for key, x in self._floats.items()}
        share = _FEW_ROUNDINGS * min(float(dtype.floats.eps) for dtype in [DType.FLOAT32, *self.input_dtypes])

        def put_off(attempt: int, key: str, values: Values, chunk: Chunk) -> Values:
            rng = random_stream(chunk.where.start, f"last bits of {key}", attempt)
            return (wide := widened(values)) * (1 + share * _random(wide, rng))

        def next_try(attempt: int, most: Held | None) -> Held | None:
            inputs = {key: _changed(x, widens[key], partial(put_off, attempt, key)) for key, x in self._floats.items()}
            moved = self._reference.answer_to(self._name, inputs, promotes=any(widens.values())) if inputs else None
            return None if moved is None else _shared_where_drowned(self._most_moved(most, moved), self._base)

        return self._ever_more("roundings", _TRIES_OF_VALUES, next_try)

    def uncancelled(self) -> Held:
        """The size of each value on the inputs' magnitudes: what its terms would add up to, were none to cancel."""

        def run() -> Held:
            answer = self._answer_to(self._floats, lambda _key, values, _chunk: abs(values))
            terms = self._own if answer is None else answer
            return computed(self._own, np.float64, lambda chunk: finite_sizes(chunk.of(terms)))

        return self._reference.kept(("uncancelled", self._name), run)

    def answers_near(self, share: float, dtype: DType, places: Array) -> Iterator[Array]:
        """For an output that is rounded to `dtype`: its values at these places, in one try after another."""
        state, base = self._reference.kept(("changes", self._name, share, dtype), _Changes), self._rounded(dtype)
        for attempt in range(_TRIES_AT_TIES):
            if attempt == len(state.tries):
                if (moved := self._perturbed(share, attempt, keeps_ties=True)) is None:
                    return
                changed = np.flatnonzero((rounded := on_host(comparable(moved, dtype, exact=True))) != base)
                state.tries.append((changed, rounded[changed]))
            changed, values = state.tries[attempt]
            answer = base[places].astype(np.result_type(base, values))
            _, wanted, found = np.intersect1d(places, changed, assume_unique=True, return_indices=True)
            answer[wanted] = values[found]
            yield answer

    def _rounded(self, dtype: DType) -> Array:
        return on_host(comparable(self._base, dtype, exact=True))

    def repeated(self) -> Held | None:
        """The answer of a second run on the same inputs."""
        return self._reference.kept(("repeated", self._name), lambda: self._reference.answer_to(self._name, {}))

    def noise(self) -> float | None:
        """The size of the answer, if it is all rounding noise: the last bits of the inputs then change all of it."""

        def run() -> float | None:
            dtypes = (_wider(x) if self._widens else x.dtype for x in self._floats.values())
            narrowest = max((float(dtype_of(np.empty(0, dtype)).floats.eps) for dtype in dtypes), default=0)
            if (moved := self._perturbed(_FEW_ROUNDINGS * narrowest, 0)) is None:
                return None
            movement = computed(self._base, np.float64, partial(_moved_most, None, moved, self._base, 0))
            change, size = scale_of(movement).rms, scale_of(self._base).rms
            return max(size, change) if change and 2 * change >= size else None

        return self._reference.kept(("noise", self._name), run)


def _moved_most(most: Held | None, moved: Held, base: Held, share_of_zeros: float, chunk: Chunk) -> Values:
    movement = finite_sizes(widened(chunk.of(moved)) - widened(chunk.of(base)))
    if share_of_zeros:
        # They may excuse only other zeros: those of a mask are added to small values.
        movement[finite_sizes(chunk.of(base)) * share_of_zeros > REFERENCES_ROUNDING * movement] = 0
    return movement if most is None else library(movement).maximum(chunk.of(most), movement)


def _shared_where_drowned(lost: Held, base: Held) -> Held:
    """If many values lose more than their size, all as small count as losing as much: some are exact by luck.

    A few such values have only crossed a jump.
    """

    def of_drowned(chunk: Chunk) -> Values:
        return (own := chunk.of(lost)) * (own > finite_sizes(chunk.of(base)))

    def shared(chunk: Chunk) -> Values:
        own, is_as_small = chunk.of(lost), finite_sizes(chunk.of(base)) < drowned.peak
        return library(own).where(is_as_small, own.clip(min=drowned.peak), own)

    drowned = scale_of(computed(lost, np.float64, of_drowned))
    return computed(lost, np.float64, shared) if drowned.zeros <= (1 - _MANY) * drowned.count else lost


def _random(values: Values, rng: np.random.Generator) -> Values:
    """A number in [0, 1) for each value."""
    if (xp := library(values)) is np:
        return rng.random(len(values))
    generator = xp.Generator(values.device).manual_seed(int(rng.integers(2**63)))
    return xp.rand(len(values), dtype=values.dtype, device=values.device, generator=generator)


def _hashed(values: Array, salt: np.uint64) -> Array:
    """A number in [0, 1) for each value, the same for equal ones."""
    bits = np.abs(values).view(np.uint64)
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(32)) * salt
    units: Array = (bits >> np.uint64(11)) / 2.0**53
    return units
