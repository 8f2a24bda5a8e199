"""One load of a point's binary: its buffers placed, its steps bound and its setup done."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from runner.backends.protocol import Backend, Program, Thoroughness, Watcher
from runner.measure.bind.binder import Binder
from runner.measure.bind.call import needs_default_stream
from runner.measure.data.inputs import Inputs
from runner.measure.data.workspace import Workspace
from runner.measure.dispatch import Dispatch, Watch
from runner.measure.messages import Job
from runner.measure.placement import GUARD_BYTES, Placement
from runner.measure.refill import Refill
from runner.measure.verify import trespass
from runner.measure.verify.poisons import Poison
from runner.spec.errors import PointFailure
from runner.spec.plan import LaunchConfig, Plan


class Load:
    def __init__(
        self, job: Job, backend: Backend, program: Program, placement: Placement, refill: Refill, watch: Watch
    ) -> None:
        self.plan, self._backend = (plan := job.plan), backend
        self.program, self.placement, self.refill = program, placement, refill
        self.dispatch = Dispatch(plan.settings.stream, backend.wait, watch)
        binder = Binder(backend, job.binary, program, placement, plan.buffers)
        self._setup, self.steps, self._teardown = map(binder.bind, (plan.setup, plan.steps, plan.teardown))
        refill.restores = [each for bound in (*self._setup, *self.steps, *self._teardown) for each in bound.restores]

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
    """Loads come one after another, and none inherits the last one's state. `setup_ms` is the first one's."""

    def __init__(self, job: Job, backend: Backend, workspace: Workspace, watch: Watch) -> None:
        self._job, self._backend, self._workspace, self._watch = job, backend, workspace, watch
        self.setup_ms: float | None = None

    @contextmanager
    def load(self, inputs: Inputs, poison: Poison, slot: int = 0) -> Iterator[Load]:
        job, plan, backend = self._job, self._job.plan, self._backend
        own_stream = plan.settings.stream and not any(needs_default_stream(step, job.binary) for step in plan.steps)
        launches = [step for step in (*plan.setup, *plan.steps, *plan.teardown) if isinstance(step, LaunchConfig)]
        with backend.load(job.binary, launches, own_stream) as program:
            guard_bytes = 0 if job.for_a_tool else GUARD_BYTES
            placement = Placement(plan, backend.memory, program, self._workspace, guard_bytes, slot)
            if program.watcher:
                _show_buffers(program.watcher, plan, placement)
            refill = Refill(plan, backend.memory, placement, inputs, poison, program.watcher)
            load = Load(job, backend, program, placement, refill, self._watch)
            setup_ms = load.set_up()
            self.setup_ms = self.setup_ms or setup_ms
            try:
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
