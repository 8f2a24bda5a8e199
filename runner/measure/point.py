"""Runs one point in the worker: verifies, times, and verifies again."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from runner.backends.protocol import Backend, Meters, Program
from runner.measure.bind.binder import Binder
from runner.measure.data.inputs import Inputs
from runner.measure.data.workspace import Workspace
from runner.measure.dispatch import Dispatch, Watch
from runner.measure.keeping import save_arrays
from runner.measure.messages import Job, Outcome, Timing
from runner.measure.muting import printf_muted
from runner.measure.placement import GUARD_BYTES, Placement, memory_key
from runner.measure.refill import POISONS, Refill
from runner.measure.timing.sampler import Sampler
from runner.measure.timing.transfers import Transfers, transfers_key
from runner.measure.verify import trespass
from runner.measure.verify.findings import OnlyLater
from runner.measure.verify.reference import Reference
from runner.measure.verify.verifier import Verifier
from runner.spec.errors import PointFailure, Status, Wrong


def run_point(job: Job, backend: Backend, workspace: Workspace, watch: Watch) -> Outcome:
    """Raises a PointFailure for any verdict but ok, unverified and wrong."""
    plan = job.plan
    inputs = Inputs(plan, workspace, backend.memory)
    reference = Reference(plan, inputs, workspace) if plan.reference and plan.settings.verify else None
    memory = map(memory_key, plan.buffers.values())
    workspace.retain([*inputs.keys.values(), *memory, transfers_key(plan), reference and reference.key])
    with backend.load(job.binary, plan.settings.stream) as program:
        passes = _Passes(job, backend, program, inputs, workspace, watch)
        return passes.run_for_a_tool() if job.for_a_tool else passes.run(reference)


class _Passes:
    """The order of a point's passes."""

    def __init__(
        self, job: Job, backend: Backend, program: Program, inputs: Inputs, workspace: Workspace, watch: Watch
    ) -> None:
        self._job, self._plan, self._backend, self._program = job, (plan := job.plan), backend, program
        self._inputs, self._workspace = inputs, workspace
        self._placement = Placement(plan, backend.memory, program, workspace, 0 if job.for_a_tool else GUARD_BYTES)
        self._refill = Refill(plan, backend.memory, self._placement, inputs)
        self._dispatch = Dispatch(plan.settings.stream, backend.wait, watch)
        binder = Binder(backend, job.binary, program, self._placement, plan.buffers)
        self._setup, self._steps, self._teardown = map(binder.bind, (plan.setup, plan.steps, plan.teardown))

    def run_for_a_tool(self) -> Outcome:
        with printf_muted(), self._set_up():
            for bound in self._steps:
                with self._backend.profiled() if bound.step.timed else nullcontext():
                    self._dispatch.run([bound])
        return Outcome(Status.UNVERIFIED)

    def run(self, reference: Reference | None) -> Outcome:
        verifier = Verifier(self._plan, self._backend, self._placement, self._inputs, reference)
        resources = [bound.resources for bound in self._steps]
        try:
            with self._set_up() as setup_ms, self._kept(reference):
                self._dispatch.run(self._steps)
                self._check_all(verifier)
                timing = self._run_again(verifier, setup_ms)
        except Wrong as wrong:
            self._backend.wait()
            return Outcome(Status.WRONG, wrong.findings, verifier.deviation, resources=resources)
        status, findings = (Status.UNVERIFIED, (verifier.doubt,)) if verifier.doubt else (Status.OK, ())
        cpu_ms = reference.cpu_ms if reference else None
        return Outcome(status, findings, verifier.deviation, timing, cpu_ms, resources)

    @contextmanager
    def _set_up(self) -> Iterator[float | None]:
        """Leaves the buffers ready for a pass, and gives the milliseconds that the setup steps took."""
        self._refill.arm(POISONS[0])
        self._refill.reset()
        self._backend.wait()
        started = time.perf_counter()
        self._dispatch.run(self._setup)
        setup_ms = 1e3 * (time.perf_counter() - started)
        if self._setup:
            self._refill.reset()
        try:
            yield setup_ms if self._setup else None
        except PointFailure:
            # What setup allocated would be lost to the points that follow. The first failure is the one to report.
            with suppress(PointFailure):
                self._dispatch.run(self._teardown)
            raise
        self._dispatch.run(self._teardown)

    def _check_all(self, verifier: Verifier) -> None:
        if self._plan.settings.verify:
            trespass.check_guards(self._plan, self._backend.memory, self._placement, self._refill.guard_byte)
            trespass.check_inputs(self._plan, self._backend, self._placement, self._inputs)
            verifier.check(self._refill.poison)

    def _run_again(self, verifier: Verifier, setup_ms: float | None) -> Timing | None:
        meters, timing = self._backend.meters, None
        self._refill.arm(POISONS[1])
        threads_reversed = self._program.reverse_threads()
        try:
            with printf_muted():
                if meters:
                    timing = self._time(meters, verifier, setup_ms)
                else:
                    self._run_once()
                self._check_all(verifier)
        except Wrong as wrong:
            raise Wrong(*wrong.findings, OnlyLater(threads_reversed)) from None
        return timing

    def _run_once(self) -> None:
        self._refill.reset()
        self._dispatch.run(self._steps)

    def _time(self, meters: Meters, verifier: Verifier, setup_ms: float | None) -> Timing:
        def prepare() -> None:
            self._refill.reset()
            meters.l2.condition(self._plan.settings.l2, list(self._placement.regions.values()))

        def check() -> None:
            if verifier.is_quick:
                verifier.check(self._refill.poison)

        memory = self._backend.memory
        transfers = Transfers(self._plan, memory, self._placement, self._inputs, self._workspace, self._dispatch)
        h2d_ms, d2h_ms = transfers.copy_ms()
        end_to_end_ms = transfers.end_to_end_ms(self._steps, self._refill.reset, check)
        sampler = Sampler(self._plan, self._steps, self._dispatch, meters.timer, prepare, check)
        samples, steps_ms = sampler.measure()
        if not sampler.leaves_checkable_outputs:
            self._run_once()
        clock, conditions = meters.timer.take_clock_mhz(), meters.sensors.read()
        return Timing(samples, steps_ms, sampler.unheld, clock, conditions, h2d_ms, d2h_ms, end_to_end_ms, setup_ms)

    @contextmanager
    def _kept(self, reference: Reference | None) -> Iterator[None]:
        """Saves the arrays as the last check saw them, whether or not it passed."""

        def save() -> None:
            if self._job.keep_in:
                save_arrays(self._job.keep_in, self._placement.read_outputs(), reference.arrays if reference else {})

        try:
            yield
        except Wrong:
            save()
            raise
        save()
