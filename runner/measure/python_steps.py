"""Python steps: their code as one load has it, and the taking of what they return into the buffers."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from runner.backends.protocol import Backend, Thoroughness
from runner.measure.buffers import GUARD_BYTES
from runner.measure.datasets import Dataset
from runner.measure.verify.findings import (
    Differs,
    NoPlainArray,
    RoundsToTf32,
    SmallValuesDiffer,
    WithConfigs,
    WrongTypeOrShape,
    array_in_words,
)
from runner.results.warnings import RowWarning, WarningKind
from runner.spec.dtypes import DTYPE_NAMES, DType
from runner.spec.errors import Crashed, Invalid, Wrong, suggestion
from runner.spec.plan import Build, Function, InputShapes, Names, Outline, Plan, Pointer
from runner.spec.settings import Settings
from runner.spec.steps import Python, TensorCall
from runner.toolchain.binary import Binary
from runner.usercode.argument_trees import ArgumentTree, named_results
from runner.usercode.arrays import dtype_name, library_of
from runner.usercode.autotuning import Tuning, in_words
from runner.usercode.calls import UserCode, blamed_on
from runner.usercode.extensions import tensor_function
from runner.usercode.libraries import open_arrays, release_libraries
from runner.usercode.reads import Reads


class PythonSteps:
    """It `is_warm` once it has compiled. `filler` is the poison for what it returns, and what it leaves unwritten."""

    def __init__(
        self, functions: Sequence[Function], shapes: InputShapes | None, library: str, backend: Backend, reads: Reads
    ) -> None:
        self.functions, self._backend, self._tree = functions, backend, ArgumentTree.of(shapes)
        self.arrays = open_arrays(self._tree.library(library) if self._tree else library, backend.device.is_gpu)
        self.code = UserCode(functions, reads)
        self.is_warm, self.filler = False, 0xFF
        # The names of the steps that have returned something to copy.
        self.returning: set[str] = set()
        self.warnings: set[RowWarning] = set()
        self.tuning = Tuning()
        self._last_pass: object = None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Steps run only within this, which is too slow to enter in a timed span."""
        with self.code.active(), self.tuning.following(), self.on_stream():
            yield

    @contextmanager
    def forcing(self, configs: Mapping[str, str]) -> Iterator[None]:
        """Passes within this take those configs, and so may compile."""
        usual, taken = self.tuning.forced, dict(self.tuning.taken)
        self.tuning.forced, self.is_warm = configs, False
        yield
        self.tuning.forced, self.tuning.taken, self.is_warm = usual, taken, True

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Adds to a failure what Triton's part in it may be."""
        try:
            yield
        except (Wrong, Crashed, Invalid) as failure:
            configs = [WithConfigs(in_words(self.tuning.taken))] if self.tuning.taken else []
            rounds = isinstance(failure.findings[0], Differs | SmallValuesDiffer) and any(self.tuning.kernels.values())
            raise type(failure)(*failure.findings, *configs, *[RoundsToTf32()] * rounds) from None

    def on_stream(self) -> AbstractContextManager[object]:
        return self.arrays.on_stream(self._backend.stream_handle)

    def begin_pass(self, filler: int, case: object) -> None:
        """Between samples, poisoning what a step returned must do: the rest would take longer than many a sample."""
        if (this_pass := (filler, case, self.is_warm, self.tuning.forced)) != self._last_pass:
            self._last_pass, self.filler = this_pass, filler
            with self.on_stream():
                self.arrays.poison_unallocated(filler)

    def preparer(
        self, function: Function, views: Mapping[str, Any], names: Names, settings: Settings
    ) -> Callable[[], Callable[[], Any]]:
        """What it returns gives the function its arguments, afresh for each call."""
        arrays, target = self.arrays, self.code.loaded(function, self.arrays.device)
        if tree := self._tree:
            params = tree.params_for(target, settings)
            return partial(
                tree.call, tree.adapted(target), lambda argument: arrays.alias(views[argument.buffer]), params
            )
        asked = self.code.asked_for(function, [*names, *views], arrays.device)
        values = {name: names[name] for name in asked if name not in views}
        given = {name: arrays.dtype(value) if isinstance(value, DType) else value for name, value in values.items()}
        return lambda: partial(target, **given, **{name: arrays.alias(views[name]) for name in asked if name in views})

    def tensor_call_preparer(
        self, step: TensorCall, build: Build, views: Mapping[str, Any], settings: Settings
    ) -> Callable[[], Callable[[], Any]]:
        with self.code.active(), blamed_on(step.function):
            target = tensor_function(build, step.function.name, self._backend.device.standing_for(settings.arch))
        return lambda: partial(
            target, *(self.arrays.alias(views[arg.buffer]) if isinstance(arg, Pointer) else arg for arg in step.args)
        )

    def learn_outputs(self, dataset: Dataset, settings: Settings) -> Outline:
        """Calls the function of `runner.bench` once, on the dataset, to see what it returns."""
        backend, memory, [function] = self._backend, self._backend.memory, self.functions
        binary = Binary.empty(backend.device.standing_for(settings.arch).cc)
        with backend.load(binary, (), settings.stream, runs_python=True) as program:
            views, regions = {}, {}
            for name, (dtype, shape) in dataset.shapes.arrays.items():
                array = np.ascontiguousarray(dataset.array(name, settings.seed))
                # With room for a stray write, which a later pass will report.
                region = memory.allocate(array.nbytes + 2 * GUARD_BYTES).part(GUARD_BYTES, array.nbytes)
                memory.upload(region, array)
                backend.wait()
                regions[name], views[name] = region, self.arrays.view(memory.lend(region), dtype, shape)
            if program.watcher:
                program.watcher.watch(regions, (), Thoroughness.BOUNDS_ONLY, allows_races=True)
            call = self.preparer(function, views, {}, settings)()
            with self.explaining(), self.active(), blamed_on(function):
                results = {
                    name: self.adopted(function, name, value) for name, value in _named(function, call()).items()
                }
        for name, array in results.items():
            if dtype_name(array) not in DTYPE_NAMES:
                raise Invalid(f"{function} returned {array.dtype} for {name}, which no buffer can hold")
        return {name: (DTYPE_NAMES[dtype_name(array)], tuple(array.shape) or (1,)) for name, array in results.items()}

    def adopted(self, function: Function, name: str, value: Any) -> Any:
        if (array := self.arrays.adopted(value)) is None:
            place = f" on {value.device}" if library_of(value) else ""
            raise Wrong(NoPlainArray(str(function), name, f"a {type(value).__name__}{place}"))
        return array

    def close(self) -> None:
        self.code.forget()
        # After a fault, every call to the device fails.
        with suppress(RuntimeError):
            release_libraries()


def _named(function: Function, returned: object) -> dict[str, Any]:
    if not (named := named_results(returned)):
        raise Invalid(f"{function} returned nothing: bench checks what a function returns")
    return named


class Results:
    """Takes what a step returns into the buffers. That copy is not timed, so it must be no more than a copy.

    `views` are by the names that the step knows.
    """

    def __init__(self, step: Python, plan: Plan, python: PythonSteps, views: Mapping[str, Any]) -> None:
        self._step, self._plan, self._python, self._arrays = step, plan, python, python.arrays
        self._views = views
        self._own_memory = [
            range(start := self._arrays.address(view) or 0, start + view.nbytes) for view in views.values()
        ]
        self._taken: dict[str, Any] = {}

    def take(self, returned: object) -> None:
        """Within the timed span."""
        self._taken = {}
        for name, value in self._by_buffer(returned).items():
            array = self._python.adopted(self._step.function, name, value)
            self._check_fits(name, array)
            if (address := self._arrays.address(array)) == self._arrays.address(self._views[name]):
                continue
            if address is None or any(address in span for span in self._own_memory):
                array = self._arrays.dense_copy(array)
                detail = (
                    f"{self._step.function} returns a view for {name}, and the copy that fills it in is in the time"
                )
                self._python.warnings.add(
                    RowWarning(WarningKind.RETURNS_A_VIEW, f"{detail}; write it in its final layout")
                )
            self._taken[name] = array
            self._python.returning.add(self._step.name)

    def collect(self) -> None:
        """What was returned is then poisoned: a later pass may be handed that memory, or return it again."""
        taken, self._taken = self._taken, {}
        with self._python.on_stream():
            for name, array in taken.items():
                self._arrays.copy_into(self._views[name], array)
            for array in taken.values():
                self._arrays.fill(array, self._python.filler)

    def _by_buffer(self, returned: object) -> dict[str, Any]:
        function = self._step.function
        if self._plan.is_bench:
            return _named(function, returned)
        # A lambda that launches a Triton kernel returns its handle.
        if returned is None or type(returned).__module__.startswith("triton."):
            return {}
        if isinstance(returned, Mapping):
            return dict(returned)
        outputs = [buffer.name for buffer in self._plan.outputs]
        listed = returned if isinstance(returned, tuple | list) else [returned]
        if len(listed) != len(outputs):
            raise Invalid(f"{function} must return nothing, a dict by buffer, or each of {', '.join(outputs)} in turn")
        return dict(zip(outputs, listed, strict=True))

    def _check_fits(self, name: str, array: Any) -> None:
        function, buffers = self._step.function, self._plan.buffers
        if name not in buffers or buffers[name].role == "in":
            hint = suggestion(str(name), (buffer.name for buffer in buffers.values() if buffer.role != "in"))
            raise Invalid(f"{function} returned '{name}', which is no buffer that it may write; {hint}")
        view = self._views[name]
        got, wanted = ([extent for extent in side.shape if extent != 1] for side in (array, view))
        same_shape = got == wanted or (min(len(got), len(wanted)) == 1 and math.prod(got) == math.prod(wanted))
        if array.dtype != view.dtype or not same_shape:
            both = (array_in_words(name, dtype_name(side), tuple(side.shape)) for side in (array, view))
            raise Wrong(WrongTypeOrShape(str(function), *both))
