"""Runs a reference on other inputs, to learn how much of its answer rounding alone could change.

A kernel that rounds as it goes computes the exact answer to inputs that are slightly off. So the reference is run on
inputs that are each off by a small random share, and a value may be wrong by about as much as it then moves. A sum
whose terms cancel moves by far more than that share of itself, and a value beside a mask does not move with the mask.

Each perturbation is followed by its opposite, so that a value near a jump or a tie crosses it in one of the two. The
inputs are first widened by one type, which can hold so small a change, and in which the reference rounds less itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from runner.backends.protocol import Array
from runner.measure.generators import random_stream
from runner.measure.verify.compare import chunks, finite_sizes, widened
from runner.measure.verify.reference import Reference
from runner.measure.verify.tolerance import comparable, dtype_of, scale_of
from runner.spec.dtypes import DType

# The first tries put each value off by a share of itself. That leaves zeros where they are, so the rest move those.
_TRIES_OF_VALUES, _TRIES_OF_ZEROS = 8, 4
_TRIES_AT_TIES = 16
_FEW_ROUNDINGS = 16
REFERENCES_ROUNDING = _FEW_ROUNDINGS * float(np.finfo(np.float64).eps)


@dataclass
class _Movement:
    most: Array
    tries: int = 0


@dataclass
class _Changes:
    """For each try, the places at which the answer changed, and what it became."""

    tries: list[tuple[Array, Array]] = field(default_factory=list)


def _wider(array: Array) -> Array:
    return array.astype(np.float32) if dtype_of(array).real.itemsize < 4 else widened(array)


class Sensitivity:
    """Of one output. What it learns is kept for the points that share the reference."""

    def __init__(self, reference: Reference, name: str) -> None:
        self._reference, self._name, self._floats = reference, name, reference.float_inputs
        self._own = reference.arrays[name].reshape(-1)

    @property
    def has_float_inputs(self) -> bool:
        return bool(self._floats)

    @property
    def input_dtypes(self) -> list[DType]:
        return list(map(dtype_of, self._floats.values()))

    @property
    def wider_answer(self) -> Array | None:
        """On inputs of a wider type. None if there is none, or if the reference refuses them."""

        def run() -> Array | None:
            if all(dtype.real is DType.FLOAT64 for dtype in self.input_dtypes):
                return None
            return self._reference.answer_to(self._name, {key: _wider(x) for key, x in self._floats.items()}, True)

        return self._reference.kept(("wider", self._name), run)

    @property
    def _base(self) -> Array:
        return self._own if self.wider_answer is None else self.wider_answer

    def _inputs(self) -> dict[str, Array]:
        """Copies of those that give `_base`."""
        return {key: x.copy() if self.wider_answer is None else _wider(x) for key, x in self._floats.items()}

    def _answer_to(self, inputs: dict[str, Array]) -> Array | None:
        return self._reference.answer_to(self._name, inputs, promotes=self.wider_answer is not None)

    def _perturbed(self, share: float, attempt: int, of_zeros: bool = False, keeps_ties: bool = False) -> Array | None:
        """With `keeps_ties`, equal inputs stay equal. None if there is nothing to perturb."""
        inputs = self._inputs()
        moved = {key: x.reshape(-1) for key, x in inputs.items() if not (of_zeros and x.all())}
        for key, values in moved.items():
            rng = random_stream(0, f"perturbed {key}", attempt // 2)
            # Beyond 1, the other values may be a mask.
            typical = min(scale_of(values).rms, 1) if of_zeros else 0
            salt = rng.integers(2**63, dtype=np.uint64) | np.uint64(1)
            for chunk in chunks(len(values)):
                wide = widened(values[chunk])
                units = _hashed(wide, salt) if keeps_ties else rng.random(len(wide))
                off = (-1) ** attempt * share * (4 * units - 2)
                with np.errstate(all="ignore"):
                    values[chunk] = np.where(wide == 0, typical * off, wide) if of_zeros else wide * (1 + off)
        return self._answer_to(inputs) if moved else None

    def movements(self, share: float) -> Iterator[Array]:
        """The most that each value has moved, after ever more tries with the float inputs about a `share` off."""
        state = self._reference.kept(("movement", self._name, share), lambda: _Movement(np.zeros(len(self._own))))
        if state.tries:
            yield state.most
        while state.tries < _TRIES_OF_VALUES + _TRIES_OF_ZEROS:
            of_zeros = state.tries >= _TRIES_OF_VALUES
            # A zero is near no jump that its opposite would find, so each of those tries is a new one.
            if (moved := self._perturbed(share, state.tries * (1 + of_zeros), of_zeros)) is None:
                return
            with np.errstate(all="ignore"):
                movement = finite_sizes(widened(moved) - widened(self._base))
            if of_zeros:
                # They may excuse only other zeros: those of a mask are added to small values.
                movement[finite_sizes(self._base) * share > REFERENCES_ROUNDING * movement] = 0
            np.maximum(state.most, movement, out=state.most)
            state.tries += 1
            yield state.most

    def uncancelled(self) -> Array:
        """The size of each value on the inputs' magnitudes: what its terms would add up to, were none to cancel."""

        def run() -> Array:
            inputs = {key: np.abs(x).astype(x.dtype) for key, x in self._inputs().items()}
            answer = self._answer_to(inputs) if inputs else None
            return finite_sizes(self._own if answer is None else answer)

        return self._reference.kept(("uncancelled", self._name), run)

    def answers_near(self, share: float, dtype: DType, places: Array) -> Iterator[Array]:
        """For an output that is rounded to `dtype`: its values at these places, in one try after another."""
        state, base = self._reference.kept(("changes", self._name, share, dtype), _Changes), self._rounded(dtype)
        for attempt in range(_TRIES_AT_TIES):
            if attempt == len(state.tries):
                if (moved := self._perturbed(share, attempt, keeps_ties=True)) is None:
                    return
                changed = np.flatnonzero((moved := comparable(moved, dtype, exact=True)) != base)
                state.tries.append((changed, moved[changed]))
            changed, values = state.tries[attempt]
            answer = base[places].astype(np.result_type(base, values))
            _, wanted, found = np.intersect1d(places, changed, assume_unique=True, return_indices=True)
            answer[wanted] = values[found]
            yield answer

    def _rounded(self, dtype: DType) -> Array:
        return comparable(self._base, dtype, exact=True)

    def repeated(self) -> Array | None:
        """The answer of a second run on the same inputs."""
        return self._reference.kept(("repeated", self._name), lambda: self._reference.answer_to(self._name, {}))

    def noise(self) -> float | None:
        """The size of the answer, if it is all rounding noise: the last bits of the inputs then change all of it."""

        def run() -> float | None:
            narrowest = max((float(dtype_of(x).floats.eps) for x in self._inputs().values()), default=0)
            if (moved := self._perturbed(_FEW_ROUNDINGS * narrowest, 0)) is None:
                return None
            with np.errstate(all="ignore"):
                change, size = scale_of(widened(moved) - widened(self._base)).rms, scale_of(self._base).rms
            return max(size, change) if change and 2 * change >= size else None

        return self._reference.kept(("noise", self._name), run)


def _hashed(values: Array, salt: np.uint64) -> Array:
    """A number in [0, 1) for each value, the same for equal ones."""
    bits = np.abs(values).view(np.uint64)
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(32)) * salt
    units: Array = (bits >> np.uint64(11)) / 2.0**53
    return units
