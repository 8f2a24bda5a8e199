"""Runs a kernel's `finish` and `check` on its outputs, and on corrupted ones to see what they depend on."""

from collections.abc import Callable, Mapping
from itertools import filterfalse
from typing import Any

import numpy as np

from runner.backends.protocol import Array
from runner.measure.inputs import Inputs
from runner.measure.output import quietly
from runner.measure.verify.chunks import widened
from runner.measure.verify.reference import named_arrays
from runner.measure.verify.tolerance import dtype_of
from runner.spec.errors import Invalid
from runner.spec.plan import Buffer, Function, Plan

Arrays = Mapping[str, Array]


def _displaced(array: Array) -> Array:
    if dtype_of(array).is_integer:
        flipped: Array = array ^ np.ones((), array.dtype)
        return flipped
    return np.asarray(-2 * widened(array) - 1, array.dtype)


def _all_ones(array: Array) -> Array:
    return np.full(array.nbytes, 0xFF, np.uint8).view(array.dtype).reshape(array.shape)


_CORRUPTIONS: tuple[Callable[[Array], Array], ...] = (_displaced, _all_ones, np.zeros_like)


def passes_when_corrupted(outputs: Arrays, passes: Callable[[Arrays], bool]) -> bool:
    with quietly():
        try:
            return all(passes({name: corrupt(array) for name, array in outputs.items()}) for corrupt in _CORRUPTIONS)
        except Invalid:
            return False


class Finishing:
    def __init__(self, plan: Plan, inputs: Inputs) -> None:
        self._plan, self._inputs = plan, inputs

    def _call(self, function: Function, own: Mapping[str, Any]) -> Any:
        """`own` names win over the inputs, so the name of an inout buffer is its result."""
        inputs = self._inputs
        own = {"inputs": {name: inputs.array(name) for name in inputs.keys}, **own}
        asked = inputs.code.asked_for(function, [*self._plan.names, *inputs.keys, *own])
        arguments = inputs.values([name for name in asked if name not in own])
        return inputs.code.call(function, arguments | {name: own[name] for name in asked if name in own})

    def results(self, outputs: Arrays) -> Arrays:
        """What is compared."""
        finish = self._plan.finish
        return named_arrays(self._call(finish, _copies(outputs)), finish, self._plan) if finish else outputs

    def passes_check(self, outputs: Arrays, expected: Arrays) -> bool:
        check = self._plan.check
        assert check
        got = self.results(outputs := _copies(outputs))
        verdict = self._call(check, {"got": got, "expected": _copies(expected), **outputs, **got})
        if not isinstance(verdict, bool | np.bool_):
            raise Invalid(f"{check} must return True or False, not {type(verdict).__name__}")
        return bool(verdict)

    def sources(self, name: str, outputs: Arrays, result: Array) -> list[Buffer]:
        """The outputs that one of `finish`'s results is made from; all of them, if that cannot be told."""

        def is_unmoved_by(source: Buffer) -> bool:
            def is_same(corrupted: Arrays) -> bool:
                again = self.results({**outputs, **corrupted}).get(name)
                return again is not None and again.tobytes() == result.tobytes()

            return passes_when_corrupted({source.name: outputs[source.name]}, is_same)

        candidates = self._plan.outputs
        return candidates if len(candidates) == 1 else [*filterfalse(is_unmoved_by, candidates)] or candidates


def _copies(arrays: Arrays) -> dict[str, Array]:
    """The user's functions may work in place."""
    return {name: array.copy() for name, array in arrays.items()}
