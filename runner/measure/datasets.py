"""Runs a kernel's `inputs`, and keeps its last answer for the points that follow."""

import gc
import pickle
import random
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from runner.backends.host import CHUNK
from runner.backends.protocol import Backend
from runner.measure.generators import random_stream, second_seed, seed_global_generators
from runner.results.warnings import RowWarning, WarningKind
from runner.spec.dtypes import DTYPE_NAMES, DType
from runner.spec.errors import Invalid
from runner.spec.language.values import PathText
from runner.spec.plan import InputsCall, InputShapes, Plan
from runner.spec.units import Shape
from runner.usercode.argument_trees import ArgumentTree, taken_apart
from runner.usercode.arrays import copy_of, host_array
from runner.usercode.calls import UserCode, blamed_on, mentions_torch, numeric_array
from runner.usercode.device_arrays import DeviceArray, Held, head_of, kept_or_downloaded, on_host
from runner.usercode.tasks.task import TaskInputs

# What runs within it is under the timeout.
Timed = Callable[[], AbstractContextManager[None]]
_RANDOMNESS = ("seed", "rng")
# An input stays on the GPU if it leaves room for the other draws, the buffers and a reference's temporaries.
_ROOM = 7


class Dataset:
    """Each has its own copy of the user's code, so its `reads` are those of this answer alone."""

    def __init__(self, inputs_call: InputsCall, timed: Timed, backend: Backend) -> None:
        self.inputs_call, self.function = inputs_call, inputs_call.function
        on_a_gpu = partial(kept_or_downloaded, memory=backend.memory, room=_ROOM)
        self._keep = on_a_gpu if backend.device.is_gpu else host_array
        self.code = UserCode([self.function])
        self.reads = self.code.reads
        self._shrunk: dict[str, int] = {}
        with timed():
            of_a_task = self._prepare_task()
            self._asked = self.code.asked_for(self.function, self._offered(inputs_call.seed))
            self._first, tree, is_random = self._answer(inputs_call.seed)
        self._changed: dict[str, Held] = {}
        if is_random and inputs_call.redraws:
            # The function may serve only the seeds that it has files for.
            with timed(), suppress(Invalid):
                second, second_tree, _ = self._answer(second_seed(inputs_call.seed))
                self._changed = _changes(self._first, second) if second_tree == tree else {}
        depends_on = (*self._asked, *["dtype"] * inputs_call.gives_arguments)
        self.shapes = InputShapes(*_outline(self._first), depends_on, bool(self._changed), tree, **of_a_task)
        if arguments := ArgumentTree.of(self.shapes):
            buffer, shape = arguments.largest
            self.shapes = replace(
                self.shapes, array_count=len(arguments.arrays), largest=(self.shapes.arrays[buffer][0], shape)
            )

    def _prepare_task(self) -> dict[str, Any]:
        """The fields of the shapes that only a task has."""
        if not isinstance(inputs := self.code.loaded(self.function), TaskInputs):
            return {}
        task, held = inputs.task, self.inputs_call.held
        params: dict[str, Any] = {name: self.inputs_call.names[name] for name in task.params}
        with self.code.active(), blamed_on(task.path.name):
            # It imports PyTorch.
            from runner.usercode.tasks.shrinking import shrunk

            self._shrunk = {} if held is None else shrunk(task, params, held)
            return {"shrunk": self._shrunk, "sizes": tuple(task.sizes(params)), "tolerance": task.tolerance(params)}

    @property
    def warnings(self) -> tuple[RowWarning, ...]:
        changes = (f"{name} from {self.inputs_call.names[name]} to {size}" for name, size in self._shrunk.items())
        detail = f"{', '.join(changes)}, so that the emulator is quick; a size that you give as a param holds"
        return (RowWarning(WarningKind.SHRUNK, detail),) if self._shrunk else ()

    @property
    def is_on_the_gpu(self) -> bool:
        return any(isinstance(array, DeviceArray) for array in self._first.values())

    def array(self, name: str, seed: int) -> Held:
        return self._first[name] if seed == self.inputs_call.seed else self._changed.get(name, self._first[name])

    def _offered(self, seed: int) -> dict[str, object]:
        offered: dict[str, object] = {
            **self.inputs_call.names,
            **self._shrunk,
            "seed": seed,
            "rng": random_stream(seed, "inputs"),
        }
        if self.inputs_call.gives_arguments:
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

    def _answer(self, seed: int) -> tuple[dict[str, Held], bytes, bool]:
        """The arrays, their tree, and whether they may depend on the seed."""
        (returned, is_random), tree = self._call(seed), b""
        if self.inputs_call.gives_arguments:
            cast, layout = self.inputs_call.names.get("dtype"), self.inputs_call.layout
            cast = cast if isinstance(cast, DType) else None
            returned, tree = taken_apart(returned, cast, layout, self.function, self._keep)
        if not isinstance(returned, Mapping):
            raise Invalid(f"{self.function} must return a dict of arrays and numbers, not {type(returned).__name__}")
        return {name: self._checked(name, value) for name, value in returned.items()}, tree, is_random

    def _found(self, value: object) -> object:
        if not isinstance(value, PathText):
            return value
        places = Path(value).expanduser(), self.inputs_call.folder / value
        path = next((place for place in places if place.exists()), places[0])
        # A reader that is written in C opens it unseen.
        self.reads.note(path.absolute())
        return str(path)

    def _checked(self, name: object, value: object) -> Held:
        if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
            raise Invalid(f"{self.function} returned the key {name!r}, which is no name")
        if isinstance(value, DeviceArray):
            return value
        array = numeric_array(value, f"what {self.function} returned for {name}")
        if array.dtype.name not in DTYPE_NAMES:
            raise Invalid(f"{self.function} returned {array.dtype} for {name}, which no buffer can hold")
        # The function may fill the same array again.
        return copy_of(array)


def _libraries_with_generators() -> set[str]:
    return {name for name in ("torch", "cupy") if sys.modules.get(name)}


def _state_of_global_generators() -> bytes:
    return pickle.dumps((np.random.get_state(), random.getstate()))


def _outline(answer: Mapping[str, Held]) -> tuple[dict[str, tuple[DType, Shape]], dict[str, bool | int | float]]:
    """A complex number is no value of an expression, so it stays an array."""
    numbers = {name: on_host(own).item() for name, own in answer.items() if not own.ndim and own.dtype.kind != "c"}
    arrays = {
        name: (DTYPE_NAMES[array.dtype.name], array.shape) for name, array in answer.items() if name not in numbers
    }
    return arrays, numbers


def _changes(first: Mapping[str, Held], second: Mapping[str, Held]) -> dict[str, Held]:
    """Empty if the second would need another plan."""
    if _outline(first) != _outline(second):
        return {}
    return {name: array for name, array in second.items() if not _are_equal(array, first[name])}


def _are_equal(one: Held, other: Held) -> bool:
    if not np.array_equal(head_of(one), head_of(other), equal_nan=True):
        return False
    one, other = on_host(one).ravel(), on_host(other).ravel()
    chunks = (slice(start, start + CHUNK) for start in range(0, len(one), CHUNK))
    return all(np.array_equal(one[chunk], other[chunk], equal_nan=True) for chunk in chunks)


_last: list[Dataset] = []


def forget_dataset() -> None:
    for dataset in _last:
        dataset.code.forget()
    held_the_gpu = any(dataset.is_on_the_gpu for dataset in _last)
    _last.clear()
    if held_the_gpu:
        # The last point's objects refer to each other, and to gigabytes.
        gc.collect()


def dataset_for(plan: Plan, timed: Timed, backend: Backend) -> Dataset | None:
    """A worker that is new, or has run other points since, calls `inputs` again."""
    if not plan.inputs_call:
        return None
    dataset = dataset_of(plan.inputs_call, timed, backend)
    if repr(dataset.shapes) != repr(plan.input_shapes):
        raise Invalid(f"{dataset.function} gave other shapes or numbers for the same seed: draw them from rng")
    return dataset


def is_kept(inputs_call: InputsCall) -> bool:
    return any(
        dataset.inputs_call.gives_the_same_as(inputs_call, dataset.shapes.asked) and not dataset.reads.are_stale
        for dataset in _last
    )


def dataset_of(inputs_call: InputsCall, timed: Timed, backend: Backend) -> Dataset:
    if not is_kept(inputs_call):
        forget_dataset()
        _last.append(Dataset(inputs_call, timed, backend))
    return _last[0]
