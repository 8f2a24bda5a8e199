"""Finds a python step's work on a stream that it does not tie to the current one.

Timed passes tie all streams together, so such a step is right here, and would not be in a program.
"""

from dataclasses import replace
from functools import partial

from runner.backends.protocol import Backend, Operation, Timer
from runner.measure.judging import Judge
from runner.measure.loading import Load
from runner.measure.python.findings import StrayStream
from runner.spec.errors import Wrong


def check_streams(load: Load, backend: Backend, timer: Timer, judge: Judge) -> None:
    # A step that synchronises outlasts the hold, and need not wait for the current stream in any other way.
    for held in (True, False):
        if _run_untied(load, backend, timer, held):
            break
    try:
        judge.check(load, trespass=False)
    except Wrong as wrong:
        load.run()
        judge.check(load, trespass=False)
        raise Wrong(StrayStream(), *wrong.findings[:1]) from None


def _run_untied(load: Load, backend: Backend, timer: Timer, held: bool) -> bool:
    """Work that starts early finds no inputs, and work that ends late is undone. False if the hold ran out."""
    memory, plan, regions = backend.memory, load.plan, load.placement.regions
    inputs = [each.name for each in plan.inputs if not each.symbol]
    outputs = [load.placement.result(each.name) for each in plan.outputs]
    copies = [memory.allocate(each.nbytes) for each in outputs]
    load.refill.reset()
    for name in inputs if held else ():
        memory.fill(regions[name], b"\0")
    operations: list[Operation] = [
        partial(memory.copy, regions[name], load.refill.inputs.on_device(name)) for name in inputs
    ]
    operations += [replace(each, fence=None) if each.step.python_function else each for each in load.steps]
    operations += [partial(memory.copy, copy, output) for copy, output in zip(copies, outputs, strict=True)]
    backend.wait()
    with load.dispatch.watch(1):
        was_held = timer.time([operations], held)() is not None
        backend.wait()
    for copy, output in zip(copies, outputs, strict=True):
        memory.copy(output, copy)
    backend.wait()
    return was_held
