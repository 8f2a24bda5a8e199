"""Binds a launch to its compiled kernel."""

from runner.measure.bind.binder import Binder, Bound
from runner.spec.steps.launch import Launch


def bind(step: Launch, binder: Binder) -> Bound:
    launch = binder.program.launcher(step, binder.arguments(step.entry, step.args))
    return Bound(step, launch, binder.program.resources(step))
