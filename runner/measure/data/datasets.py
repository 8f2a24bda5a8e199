"""Runs a kernel's `inputs`, and keeps its last answer for the points that follow."""

import pickle
import random
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import numpy as np

from runner.backends.protocol import Array
from runner.measure.data.forms import taken_apart
from runner.measure.data.generators import random_stream, second_seed, seed_global_generators
from runner.measure.data.user_code import UserCode, numeric_array
from runner.measure.libraries.signatures import mentions_torch
from runner.spec.dtypes import DTYPE_NAMES, DType
from runner.spec.errors import Invalid
from runner.spec.language.values import PathText
from runner.spec.plan import Supplier, Supply
from runner.spec.units import Shape

# What runs within it is under the timeout.
Timed = Callable[[], AbstractContextManager[None]]
_RANDOMNESS = ("seed", "rng")


class Dataset:
    """Each has its own copy of the user's code, so its `reads` are those of this answer alone."""

    def __init__(self, supplier: Supplier, timed: Timed) -> None:
        self.supplier, self.function = supplier, supplier.function
        self.code = UserCode([self.function])
        self.reads = self.code.reads
        with timed():
            self._asked = self.code.asked_for(self.function, self._offered(supplier.seed))
            self._first, form, is_random = self._answer(supplier.seed)
        self._changed: dict[str, Array] = {}
        if is_random and supplier.redraws:
            # The function may serve only the seeds that it has files for.
            with timed(), suppress(Invalid):
                second, second_form, _ = self._answer(second_seed(supplier.seed))
                self._changed = _changes(self._first, second) if second_form == form else {}
        depends_on = (*self._asked, *["dtype"] * supplier.gives_arguments)
        self.supply = Supply(*_outline(self._first), depends_on, bool(self._changed), form)

    def array(self, name: str, seed: int) -> Array:
        return self._first[name] if seed == self.supplier.seed else self._changed.get(name, self._first[name])

    def _offered(self, seed: int) -> dict[str, object]:
        offered: dict[str, object] = {**self.supplier.names, "seed": seed, "rng": random_stream(seed, "inputs")}
        if self.supplier.gives_arguments:
            dtype = offered.setdefault("dtype", DType.FLOAT32)
            if sys.modules.get("torch") and mentions_torch(self.code.loaded(self.function)):
                offered["dtype"] = getattr(sys.modules["torch"], str(dtype))
        return offered

    def _call(self, seed: int) -> tuple[object, bool]:
        offered, imported = self._offered(seed), _libraries_with_generators()
        arguments = {name: self._found(offered[name]) for name in self._asked}
        seed_global_generators(seed, "global generators of inputs")
        before = _state_of_global_generators()
        returned = self.code.call(self.function, arguments)
        if imported != _libraries_with_generators():
            # It has imported one itself, too late to be seeded.
            return self._call(seed)
        is_random = before != _state_of_global_generators() or any(name in _RANDOMNESS for name in self._asked)
        # Theirs may be on the GPU, so a second call is what tells.
        return returned, is_random or bool(imported)

    def _answer(self, seed: int) -> tuple[dict[str, Array], bytes, bool]:
        """The arrays, their form, and whether they may depend on the seed."""
        (returned, is_random), form = self._call(seed), b""
        if self.supplier.gives_arguments:
            cast = self.supplier.names.get("dtype")
            returned, form = taken_apart(returned, cast if isinstance(cast, DType) else None, self.function)
        if not isinstance(returned, Mapping):
            raise Invalid(f"{self.function} must return a dict of arrays and numbers, not {type(returned).__name__}")
        return {name: self._checked(name, value) for name, value in returned.items()}, form, is_random

    def _found(self, value: object) -> object:
        if not isinstance(value, PathText):
            return value
        places = Path(value).expanduser(), self.supplier.folder / value
        path = next((place for place in places if place.exists()), places[0])
        # A reader that is written in C opens it unseen.
        self.reads.note(path.absolute())
        return str(path)

    def _checked(self, name: object, value: object) -> Array:
        if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
            raise Invalid(f"{self.function} returned the key {name!r}, which is no name")
        array = numeric_array(value, f"what {self.function} returned for {name}")
        if array.dtype.name not in DTYPE_NAMES:
            raise Invalid(f"{self.function} returned {array.dtype} for {name}, which no buffer can hold")
        # The function may fill the same array again.
        return array.copy()


def _libraries_with_generators() -> set[str]:
    return {name for name in ("torch", "cupy") if sys.modules.get(name)}


def _state_of_global_generators() -> bytes:
    return pickle.dumps((np.random.get_state(), random.getstate()))


def _outline(answer: Mapping[str, Array]) -> tuple[dict[str, tuple[DType, Shape]], dict[str, bool | int | float]]:
    """A complex number is no value of an expression, so it stays an array."""
    numbers = {name: each.item() for name, each in answer.items() if not each.ndim and each.dtype.kind != "c"}
    arrays = {name: (DTYPE_NAMES[each.dtype.name], each.shape) for name, each in answer.items() if name not in numbers}
    return arrays, numbers


def _changes(first: Mapping[str, Array], second: Mapping[str, Array]) -> dict[str, Array]:
    """Empty if the second would need another plan."""
    if _outline(first) != _outline(second):
        return {}
    return {name: each for name, each in second.items() if not np.array_equal(each, first[name], equal_nan=True)}


_last: list[Dataset] = []


def forget_dataset() -> None:
    for dataset in _last:
        dataset.code.forget()
    _last.clear()


def dataset_of(supplier: Supplier, timed: Timed) -> Dataset:
    if not any(
        each.supplier.gives_the_same_as(supplier, each.supply.asked) and not each.reads.are_stale for each in _last
    ):
        forget_dataset()
        _last.append(Dataset(supplier, timed))
    return _last[0]
