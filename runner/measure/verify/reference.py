"""What the CPU says that the outputs should be, and how long it takes to say so."""

import math
import statistics
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from runner.backends.protocol import Array, Memory, Region
from runner.measure.data import user_code
from runner.measure.data.inputs import Inputs, numeric_array
from runner.measure.data.workspace import Workspace
from runner.measure.verify.compare import Target, peak_and_rms
from runner.spec.errors import Invalid, suggestion
from runner.spec.plan import Buffer, Function, Plan, Tolerance
from runner.spec.units import format_shape

# A function this quick is run again, as its first run mostly measures cold caches.
_REPEAT_WITHIN_S = 0.02
_MOST_RUNS = 5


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


class Reference:
    def __init__(self, plan: Plan, inputs: Inputs, workspace: Workspace) -> None:
        assert plan.reference
        self._plan, self._inputs, self._workspace, self._function = plan, inputs, workspace, plan.reference
        offered = [*plan.names, *inputs.keys]
        self._asked = {each: user_code.asked_for(each, offered) for each in (plan.reference, plan.cpu) if each}
        calls = tuple((function, inputs.key_of(asked)) for function, asked in self._asked.items())
        self.key: Hashable = calls, tuple(buffer.name for buffer in plan.outputs), plan.finish

    @property
    def arrays(self) -> Mapping[str, Array]:
        return self._answer.arrays

    @property
    def cpu_ms(self) -> float:
        if cpu := self._plan.cpu:
            return self._workspace.get(self.key, "cpu_ms", lambda: self._run(cpu, timed=True).ms)
        return self._answer.ms

    @property
    def _answer(self) -> _Answer:
        return self._workspace.get(self.key, "answer", lambda: self._run(self._function, timed=not self._plan.cpu))

    def _run(self, function: Function, timed: bool) -> _Answer:
        seconds: list[float] = []
        arrays: dict[str, Array] = {}
        while not seconds or (timed and sum(seconds) < _REPEAT_WITHIN_S and len(seconds) < _MOST_RUNS):
            arguments = self._inputs.values(self._asked[function])
            started = time.perf_counter()
            returned = user_code.call(function, arguments)
            if function is self._function:
                arrays = named_arrays(returned, function, self._plan)
            else:
                _materialise(returned)
            seconds.append(time.perf_counter() - started)
        return _Answer(arrays, 1e3 * statistics.median(seconds))

    def check_covers(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """`shapes` are those of what is to be compared."""
        for name in self.arrays:
            if name not in shapes:
                raise Invalid(f"{self._function} returned '{name}', which is no output; {suggestion(name, shapes)}")
        for name, shape in shapes.items():
            if name not in self.arrays:
                raise Invalid(f"{self._function} returned nothing for {name}; if it is no result, make it scratch")
            if (expected := self.arrays[name]).size != math.prod(shape):
                raise Invalid(
                    f"{self._function} returned shape {format_shape(expected.shape) or '()'} for {name}, "
                    f"which is {format_shape(shape) or '()'}"
                )

    def target(self, name: str, got_dtype: np.dtype) -> Target:
        tolerance, expected = self._tolerance(name, got_dtype), self.arrays[name].reshape(-1)
        if expected.dtype.kind == "c" and got_dtype.kind != "c":
            raise Invalid(f"{self._function} returned complex numbers for {name}, which is {got_dtype}")
        label = "values", name, got_dtype, tolerance.exact
        values = self._workspace.get(self.key, label, lambda: _comparable(expected, got_dtype, tolerance))
        if tolerance.exact:
            return Target(values)
        return Target.of(
            values, tolerance, *self._workspace.get(self.key, ("scale", name), lambda: peak_and_rms(values))
        )

    def on_device(self, name: str, target: Target, memory: Memory) -> Region:
        label = "mirror", name, target.values.dtype
        return self._workspace.get(self.key, label, lambda: memory.mirror(target.values))

    def _tolerance(self, name: str, got_dtype: np.dtype) -> Tolerance:
        """What `finish` returns is as precise as the outputs that it was made from, whatever its own type."""
        outputs: list[Buffer] = [each for each in self._plan.outputs if each.name == name] or self._plan.outputs
        allowed = [each.tolerance or self._plan.tolerance or Tolerance.default_for(each.dtype) for each in outputs]
        stated = self._plan.tolerance or any(each.tolerance for each in outputs)
        if got_dtype.kind in "biu" and not stated:
            return Tolerance()
        return max(allowed, key=lambda tolerance: (tolerance.rtol, tolerance.atol))


def _comparable(expected: Array, got_dtype: np.dtype, tolerance: Tolerance) -> Array:
    """In the output's own type where that changes no verdict, and otherwise in double precision."""
    if expected.dtype == got_dtype:
        return expected
    is_integer = got_dtype.kind in "biu"
    if not is_integer and not tolerance.exact:
        return expected.astype(np.complex128 if got_dtype.kind == "c" else np.float64, copy=False)
    with np.errstate(all="ignore"):
        narrowed = expected.astype(got_dtype)
    return narrowed if not is_integer or np.array_equal(narrowed, expected) else expected
