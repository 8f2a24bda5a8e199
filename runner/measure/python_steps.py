"""Python steps: their code as one load has it, and the taking of what they return into the buffers."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from runner.backends.protocol import Backend, Program, Thoroughness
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
from runner.spec.plan import Function, InputShapes, Outline, Plan, Pointer, ShapeQuery
from runner.spec.settings import Settings
from runner.spec.steps import Python, TensorCall
from runner.toolchain.binary import Binary
from runner.usercode.argument_trees import ArgumentTree
from runner.usercode.arrays import dtype_name, library_of, start_of
from runner.usercode.autotuning import Tuning, in_words
from runner.usercode.calls import UserCode, blamed_on
from runner.usercode.device_arrays import DeviceArray
from runner.usercode.extensions import tensor_function
from runner.usercode.function_calls import GRADIENT, FunctionCall, has_a_gradient
from runner.usercode.libraries import open_arrays, release_libraries
from runner.usercode.reads import Reads

_CHANGED = ("inout", "scratch")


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
        # Of the call that has shown its outputs.
        self.compile_s = 0.0
        self._awaits_backward: FunctionCall | None = None
        self._before_pass: Callable[[], None] | None = None
        self._last_pass: object = None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Steps run only within this, which is too slow to enter in a timed span."""
        with self.code.active(), self.tuning.following(), self.on_stream():
            yield

    @contextmanager
    def forcing(self, configs: Mapping[str, str]) -> Iterator[None]:
        """Passes within this take those configs, and so may compile."""
        usual = self.tuning.forced, dict(self.tuning.taken), self.is_warm
        self.tuning.forced, self.is_warm = configs, False
        yield
        self.tuning.forced, self.tuning.taken, self.is_warm = usual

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
        if self._before_pass and self.is_warm:
            with self.on_stream():
                self._before_pass()

    def preparer(self, step: Python, plan: Plan, views: Mapping[str, Any]) -> Callable[[], Callable[[], Any]]:
        """What it returns gives the step's function its arguments, afresh for each call."""
        arrays, function, settings = self.arrays, step.function, plan.settings
        if isinstance(step, TensorCall):
            return self._tensor_call_preparer(step, plan, {home: views[name] for name, home in step.memory_of.items()})
        if self._tree and (shapes := plan.input_shapes):
            self._before_pass = getattr(self._target(settings), "before_pass", None)
            if step is not plan.steps[0]:
                return lambda: partial(self._backward, {name: arrays.alias(views[name]) for name in shapes.gradients})
            return lambda: partial(self._forward, self._call(views, settings, shapes.mutated, bool(shapes.gradients)))
        target, names = self.code.loaded(function, arrays.device), {**plan.names, **step.own_names}
        asked = self.code.asked_for(function, [*names, *views], arrays.device)
        values = {name: names[name] for name in asked if name not in views}
        given = {name: arrays.dtype(value) if isinstance(value, DType) else value for name, value in values.items()}
        return lambda: partial(target, **given, **{name: arrays.alias(views[name]) for name in asked if name in views})

    def _target(self, settings: Settings) -> Any:
        """The function of `runner.bench`."""
        assert self._tree
        return self.code.loaded(self.functions[0], self.arrays.device, self._tree.cast, settings)

    def _call(
        self, views: Mapping[str, Any], settings: Settings, mutated: Sequence[str], backward: bool
    ) -> FunctionCall:
        tree, target = self._tree, self._target(settings)
        assert tree
        buffers = {array.view.buffer: self.arrays.alias(views[array.view.buffer]) for array in tree.arrays}
        params = tree.params_for(target, settings) if settings.params else {}
        return FunctionCall(target, tree, buffers, params, mutated, backward)

    def _forward(self, call: FunctionCall) -> dict[str, Any]:
        """A backward pass may need the results, so it is the one to hand them over."""
        results, self._awaits_backward = call.forward(), call if call.goes_backward else None
        return {} if call.goes_backward else results

    def _backward(self, gradients: Mapping[str, Any]) -> dict[str, Any]:
        call, self._awaits_backward = self._awaits_backward, None
        assert call
        return call.backward(gradients)

    def _tensor_call_preparer(
        self, step: TensorCall, plan: Plan, views: Mapping[str, Any]
    ) -> Callable[[], Callable[[], Any]]:
        device = self._backend.device.standing_for(plan.settings.arch)
        with self.code.active(), blamed_on(step.function):
            target = tensor_function(plan.build, step.function.name, device)
        return lambda: partial(
            target, *(self.arrays.alias(views[arg.buffer]) if isinstance(arg, Pointer) else arg for arg in step.args)
        )

    def learn_outputs(self, dataset: Dataset, query: ShapeQuery) -> InputShapes:
        """Calls the function of `runner.bench` once, on the dataset, to see what it returns."""
        backend, [function], settings, started = self._backend, self.functions, query.settings, time.perf_counter()
        assert self._tree
        binary = Binary.empty(backend.device.standing_for(settings.arch).cc)
        with backend.load(binary, (), settings.stream, runs_python=True) as program:
            mutated = self._tree.buffers_of(query.mutates, self._target(settings))
            uploading = time.perf_counter()
            views = self._uploaded(dataset, settings.seed, program)
            started += time.perf_counter() - uploading
            with self.explaining(), self.active(), blamed_on(function):
                results = (call := self._call(views, settings, mutated, query.backward)).forward()
                if not (results or mutated):
                    raise Invalid(f"{function} returned nothing; if it works in place, name that input in mutates=")
                floats = {name: value for name, value in results.items() if query.backward and has_a_gradient(value)}
                incoming = {GRADIENT + name: value.detach().clone() for name, value in floats.items()}
                results = call.backward(incoming) if query.backward else results
                shapes = replace(dataset.shapes, outputs=self._outline(results), gradients=self._outline(incoming))
                shapes = replace(shapes, mutated=mutated, become_gradients=call.became_gradients(results))
        self.compile_s = time.perf_counter() - started
        return shapes

    def _uploaded(self, dataset: Dataset, seed: int, program: Program) -> dict[str, Any]:
        memory, regions, views = self._backend.memory, {}, {}
        for name, (dtype, shape) in dataset.shapes.arrays.items():
            array, nbytes = dataset.array(name, seed), math.prod(shape) * dtype.itemsize
            # With room for a stray write, which a later pass will report.
            regions[name] = memory.allocate(nbytes + 2 * GUARD_BYTES).part(GUARD_BYTES, nbytes)
            if isinstance(array, DeviceArray):
                memory.copy(regions[name], array.region)
            else:
                memory.upload(regions[name], np.ascontiguousarray(array))
            self._backend.wait()
            views[name] = self.arrays.view(memory.lend(regions[name]), dtype, shape)
        if program.watcher:
            program.watcher.watch(regions, (), Thoroughness.BOUNDS_ONLY, allows_races=True)
        return views

    def _outline(self, results: Mapping[str, Any]) -> Outline:
        [function] = self.functions
        arrays = {name: self.adopted(function, name, value) for name, value in results.items()}
        for name, array in arrays.items():
            if dtype_name(array) not in DTYPE_NAMES:
                raise Invalid(f"{function} returned {array.dtype} for {name}, which no buffer can hold")
        return {name: (DTYPE_NAMES[dtype_name(array)], tuple(array.shape) or (1,)) for name, array in arrays.items()}

    def adopted(self, function: Function, name: str, value: Any) -> Any:
        if (array := self.arrays.adopted(value)) is None:
            place = f" on {value.device}" if library_of(value) else ""
            raise Wrong(NoPlainArray(str(function), name, f"a {type(value).__name__}{place}"))
        return array

    def close(self) -> None:
        self.code.forget()
        self._awaits_backward = self._before_pass = None
        # After a fault, every call to the device fails.
        with suppress(RuntimeError):
            release_libraries()


class Results:
    """Takes what a step returns into the buffers. That copy is not timed, so it must be no more than a copy.

    `views` are by the names that the step knows.
    """

    def __init__(self, step: Python, plan: Plan, python: PythonSteps, views: Mapping[str, Any]) -> None:
        self._step, self._plan, self._python, self._arrays = step, plan, python, python.arrays
        self._views = views
        spans = {
            name: range(start := self._arrays.address(view) or 0, start + view.nbytes) for name, view in views.items()
        }
        # A function that works in place returns that memory, and has done its work there.
        self._worked_in = [spans.pop(name) for name in views if plan.is_bench and plan.buffers[name].role in _CHANGED]
        self._own_memory = list(spans.values())
        self._taken: dict[str, Any] = {}

    def take(self, returned: object) -> None:
        """Within the timed span."""
        self._taken, arrays = {}, self._arrays
        for name, value in self._by_buffer(returned).items():
            array = self._python.adopted(self._step.function, name, value)
            self._check_fits(name, array)
            if (address := arrays.address(array)) == arrays.address(self._views[name]) and arrays.is_row_major(array):
                continue
            is_lazy = address is None or any(address in span for span in self._own_memory)
            if is_lazy and not self._is_worked_in(array):
                array = arrays.dense_copy(array)
                detail = (
                    f"{self._step.function} returns a view for {name}, and the copy that fills it in is in the time"
                )
                self._python.warnings.add(RowWarning(WarningKind.RETURNS_A_VIEW, f"{detail}; write it out in full"))
            self._taken[name] = array
            self._python.returning.add(self._step.name)

    def _is_worked_in(self, array: Any) -> bool:
        return any(start_of(array) in span for span in self._worked_in)

    def collect(self) -> None:
        """What was returned is then poisoned: a later pass may be handed that memory, or return it again."""
        taken, self._taken = self._taken, {}
        with self._python.on_stream():
            for name, array in taken.items():
                self._arrays.copy_into(self._views[name], array)
            for array in taken.values():
                if not self._is_worked_in(array):
                    self._arrays.fill(array, self._python.filler)

    def _by_buffer(self, returned: object) -> dict[str, Any]:
        function = self._step.function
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
