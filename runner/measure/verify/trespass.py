"""Checks that a pass wrote nowhere that it may not: outside a buffer, or into an input."""

from collections.abc import Callable

import numpy as np

from runner.backends.protocol import Backend, Comparison, Memory
from runner.measure.data.inputs import Inputs
from runner.measure.placement import Placement
from runner.measure.verify.compare import Target, compare
from runner.measure.verify.findings import ChangedInput, Differs, WroteOutside
from runner.spec.dtypes import DType
from runner.spec.errors import Wrong
from runner.spec.plan import Plan


def check_guards(plan: Plan, memory: Memory, placement: Placement, guard_byte: Callable[[str], int]) -> None:
    for name, (before, after) in placement.guards.items():
        buffer = plan.buffers[name]
        for guard, start in ((before, -before.nbytes), (after, buffer.nbytes)):
            if len(changed := np.flatnonzero(memory.read(guard) != guard_byte(name))):
                places = np.unique((changed + start) // buffer.dtype.itemsize)
                raise Wrong(WroteOutside(name, int(places[-1 if start < 0 else 0]), len(places)))


def check_inputs(plan: Plan, backend: Backend, placement: Placement, inputs: Inputs) -> None:
    for buffer in plan.inputs:
        if buffer.role != "in":
            continue
        region = placement.regions[buffer.name]
        same_bytes = Comparison(region, DType.UINT8, inputs.on_device(buffer.name), DType.UINT8)
        if backend.comparer and backend.comparer.compare([same_bytes])():
            continue
        got, original = backend.memory.read(region).view(buffer.dtype.numpy), inputs.array(buffer.name).reshape(-1)
        if mismatch := compare(got, Target(original))[1]:
            at = mismatch.first
            raise Wrong(ChangedInput(Differs(buffer.name, buffer.shape, mismatch, got[at], original[at])))
