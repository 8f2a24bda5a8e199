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
from runner.backends.protocol import Array, Memory, Region
from runner.measure.datasets import Dataset
from runner.measure.inputs import Inputs
from runner.measure.output import quietly
from runner.measure.verify.compare import widened
from runner.measure.verify.findings import unlike_the_reference
from runner.measure.verify.tolerance import ErrorBound, Rule
from runner.measure.workspace import Workspace
from runner.spec.dtypes import DType
from runner.spec.errors import Finding, Invalid, Skipped, Wrong, suggestion
from runner.spec.plan import Function, Plan, ShapeQuery
from runner.spec.units import format_shape
from runner.usercode.argument_trees import ArgumentTree
from runner.usercode.arrays import host_array, tensor_of
from runner.usercode.calls import Refusal, UserCode, is_torch_module, numeric_array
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
    arrays: Mapping[str, Array]
    ms: float


def named_arrays(returned: object, function: Function, plan: Plan) -> dict[str, Array]:
    """A dict of outputs, or one array that stands for the only output."""
    if not isinstance(returned, Mapping):
        names = [buffer.name for buffer in plan.outputs]
        if len(names) != 1 and not plan.finish:
            raise Invalid(f"{function} must return a dict with {', '.join(names)}, as there are several outputs")
        returned = {names[0] if len(names) == 1 else "result": returned}
    if not returned:
        raise Invalid(f"{function} returned an empty dict")
    # Made contiguous here, within the CPU's time: `a.T` is otherwise a transpose that takes no time.
    return {
        str(name): np.asarray(numeric_array(value, f"what {function} returned for {name}"), order="C")
        for name, value in returned.items()
    }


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


class Reference:
    def __init__(self, plan: Plan, inputs: Inputs, workspace: Workspace, is_timed: bool, has_gpu: bool) -> None:
        assert plan.reference
        self._is_timed = is_timed
        self._plan, self._inputs, self._workspace, self._function = plan, inputs, workspace, plan.reference
        self._calls = {code: ReferenceCall(code, plan, inputs, has_gpu) for code in (plan.reference, plan.cpu) if code}
        self._own_call = self._calls[plan.reference]
        calls = tuple((function, inputs.key_of(call.asked)) for function, call in self._calls.items())
        where = self._own_call.is_for_the_gpu and plan.arrays
        self.key: Hashable = inputs.code, calls, tuple(buffer.name for buffer in plan.outputs), plan.finish, where

    @property
    def arrays(self) -> Mapping[str, Array]:
        return self._answer.arrays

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
            call = self._calls[function]
            returned, own_seconds = call.timed_call(self._inputs.values(call.asked))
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
        """By output, where its answer is not finite, or is beyond the output's type."""
        dtypes = {} if self._plan.finish else {buffer.name: buffer.dtype for buffer in self._plan.outputs}
        return {name: ~_fits(values, dtypes.get(name, DType.FLOAT64)) for name, values in self.arrays.items()}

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
        if self._plan.is_bench and (unlike := unlike_the_reference(self._plan, self.arrays)):
            # On other inputs the reference may well give another shape, which then cannot be checked.
            raise (Wrong if self._is_timed else Invalid)(unlike)
        for name in self.arrays:
            if name not in shapes:
                raise Invalid(f"{self._function} returned '{name}', which is no output; {suggestion(name, shapes)}")
        for name, shape in shapes.items():
            if name not in self.arrays:
                raise Invalid(f"{self._function} returned nothing for {name}; if it is no result, make it scratch")
            expected = self.arrays[name]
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
        expected = self.arrays[name].reshape(-1)
        if expected.dtype.kind == "c" and dtype.kind != "c":
            raise Invalid(f"{self._function} returned complex numbers for {name}, which is {dtype}")
        return self.kept(("bound", name, dtype, rule), lambda: ErrorBound.of(expected, dtype, rule))

    def on_device(self, name: str, values: Array, memory: Memory) -> Region:
        return self.kept(("mirror", name, values.dtype), lambda: memory.mirror(values))

    @property
    def float_inputs(self) -> dict[str, Array]:
        """Those that it asks for. They are shared, and so read-only."""
        names = [name for name in self._own_call.asked if name in self._inputs.keys]
        return {name: self._inputs.array(name) for name in names if not self._plan.buffers[name].dtype.is_integer}

    def answer_to(self, name: str, altered: Mapping[str, Array], promotes: bool = False) -> Array | None:
        """One flat output, with `altered` in place of those inputs. None if the reference refuses them.

        With `promotes`, tensors that the reference holds itself are widened where they meet wider ones.
        """
        try:
            others = self._inputs.values([asked for asked in self._own_call.asked if asked not in altered])
            with quietly():
                returned = self._own_call.timed_call({**others, **altered}, promotes)[0]
            answer = named_arrays(returned, self._function, self._plan).get(name)
        except (Invalid, Skipped, MemoryError):
            return None
        return answer.reshape(-1) if answer is not None and answer.shape == self.arrays[name].shape else None


# What it frees may go to the kernel, and must not hold the answer.
_LEFT_BEHIND = 0xFF


class ReferenceCall:
    """`asked` are the names that it is to be given."""

    def __init__(self, function: Function, plan: Plan, inputs: Inputs, has_gpu: bool) -> None:
        self._function, self._plan, self._code, self._has_gpu = function, plan, inputs.code, has_gpu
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

    def timed_call(self, arguments: Mapping[str, Any], promotes: bool = False) -> tuple[Any, float]:
        """What it returns, on the host, and its seconds. It may work in place on `arguments`."""

        def prepared() -> Callable[[], Any]:
            return promoting(self._call(arguments)) if promotes else self._call(arguments)

        call = partial(self._on_the_gpu, self._arrays, prepared) if self.is_for_the_gpu else prepared()
        return self._code.timed(self._function, call, is_reference=True)

    def _on_the_gpu(self, arrays: Arrays, prepared: Callable[[], Callable[[], Any]]) -> Any:
        with arrays.on_stream(0):
            hosted = _hosted(prepared()())
        arrays.poison_unallocated(_LEFT_BEHIND)
        arrays.release_if_much()
        return hosted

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
            return (results if has_outputs else {}) | {name: held[name] for name in shapes.mutated}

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
        held = {name: tensor_of(dataset.array(name, query.settings.seed).copy()) for name in dataset.shapes.arrays}
        call = FunctionCall(target, tree, held, tree.params_for(target, query.settings), (), False)
        with quietly():
            code.timed(query.reference, call.forward)
    except (Invalid, Skipped) as failure:
        return [Refusal("the reference fails on these inputs too")] if isinstance(failure, Invalid) else []
    finally:
        code.forget()
    return []


def _hosted(returned: Any) -> Any:
    if isinstance(returned, Mapping):
        return {name: host_array(value) for name, value in returned.items()}
    return host_array(returned)
