"""Binds a python step to its function, and that to views of the buffers."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from runner.measure.bind.binder import Binder, Bound
from runner.measure.data.blame import blamed_on
from runner.measure.python.findings import LeftAThread
from runner.measure.python.results import Results
from runner.spec.dtypes import DType
from runner.spec.errors import Wrong
from runner.spec.steps.python import Python


def bind(step: Python, binder: Binder) -> Bound:
    python, plan, memory = binder.python, binder.plan, binder.backend.memory
    assert python
    regions = {name: binder.placement.regions[home] for name, home in step.memory_of.items()}
    views = {
        name: python.arrays.view(memory.lend(regions[name]), plan.buffers[home].dtype, plan.buffers[home].shape)
        for name, home in step.memory_of.items()
    }
    prepared, results = _preparer(step, binder, views), Results(step, plan, python, views)

    def operation() -> None:
        call, threads = prepared(), threading.active_count()
        with blamed_on(step.function):
            returned = call()
            # A compiler may start a pool of threads, but only once.
            if python.is_warm and threading.active_count() > threads:
                raise Wrong(LeftAThread(str(step.function)))
            results.take(returned)
        # A watcher cannot see what Python writes.
        for region in regions.values() if binder.program.watcher else ():
            memory.lend(region)

    def collect() -> None:
        with blamed_on(step.function):
            results.collect()

    return Bound(step, operation, fence=binder.backend.fence, collect=collect)


def _preparer(step: Python, binder: Binder, views: dict[str, Any]) -> Callable[[], Callable[[], Any]]:
    """What it returns gives the function its arguments."""
    python, plan = binder.python, binder.plan
    assert python
    arrays = python.arrays
    function = python.code.loaded(step.function, arrays.device)
    if form := python.form:
        params = form.params_for(function, plan)
        return partial(form.call, form.adapted(function), lambda slot: arrays.alias(views[slot.buffer]), params)
    names = {**plan.names, **step.own_names}
    asked = python.code.asked_for(step.function, [*names, *views], arrays.device)
    values = {name: names[name] for name in asked if name not in views}
    given = {name: arrays.dtype(each) if isinstance(each, DType) else each for name, each in values.items()}
    return lambda: partial(function, **given, **{name: arrays.alias(views[name]) for name in asked if name in views})
