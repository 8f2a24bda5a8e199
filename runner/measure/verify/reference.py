"""What the reference says that the outputs should be, and how long it takes to say so."""

import math
import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from runner.backends.host import in_chunks
from runner.backends.protocol import Array, Memory, Region, as_cuda_array
from runner.measure.datasets import Dataset
from runner.measure.inputs import Inputs
from runner.measure.output import quietly
from runner.measure.verify.chunks import widened
from runner.measure.verify.findings import unlike_the_reference
from runner.measure.verify.tolerance import ErrorBound, Rule
from runner.measure.workspace import Workspace
from runner.spec.dtypes import DType
from runner.spec.errors import Finding, Invalid, Skipped, Wrong, suggestion
from runner.spec.plan import Function, Plan, ShapeQuery
from runner.spec.units import format_shape
from runner.usercode.argument_trees import ArgumentTree
from runner.usercode.arrays import copy_of, host_array, tensor_of
from runner.usercode.calls import Refusal, UserCode, is_torch_module, numeric_array
from runner.usercode.device_arrays import ROOM_FOR_EXTRAS, DeviceArray, Held, kept_or_downloaded, on_device, on_host
from runner.usercode.function_calls import FunctionCall
from runner.usercode.libraries import Arrays, open_arrays
from runner.usercode.torch_state import promoting

T = TypeVar("T")

# A function this quick is run again, as its first run mostly measures cold caches.
_REPEAT_WITHIN_S = 0.02
_MOST_RUNS = 5
_QUICK_ELEMENTS = 2**22


class NotWrittenYet(Invalid):
    """The reference returned NotImplemented, as that of a draft does."""


@dataclass(frozen=True)
class _Answer:
    arrays: Mapping[str, Held]
    ms: float


def named_arrays(returned: object, function: Function, plan: Plan) -> dict[str, Any]:
    """A dict of outputs, or one array that stands for the only output."""
    if not isinstance(returned, Mapping):
        names = [buffer.name for buffer in plan.outputs]
        if len(names) != 1 and not plan.finish:
            raise Invalid(f"{function} must return a dict with {', '.join(names)}, as there are several outputs")
        returned = {names[0] if len(names) == 1 else "result": returned}
    if not returned:
        raise Invalid(f"{function} returned an empty dict")
    return {str(name): _dense(value, f"what {function} returned for {name}") for name, value in returned.items()}


def _dense(value: object, origin: str) -> Held:
    """Within the CPU's time: `a.T` is otherwise a transpose that takes no time."""
    return value if isinstance(value, DeviceArray) else np.asarray(numeric_array(value, origin), order="C")


def _materialise(returned: object) -> None:
    """What `cpu` returns is never compared, but a view must cost its copy there too."""
    for value in returned.values() if isinstance(returned, Mapping) else [returned]:
        if isinstance(value, np.ndarray):
            np.ascontiguousarray(value)


def _fits(values: Array, dtype: DType) -> Array:
    if dtype.is_integer:
        low, high = dtype.bounds
        return np.asarray((values.real >= low) & (values.real <= high) if values.dtype.kind != "b" else values | True)
    fits, flat = np.empty(values.size, bool), values.reshape(-1)
    in_chunks(
        len(flat), lambda chunk: np.less_equal(np.abs(widened(flat[chunk])), float(dtype.floats.max), fits[chunk])
    )
    return fits.reshape(values.shape)


def _all_fit(values: Held, dtype: DType) -> bool:
    """As far as the device can tell."""
    if not isinstance(values, DeviceArray) or dtype.is_integer:
        return False
    return all(float(own.abs().max()) <= float(dtype.floats.max) for own in values.chunks())


class Reference:
    def __init__(self, plan: Plan, inputs: Inputs, workspace: Workspace, is_timed: bool, has_gpu: bool) -> None:
        assert plan.reference
        self._is_timed = is_timed
        self._plan, self._inputs, self._workspace, self._function = plan, inputs, workspace, plan.reference
        self._calls = {code: ReferenceCall(code, plan, inputs, has_gpu) for code in (plan.reference, plan.cpu) if code}
        self._own_call = self._calls[plan.reference]
        calls = tuple((function, inputs.key_of(call.asked)) for function, call in self._calls.items())
        where = self._own_call.is_for_the_gpu and plan.arrays
        overwritten = plan.input_shapes and plan.input_shapes.become_gradients
        outputs = tuple(buffer.name for buffer in plan.outputs)
        self.key: Hashable = inputs.code, calls, outputs, overwritten, plan.finish, where

    @property
    def held(self) -> Mapping[str, Held]:
        return self._answer.arrays

    @property
    def arrays(self) -> Mapping[str, Array]:
        return {name: on_host(array) for name, array in self.held.items()}

    @property
    def cpu_ms(self) -> float | None:
        if cpu := self._plan.cpu:
            return self._workspace.get(self.key, "cpu_ms", lambda: self._run(cpu, timed=True).ms)
        return None if self._own_call.is_for_the_gpu else self._answer.ms

    @property
    def _answer(self) -> _Answer:
        timed = self._is_timed and not (self._plan.cpu or self._own_call.is_for_the_gpu)
        return self._workspace.get(self.key, "answer", lambda: self._run(self._function, timed))

    def _run(self, function: Function, timed: bool) -> _Answer:
        seconds: list[float] = []
        arrays: dict[str, Array] = {}
        while not seconds or (timed and sum(seconds) < _REPEAT_WITHIN_S and len(seconds) < _MOST_RUNS):
            returned, own_seconds = self._calls[function].timed_call({})
            if returned is NotImplemented and function is self._function:
                raise NotWrittenYet(f"{function} is not written yet: it returns NotImplemented")
            started = time.perf_counter()
            if function is self._function:
                arrays = named_arrays(returned, function, self._plan)
            else:
                _materialise(returned)
            seconds.append(own_seconds + time.perf_counter() - started)
        return _Answer(arrays, 1e3 * statistics.median(seconds))

    def unfit_values(self) -> dict[str, Array]:
        """Where its answer is not finite, or is beyond the output's type. An output with none may be left out."""
        dtypes = {} if self._plan.finish else {buffer.name: buffer.dtype for buffer in self._plan.outputs}
        typed = ((name, values, dtypes.get(name, DType.FLOAT64)) for name, values in self.held.items())
        return {name: ~_fits(on_host(values), dtype) for name, values, dtype in typed if not _all_fit(values, dtype)}

    def hides_an_infinity(self) -> bool:
        """Integer outputs cannot show that they came of a division by zero."""
        has_only_integers = all(buffer.dtype.is_integer for buffer in self._plan.outputs)
        return has_only_integers and not self.kept("stays finite", self._stays_finite)

    def _stays_finite(self) -> bool:
        try:
            with np.errstate(divide="raise", invalid="raise"):
                self._run(self._function, timed=False)
        except Invalid:
            return False
        return True

    def check_covers(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """`shapes` are those of what is to be compared."""
        if self._plan.is_bench and (unlike := unlike_the_reference(self._plan, self.held)):
            # On other inputs the reference may well give another shape, which then cannot be checked.
            raise (Wrong if self._is_timed else Invalid)(unlike)
        for name in self.held:
            if name not in shapes:
                raise Invalid(f"{self._function} returned '{name}', which is no output; {suggestion(name, shapes)}")
        for name, shape in shapes.items():
            if name not in self.held:
                raise Invalid(f"{self._function} returned nothing for {name}; if it is no result, make it scratch")
            expected = self.held[name]
            ours, theirs = ([extent for extent in extents if extent != 1] for extents in (shape, expected.shape))
            transposed = ours != theirs and sorted(ours) == sorted(theirs)
            if transposed or expected.size != math.prod(shape):
                raise Invalid(
                    f"{self._function} returned shape {format_shape(expected.shape) or '()'} for {name}, "
                    f"which is {format_shape(shape) or '()'}" + ": the same dims in another order" * transposed
                )

    def kept(self, label: Hashable, make: Callable[[], T]) -> T:
        """For as long as points share this reference's answer."""
        return self._workspace.get(self.key, label, make)

    def bound(self, name: str, dtype: DType, rule: Rule) -> ErrorBound:
        expected = self.held[name].reshape(-1)
        if expected.dtype.kind == "c" and dtype.kind != "c":
            raise Invalid(f"{self._function} returned complex numbers for {name}, which is {dtype}")
        return self.kept(("bound", name, dtype, rule), lambda: ErrorBound.of(expected, dtype, rule))

    def on_device(self, name: str, values: Held, memory: Memory) -> Region:
        return self.kept(("mirror", name, values.dtype), lambda: on_device(values, memory))

    @property
    def float_inputs(self) -> dict[str, Held]:
        """Those that it asks for. They are shared, and so read-only."""
        names = [name for name in self._own_call.asked if name in self._inputs.keys]
        return {name: self._inputs.held(name) for name in names if not self._plan.buffers[name].dtype.is_integer}

    def answer_to(self, name: str, altered: Mapping[str, Held], promotes: bool = False) -> Held | None:
        """One flat output, with `altered` in place of those inputs. None if the reference refuses them.

        With `promotes`, tensors that the reference holds itself are widened where they meet wider ones.
        """
        try:
            with quietly():
                returned = self._own_call.timed_call(altered, promotes, only=name)[0]
            answer = named_arrays(returned, self._function, self._plan).get(name)
        except (Invalid, Skipped, MemoryError):
            return None
        return answer.reshape(-1) if answer is not None and answer.shape == self.held[name].shape else None


# What it frees may go to the kernel, and must not hold the answer.
_LEFT_BEHIND = 0xFF


class ReferenceCall:
    """`asked` are the names that it is to be given."""

    def __init__(self, function: Function, plan: Plan, inputs: Inputs, has_gpu: bool) -> None:
        self._function, self._plan, self._code, self._has_gpu = function, plan, inputs.code, has_gpu
        self._inputs = inputs
        self._tree = ArgumentTree.of(plan.input_shapes)
        is_for_cupy = bool(self._tree and "cupy" in self._tree.libraries)
        self.is_for_the_gpu = function == plan.reference and (plan.reference_on_gpu or is_for_cupy)
        device = "cuda" if self.is_for_the_gpu else "cpu"
        self._target = self._code.loaded(function, device, self._tree.cast if self._tree else None, plan.settings)
        if self._tree:
            self.asked = [*inputs.keys, *self._tree.params_for(self._target, plan.settings)]
        else:
            self.asked = self._code.asked_for(function, [*plan.names, *inputs.keys], device)

    @cached_property
    def _arrays(self) -> Arrays:
        return open_arrays(self._tree.library(self._plan.arrays) if self._tree else self._plan.arrays, self._has_gpu)

    def timed_call(self, altered: Mapping[str, Held], promotes: bool = False, only: str = "") -> tuple[Any, float]:
        """What it returns, or `only` that output, and its seconds. It gets `altered` for those inputs, to keep."""
        arguments = {name: self._taken(altered[name]) if name in altered else self._own(name) for name in self.asked}

        def prepared() -> Callable[[], Any]:
            return promoting(self._call(arguments)) if promotes else self._call(arguments)

        keep = partial(kept_or_downloaded, memory=self._inputs.memory, room=ROOM_FOR_EXTRAS if only else 0)
        kept = partial(_each, keep if self._has_gpu else host_array, only)
        call = partial(self._on_the_gpu, self._arrays, prepared, kept) if self.is_for_the_gpu else prepared()
        return self._code.timed(self._function, call, is_reference=True)

    def _taken(self, array: Held) -> Any:
        if not isinstance(array, DeviceArray):
            return array
        return array.tensor.view(array.shape) if self.is_for_the_gpu else copy_of(array.downloaded())

    def _own(self, name: str) -> Any:
        """A copy. On a GPU it is made there, as an input may be gigabytes."""
        if not (self.is_for_the_gpu and self._has_gpu and name in self._inputs.keys):
            return self._inputs.values([name])[name]
        buffer, arrays = self._plan.buffers[name], self._arrays
        lent = as_cuda_array(self._inputs.on_device(name))
        with arrays.on_stream(0):
            return arrays.dense_copy(arrays.view(lent, buffer.dtype, buffer.shape))

    def _on_the_gpu(self, arrays: Arrays, prepared: Callable[[], Callable[[], Any]], keep: Callable[[Any], Any]) -> Any:
        with arrays.on_stream(0):
            kept = keep(prepared()())
        arrays.poison_unallocated(_LEFT_BEHIND)
        arrays.release_if_much()
        return kept

    def _call(self, arguments: Mapping[str, Any]) -> Callable[[], Any]:
        target, wants_tensors = self._target, is_torch_module(self._target)
        if not self._tree:
            return partial(target, **{name: self._given(value, wants_tensors) for name, value in arguments.items()})
        tree, shapes = self._tree, self._plan.input_shapes
        assert shapes
        wants_tensors |= bool(shapes.gradients)
        as_tensors = {array.view.buffer for array in tree.arrays if array.library == "torch"}
        held = {
            name: self._given(arguments[name], wants_tensors or name in as_tensors)
            for name in (*shapes.arrays, *shapes.gradients)
        }
        call = FunctionCall(
            target, tree, held, tree.params_for(target, self._plan.settings), shapes.mutated, bool(shapes.gradients)
        )

        def whole_call() -> dict[str, Any]:
            results = call.forward()
            results = call.backward(held, shapes.outputs or ()) if shapes.gradients else results
            # A function that works in place may or may not return that input as well.
            has_outputs = shapes.outputs or not shapes.mutated
            left = call.overwritten(held, shapes.become_gradients, results)
            return (results if has_outputs else {}) | {name: left[name] for name in shapes.mutated}

        return whole_call

    def _given(self, value: Any, as_a_tensor: bool) -> Any:
        if isinstance(value, DType):
            return self._arrays.dtype(value) if self.is_for_the_gpu else value.numpy
        if not isinstance(value, np.ndarray):
            return value
        return self._arrays.copy_of(value) if self.is_for_the_gpu else tensor_of(value) if as_a_tensor else value


def refusal_of_the_reference(query: ShapeQuery, dataset: Dataset) -> list[Finding]:
    """For a function of `runner.bench` that has raised. If its reference does too, the inputs are at fault."""
    is_small = sum(math.prod(shape) for _, shape in dataset.shapes.arrays.values()) <= _QUICK_ELEMENTS
    if not (query.reference and (tree := ArgumentTree.of(dataset.shapes)) and tree.libraries == {"torch"} and is_small):
        return []
    code = UserCode([query.reference])
    try:
        target = code.loaded(query.reference, "cpu", tree.cast, query.settings)
        held = {
            name: tensor_of(on_host(dataset.array(name, query.settings.seed)).copy()) for name in dataset.shapes.arrays
        }
        call = FunctionCall(target, tree, held, tree.params_for(target, query.settings), (), False)
        with quietly():
            code.timed(query.reference, call.forward)
    except (Invalid, Skipped) as failure:
        return [Refusal("the reference fails on these inputs too")] if isinstance(failure, Invalid) else []
    finally:
        code.forget()
    return []


def _each(keep: Callable[[Any], Any], only: str, returned: Any) -> Any:
    if not isinstance(returned, Mapping):
        return keep(returned)
    return {name: keep(value) for name, value in returned.items() if only in ("", str(name))}
