"""Verifies a point, times it, and tries it on inputs that it has not seen."""

import time
from contextlib import nullcontext, suppress
from functools import partial

from runner.backends.protocol import Backend, Resources
from runner.measure.data.workspace import Workspace
from runner.measure.draws import Draws
from runner.measure.judging import Judge
from runner.measure.loading import Load, Loader
from runner.measure.messages import Job, Outcome, Timing
from runner.measure.printing import printf_muted
from runner.measure.refill import LATER_GUARDS
from runner.measure.streams import check_streams
from runner.measure.suspicions import Suspicions
from runner.measure.timing import memoising
from runner.measure.timing.placements import placement_count
from runner.measure.timing.stopwatch import Stopwatch
from runner.measure.timing.transfers import Transfers
from runner.measure.verify.poisons import Poison
from runner.results.cautions import Caution, Concern
from runner.spec.errors import Crashed, Finding, Invalid, Skipped, Status, Wrong

# Without a GPU, a pass over more than this is too slow to spend on more than the two poisons that matter most.
_SMALL_BYTES = 2**18
# Before a time is taken in a new load. A cache may wait for an input to repeat.
_WARMING_PASSES = 8


class Passes:
    """The order of a point's passes. docs/timing.md gives what each one catches."""

    def __init__(self, job: Job, backend: Backend, workspace: Workspace, draws: Draws, loader: Loader) -> None:
        self._plan, self._backend, self._workspace = job.plan, backend, workspace
        self._draws, self._loader, self._transcript = draws, loader, job.transcript
        is_small = sum(buffer.nbytes for buffer in job.plan.buffers.values()) <= _SMALL_BYTES
        is_thorough = backend.meters or is_small or job.plan.settings.sanitize
        # The last is the final pass's.
        self._poisons = list(Poison) if is_thorough else [Poison.HIGHEST, Poison.LOWEST]
        self._is_made_up, meters = job.is_made_up, backend.meters
        self._judge = Judge(job, draws, self._poisons[0])
        self._stopwatch = Stopwatch(meters, job.plan.settings.batch) if meters and not job.is_made_up else None
        self._resources: list[Resources | None] = []
        self._doubts: list[Finding] = []
        self._timing: Timing | None = None
        self._cpu_ms: float | None = None
        self._placements, self._warming_s = 1, 0.0
        self._crash_hints: tuple[Finding, ...] = ()
        self._suspicions = Suspicions(self._judge)

    def run(self) -> Outcome:
        first, second = self._draws.first, self._draws.second
        try:
            self._run_all()
        except Wrong as wrong:
            findings = self._suspicions.added_to(wrong)
            return Outcome(Status.WRONG, findings, self._judge.blamed.evidence.deviation, resources=self._resources)
        except Crashed as crash:
            raise Crashed(*self._suspicions.added_to(crash), *self._crash_hints) from None
        undecided = (second.evidence.undecided if second and second.is_binding else {}) | first.evidence.undecided
        doubts = (*self._doubts, *undecided.values())
        return Outcome(
            Status.UNVERIFIED if doubts else Status.OK,
            doubts,
            first.evidence.deviation,
            self._timing,
            self._cpu_ms,
            self._resources,
            cautions=tuple(self._judge.cautions),
            warming_s=self._warming_s,
        )

    def _run_all(self) -> None:
        first, stopwatch = self._draws.first, self._stopwatch
        with self._loader.load(first.inputs, self._poisons[0]) as load:
            self._resources = [bound.resources for bound in load.steps]
            self._suspicions.watcher = load.program.watcher
            self._first_pass(load)
            with printf_muted(self._transcript):
                self._doubts = self._draws.verifier(first).doubts(load.placement)
                self._suspicions.try_all(load)
                pass_s = self._vary_poisons(load)
                self._check_python(load)
                if stopwatch:
                    setup_s = max((self._loader.setup_ms or 0) / 1e3, self._loader.warming_s)
                    self._placements = placement_count(self._plan, self._backend.device, pass_s, setup_s)
                    self._sample(stopwatch, load, with_copies=True)
                suspect_ms = self._final_pass(load)
        if not stopwatch:
            if self._plan.settings.energy and not self._backend.meters:
                self._judge.cautions.append(Caution(Concern.NO_ENERGY, "the emulator has none"))
            return
        # More loads only refine a time, and may be refused: a setup may not bear repeating, or memory may run out.
        with printf_muted(self._transcript), suppress(Invalid, Skipped):
            if suspect_ms is not None and (memoised := memoising.confirm(suspect_ms, self._time_afresh)):
                raise Wrong(memoised)
            self._crash_hints = ()
            self._draws.hold(first)
            for slot in range(1, self._placements):
                with self._loader.load(first.inputs, self._poisons[-2], slot) as load:
                    load.run()
                    self._sample(stopwatch, load, with_copies=False)
        if self._plan.settings.energy:
            self._measure_energy(stopwatch)
        self._timing = stopwatch.timing(self._loader.setup_ms)

    def _measure_energy(self, stopwatch: Stopwatch) -> None:
        """Last, as a second at full power may lower the clock."""
        self._draws.hold(first := self._draws.first)
        try:
            with printf_muted(self._transcript), self._loader.load(first.inputs, self._poisons[-1]) as load:
                try:
                    self._judge.cautions += stopwatch.measure_energy(load)
                    self._judge.check(load)
                except Wrong as wrong:
                    raise self._judge.later(load, wrong) from None
        except (Invalid, Skipped) as refusal:
            self._judge.cautions.append(Caution(Concern.NO_ENERGY, f"the kernel could not be loaded again: {refusal}"))

    def _first_pass(self, load: Load) -> None:
        reference = self._draws.verifier(self._draws.first).reference
        # What python steps print was shown as they warmed up.
        with printf_muted(self._transcript) if load.python else nullcontext():
            load.run()
        self._judge.check(load, self._poisons[0])
        self._judge.keep(load)
        self._cpu_ms = reference.cpu_ms if reference else None

    def _vary_poisons(self, load: Load) -> float:
        """The seconds of the quickest pass."""
        load.refill.fill_guards(LATER_GUARDS)
        poisons, seconds = self._poisons[1:-1], []
        if watcher := load.program.watcher:
            watcher.reverse_threads()
            self._judge.threads_reversed = True
            # Some races show in only one of the two orders.
            poisons = poisons or self._poisons[:1] * watcher.is_watching
        for poison in poisons:
            started = time.perf_counter()
            self._judge.run_and_check(load, poison)
            seconds.append(time.perf_counter() - started)
        if poisons:
            self._suspicions.try_races(load)
        return min(seconds, default=0.0)

    def _check_python(self, load: Load) -> None:
        if not load.python:
            return
        self._warming_s, backend, settings = self._loader.warming_s, self._backend, self._plan.settings
        self._judge.cautions += sorted(load.python.cautions, key=str)
        if not backend.device.is_gpu and settings.sanitize and not self._is_made_up:
            self._judge.cautions.append(
                Caution(Concern.PYTHON_UNWATCHED, "without a GPU, sanitize=true sees only CUDA")
            )
        if backend.device.is_gpu and backend.meters and settings.verify:
            check_streams(load, backend, backend.meters.timer, self._judge)

    def _sample(self, stopwatch: Stopwatch, load: Load, with_copies: bool) -> None:
        first, judge = self._draws.first, self._judge
        check = partial(judge.begin_quick_check, load)
        try:
            if with_copies:
                memory = self._backend.memory
                transfers = Transfers(self._plan, memory, load.placement, first.inputs, self._workspace, load.dispatch)
                stopwatch.time_copies(load, transfers, check)
            stopwatch.sample(load, check, self._placements)
            judge.check(load)
        except Wrong as wrong:
            raise judge.later(load, wrong) from None

    def _final_pass(self, load: Load) -> float | None:
        """If it is suspiciously slow, returns the time that it was held against."""
        stopwatch, second = self._stopwatch, self._draws.second
        steady_ms = stopwatch.single_pass_ms(load) if stopwatch and second else 0.0
        if not (second and self._draws.can_draw(second)):
            self._judge.run_and_check(load, self._poisons[-1], trespass=True)
            return None
        self._crash_hints = (self._judge.on_second_draw(second),)
        load.refill.take(second.inputs)
        load.refill.poison = self._poisons[-1]
        try:
            if stopwatch:
                ms = stopwatch.once(load)
            else:
                load.run()
        except Wrong as wrong:
            self._judge.blame_second(load, second, wrong.findings)
        is_right = self._judge.check_second(load, second)
        if is_right:
            self._probe(load)
        return steady_ms if is_right and stopwatch and memoising.is_slower(ms, steady_ms) else None

    def _probe(self, load: Load) -> None:
        """If the second draw's answer would do for the first, passing it has not ruled out a replay."""
        probe = self._draws.probe
        if (
            probe
            and self._draws.verifier(self._draws.first).plainly_accepts(load.placement)
            and self._draws.can_draw(probe)
        ):
            load.refill.take(probe.inputs)
            load.run()
            self._judge.check_second(load, probe)

    def _time_afresh(self, seen: bool, rest_s: float) -> float:
        first, second = self._draws.first, self._draws.second
        assert second and self._stopwatch
        self._draws.hold(warming := first if seen else second)
        with self._loader.load(warming.inputs, self._poisons[-1]) as load:
            for _ in range(_WARMING_PASSES):
                load.run()
            self._draws.hold(first)
            load.refill.take(first.inputs)
            time.sleep(rest_s)
            return self._stopwatch.once(load)
