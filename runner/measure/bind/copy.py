"""Binds a copy to its buffers' memory."""

from functools import partial

from runner.measure.bind.binder import Binder, Bound
from runner.spec.steps.copy import Copy


def bind(step: Copy, binder: Binder) -> Bound:
    source, target = (binder.placement.regions[name] for name in (step.source, step.target))
    return Bound(step, partial(binder.backend.memory.copy, target, source.part(0, step.nbytes)))
