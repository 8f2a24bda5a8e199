"""Takes what a python step returns into the buffers. That copy is not timed, so it must be no more than a copy."""

import math
from collections.abc import Mapping
from typing import Any

from runner.measure.data.forms import named_results
from runner.measure.libraries.hosting import dtype_name, library_of
from runner.measure.python.findings import Misfit, NoPlainArray, described
from runner.measure.python.loaded import LoadedPython
from runner.results.cautions import Caution, Concern
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import Invalid, Skipped, Wrong, suggestion
from runner.spec.plan import Plan
from runner.spec.steps.python import Python


class Results:
    """`views` are by the names that the step knows."""

    def __init__(self, step: Python, plan: Plan, python: LoadedPython, views: Mapping[str, Any]) -> None:
        self._step, self._plan, self._python, self._arrays = step, plan, python, python.arrays
        self._views = views
        self._own_memory = [
            range(start := self._arrays.address(each) or 0, start + each.nbytes) for each in views.values()
        ]
        self._taken: dict[str, Any] = {}

    def take(self, returned: object) -> None:
        """Within the timed span."""
        self._taken = {}
        results = {name: self._adopted(name, value) for name, value in self._named(returned).items()}
        if self._python.outline is not None:
            self._python.outline = {name: self._outlined(name, each) for name, each in results.items()}
            return
        for name, array in results.items():
            self._check_fits(name, array)
            if (address := self._arrays.address(array)) == self._arrays.address(self._views[name]):
                continue
            if address is None or any(address in each for each in self._own_memory):
                array = self._arrays.dense_copy(array)
                detail = (
                    f"{self._step.function} returns a view for {name}, and the copy that fills it in is in the time"
                )
                self._python.cautions.add(Caution(Concern.RETURNS_A_VIEW, f"{detail}; write it in its final layout"))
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

    def _named(self, returned: object) -> dict[str, Any]:
        function = self._step.function
        if self._plan.form:
            if not (named := named_results(returned)):
                raise Invalid(f"{function} returned nothing: bench checks what a function returns")
            return named
        # A lambda that launches a Triton kernel returns its handle.
        if returned is None or type(returned).__module__.startswith("triton."):
            return {}
        if isinstance(returned, Mapping):
            return dict(returned)
        outputs = [each.name for each in self._plan.outputs]
        listed = returned if isinstance(returned, tuple | list) else [returned]
        if len(listed) != len(outputs):
            raise Invalid(f"{function} must return nothing, a dict by buffer, or each of {', '.join(outputs)} in turn")
        return dict(zip(outputs, listed, strict=True))

    def _adopted(self, name: str, value: Any) -> Any:
        if (array := self._arrays.adopted(value)) is None:
            place = f" on {value.device}" if library_of(value) else ""
            raise Wrong(NoPlainArray(str(self._step.function), name, f"a {type(value).__name__}{place}"))
        return array

    def _outlined(self, name: str, array: Any) -> Any:
        if dtype_name(array) not in DTYPE_NAMES:
            raise Invalid(f"{self._step.function} returned {array.dtype} for {name}, which no buffer can hold")
        if 0 in array.shape:
            raise Skipped(f"{name} has no elements at this point")
        return DTYPE_NAMES[dtype_name(array)], tuple(array.shape) or (1,)

    def _check_fits(self, name: str, array: Any) -> None:
        function, buffers = self._step.function, self._plan.buffers
        if name not in buffers or buffers[name].role == "in":
            hint = suggestion(str(name), (each.name for each in buffers.values() if each.role != "in"))
            raise Invalid(f"{function} returned '{name}', which is no buffer that it may write; {hint}")
        view = self._views[name]
        got, wanted = ([extent for extent in each.shape if extent != 1] for each in (array, view))
        same_shape = got == wanted or (min(len(got), len(wanted)) == 1 and math.prod(got) == math.prod(wanted))
        if array.dtype != view.dtype or not same_shape:
            both = (described(name, dtype_name(each), tuple(each.shape)) for each in (array, view))
            raise Wrong(Misfit(str(function), *both))
