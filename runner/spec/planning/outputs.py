"""The outputs of `runner.bench`, which only running its function shows."""

from collections.abc import Mapping
from dataclasses import replace

from runner.spec.dtypes import DType
from runner.spec.hardware.device import Device
from runner.spec.limits import check_memory
from runner.spec.plan import Buffer, Plan
from runner.spec.steps.python import Python
from runner.spec.units import Shape


def with_outputs(plan: Plan, outputs: Mapping[str, tuple[DType, Shape]], device: Device) -> Plan:
    buffers = {each.name: each for each in plan.inputs}
    buffers |= {name: Buffer(name, "out", *outline, None, None, None, None) for name, outline in outputs.items()}
    check_memory(buffers.values(), plan.settings, device)
    [step] = plan.steps
    assert isinstance(step, Python)
    steps = (replace(step, memory_of={name: name for name in buffers}),)
    return replace(plan, buffers=buffers, steps=steps, result_in={name: name for name in outputs})
