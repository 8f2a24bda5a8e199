"""Calls a reference with the kind of arrays that it takes, on the CPU or on the GPU."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from runner.measure.data.forms import Form, Slot, named_results
from runner.measure.data.inputs import Inputs
from runner.measure.libraries.arrays import Arrays, open_arrays
from runner.measure.libraries.hosting import host_array, tensor_of
from runner.measure.libraries.signatures import is_torch_module
from runner.measure.libraries.torch_state import turn_tf32_off
from runner.spec.dtypes import DType
from runner.spec.plan import Function, Plan

# What it frees goes to the kernel, and must not hold the answer.
_LEFT_BEHIND = 0xFF


class Oracle:
    """`asked` are the names that it is to be given. Without a GPU, one that is for the GPU gets CPU tensors."""

    def __init__(self, function: Function, plan: Plan, inputs: Inputs, has_gpu: bool) -> None:
        self._function, self._plan, self._code, self._has_gpu = function, plan, inputs.code, has_gpu
        self._form = Form.of(plan) if plan.form else None
        is_for_cupy = bool(self._form and "cupy" in self._form.libraries)
        self.is_for_the_gpu = function == plan.reference and (plan.reference_on_gpu or is_for_cupy)
        self._device = "cuda" if self.is_for_the_gpu and has_gpu else "cpu"
        if self._form:
            self.asked = [*inputs.keys, *self._form.params_for(self._target, plan)]
        else:
            self.asked = self._code.asked_for(function, [*plan.names, *inputs.keys], self._device)

    @property
    def _target(self) -> Callable[..., Any]:
        target = self._code.loaded(self._function, self._device)
        return self._form.adapted(target) if self._form else target

    @cached_property
    def _arrays(self) -> Arrays:
        return open_arrays(self._form.library(self._plan) if self._form else self._plan.arrays, self._has_gpu)

    def timed_call(self, arguments: Mapping[str, Any]) -> tuple[Any, float]:
        """What it returns, on the host, and its seconds. It may work in place on `arguments`."""
        if not self.is_for_the_gpu:
            returned, seconds = self._code.timed(self._function, self._call(arguments))
            return self._named(returned), seconds
        arrays = self._arrays

        def on_the_gpu() -> Any:
            turn_tf32_off()
            with arrays.on_stream(0):
                returned = self._named(self._call(arguments)())
                hosted = (
                    {name: host_array(each) for name, each in returned.items()}
                    if isinstance(returned, Mapping)
                    else host_array(returned)
                )
            del returned
            arrays.poison_unallocated(_LEFT_BEHIND)
            return hosted

        _ = self._target
        try:
            return self._code.timed(self._function, on_the_gpu)
        finally:
            arrays.release_if_much()

    def _named(self, returned: Any) -> Any:
        return named_results(returned) if self._form else returned

    def _call(self, arguments: Mapping[str, Any]) -> Callable[[], Any]:
        target = self._target
        if not self._form:
            return partial(
                target, **{name: self._given(value, is_torch_module(target)) for name, value in arguments.items()}
            )

        def array_for(slot: Slot) -> Any:
            return self._given(arguments[slot.buffer], slot.library == "torch" or is_torch_module(target))

        return self._form.call(target, array_for, self._form.params_for(target, self._plan))

    def _given(self, value: Any, as_a_tensor: bool) -> Any:
        if isinstance(value, DType):
            return self._arrays.dtype(value) if self.is_for_the_gpu else value.numpy
        if not isinstance(value, np.ndarray):
            return value
        return self._arrays.copy_of(value) if self.is_for_the_gpu else tensor_of(value) if as_a_tensor else value
