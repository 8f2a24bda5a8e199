"""One load of a point's binary: its buffers placed, its steps bound and its setup done."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

from runner.backends.protocol import Backend, Program, Thoroughness, Watcher
from runner.measure.bind.binder import Binder
from runner.measure.bind.call import needs_default_stream
from runner.measure.data.inputs import Inputs
from runner.measure.data.reads import Reads
from runner.measure.data.workspace import Workspace
from runner.measure.dispatch import Dispatch, Timeouts
from runner.measure.messages import Job
from runner.measure.placement import GUARD_BYTES, Placement
from runner.measure.printing import printf_muted
from runner.measure.python.loaded import LoadedPython
from runner.measure.refill import Refill
from runner.measure.verify import trespass
from runner.measure.verify.poisons import Poison
from runner.spec.errors import PointFailure
from runner.spec.plan import Plan

# A library may record a CUDA graph in the second, and first replay it in the third.
_WARMING_PASSES = 3


@dataclass(frozen=True)
class Rig:
    """What the worker has for a job. `step_reads` gathers the files that its python steps depend on."""

    backend: Backend
    workspace: Workspace
    timeouts: Timeouts
    step_reads: Reads


@contextmanager
def _watch_python(python: LoadedPython, timeouts: Timeouts, passes: int) -> Iterator[None]:
    with (timeouts.watch if python.is_warm else timeouts.watch_warming)(passes), python.active():
        yield


class Load:
    def __init__(
        self, job: Job, rig: Rig, program: Program, placement: Placement, refill: Refill, python: LoadedPython | None
    ) -> None:
        self.plan, self._backend = (plan := job.plan), rig.backend
        self.program, self.placement, self.refill, self.python = program, placement, refill, python
        watch = partial(_watch_python, python, rig.timeouts) if python else rig.timeouts.watch
        self.dispatch = Dispatch(plan.settings.stream, rig.backend.wait, watch)
        binder = Binder(rig.backend, job.binary, program, placement, plan, python)
        with rig.timeouts.watch_warming(1) if python else nullcontext():
            self._setup, self.steps, self._teardown = map(binder.bind, (plan.setup, plan.steps, plan.teardown))
        refill.restores = [each for bound in (*self._setup, *self.steps, *self._teardown) for each in bound.restores]

    def warm_up(self, passes: int) -> None:
        """Lets python steps compile and autotune. An autotuner runs a kernel over and over, so nothing is checked."""
        assert self.python
        self.run()
        with printf_muted():
            for _ in range(passes - 1):
                self.run()
        self.python.is_warm = True
        returning = self.python.returning
        self.steps = [each if each.step.name in returning else replace(each, collect=None) for each in self.steps]

    def set_up(self) -> float | None:
        """The milliseconds that it took."""
        if not self._setup:
            return None
        self.refill.reset()
        self._backend.wait()
        started = time.perf_counter()
        self.dispatch.run(self._setup)
        return 1e3 * (time.perf_counter() - started)

    def tear_down(self) -> None:
        if self._teardown:
            self.dispatch.run(self._teardown)

    def run(self) -> None:
        """One pass, untimed."""
        self.refill.reset()
        self.dispatch.run(self.steps)

    def check_trespass(self) -> None:
        if self.plan.settings.verify:
            trespass.check_guards(self.plan, self._backend.memory, self.placement, self.refill.guard_byte)
            trespass.check_inputs(self.plan, self._backend, self.placement, self.refill.inputs)


class Loader:
    """Loads come one after another, and none inherits the last one's state.

    `setup_ms` is the first one's, and `warming_s` the latest one's. `python` is for the first, if it is loaded already.
    """

    def __init__(self, job: Job, rig: Rig, python: LoadedPython | None = None) -> None:
        self._job, self._rig, self._first_python = job, rig, python
        self.setup_ms: float | None = None
        self.warming_s = 0.0

    @contextmanager
    def _python(self) -> Iterator[LoadedPython | None]:
        python, self._first_python = self._first_python, None
        if python or not self._job.plan.python_functions:
            yield python
            return
        with closing(LoadedPython(self._job.plan, self._rig.backend, self._rig.step_reads)) as python:
            yield python

    @contextmanager
    def load(self, inputs: Inputs, poison: Poison, slot: int = 0) -> Iterator[Load]:
        job, plan, backend = self._job, self._job.plan, self._rig.backend
        own_stream = plan.settings.stream and not any(needs_default_stream(step, job.binary) for step in plan.steps)
        with (
            backend.load(job.binary, plan.launches, own_stream, bool(plan.python_functions)) as program,
            self._python() as python,
        ):
            guard_bytes = 0 if job.for_a_tool else GUARD_BYTES
            placement = Placement(plan, backend.memory, program, self._rig.workspace, guard_bytes, slot)
            if program.watcher:
                _show_buffers(program.watcher, plan, placement)
            refill = Refill(plan, backend.memory, placement, inputs, poison, program.watcher, python)
            started = time.perf_counter()
            load = Load(job, self._rig, program, placement, refill, python)
            setup_ms = load.set_up()
            self.setup_ms = self.setup_ms or setup_ms
            try:
                if python:
                    is_for_timing = backend.meters and not job.for_a_tool and python.outline is None
                    load.warm_up(_WARMING_PASSES if is_for_timing else 1)
                    self.warming_s = time.perf_counter() - started
                yield load
            except PointFailure:
                # What setup allocated would be lost to the points that follow. The first failure is the one to report.
                with suppress(PointFailure):
                    load.tear_down()
                raise
            load.tear_down()


def _show_buffers(watcher: Watcher, plan: Plan, placement: Placement) -> None:
    asked = Thoroughness.WHILE_QUICK if plan.settings.verify else Thoroughness.BOUNDS_ONLY
    watcher.watch(
        {name: placement.regions[name] for name, buffer in plan.buffers.items() if not buffer.symbol},
        [buffer.name for buffer in plan.inputs if buffer.role == "in"],
        Thoroughness.AT_ANY_SIZE if plan.settings.sanitize else asked,
    )
