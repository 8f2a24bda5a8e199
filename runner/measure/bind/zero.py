"""Binds a zero step to its buffer's memory."""

from functools import partial

from runner.measure.bind.binder import Binder, Bound
from runner.spec.steps.zero import Zero


def bind(step: Zero, binder: Binder) -> Bound:
    return Bound(step, partial(binder.backend.memory.fill, binder.placement.regions[step.buffer], b"\0"))
