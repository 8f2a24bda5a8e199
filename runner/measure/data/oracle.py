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
from runner.spec.dtypes import DType
from runner.spec.plan import Function, Plan

# What it frees may go to the kernel, and must not hold the answer.
_LEFT_BEHIND = 0xFF


class Oracle:
    """`asked` are the names that it is to be given. Without a GPU, one that is for the GPU gets CPU tensors."""

    def __init__(self, function: Function, plan: Plan, inputs: Inputs, has_gpu: bool) -> None:
        self._function, self._plan, self._code, self._has_gpu = function, plan, inputs.code, has_gpu
        self._form = Form.of(plan) if plan.form else None
        is_for_cupy = bool(self._form and "cupy" in self._form.libraries)
        self.is_for_the_gpu = function == plan.reference and (plan.reference_on_gpu or is_for_cupy)
        device = "cuda" if self.is_for_the_gpu and has_gpu else "cpu"
        self._target = self._code.loaded(function, device)
        if self._form:
            self.asked = [*inputs.keys, *self._form.params_for(self._target, plan)]
        else:
            self.asked = self._code.asked_for(function, [*plan.names, *inputs.keys], device)

    @cached_property
    def _arrays(self) -> Arrays:
        return open_arrays(self._form.library(self._plan) if self._form else self._plan.arrays, self._has_gpu)

    def timed_call(self, arguments: Mapping[str, Any]) -> tuple[Any, float]:
        """What it returns, on the host, and its seconds. It may work in place on `arguments`."""
        call = partial(self._on_the_gpu, self._arrays, arguments) if self.is_for_the_gpu else self._call(arguments)
        return self._code.timed(self._function, call, is_reference=True)

    def _on_the_gpu(self, arrays: Arrays, arguments: Mapping[str, Any]) -> Any:
        with arrays.on_stream(0):
            hosted = _hosted(self._call(arguments)())
        arrays.poison_unallocated(_LEFT_BEHIND)
        arrays.release_if_much()
        return hosted

    def _call(self, arguments: Mapping[str, Any]) -> Callable[[], Any]:
        target, wants_tensors = self._target, is_torch_module(self._target)
        if not self._form:
            return partial(target, **{name: self._given(value, wants_tensors) for name, value in arguments.items()})

        def array_for(slot: Slot) -> Any:
            return self._given(arguments[slot.buffer], wants_tensors or slot.library == "torch")

        call = self._form.call(self._form.adapted(target), array_for, self._form.params_for(target, self._plan))
        return lambda: named_results(call())

    def _given(self, value: Any, as_a_tensor: bool) -> Any:
        if isinstance(value, DType):
            return self._arrays.dtype(value) if self.is_for_the_gpu else value.numpy
        if not isinstance(value, np.ndarray):
            return value
        return self._arrays.copy_of(value) if self.is_for_the_gpu else tensor_of(value) if as_a_tensor else value


def _hosted(returned: Any) -> Any:
    if isinstance(returned, Mapping):
        return {name: host_array(each) for name, each in returned.items()}
    return host_array(returned)
