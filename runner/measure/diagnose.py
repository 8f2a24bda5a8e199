"""Checks a point's passes on its first case, and runs further ones to find out why a check has failed."""

import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from runner.backends.protocol import Array, Backend, Launched, Operation, Pending, Resources, Timer, Watcher
from runner.measure.buffers import LATER_GUARDS
from runner.measure.cases import Case, Cases
from runner.measure.generators import FILLERS, Poison
from runner.measure.job import Job, Mode, Outcome
from runner.measure.loaded import LoadedKernel
from runner.measure.output import printf_muted
from runner.measure.python_steps import PythonSteps
from runner.measure.verify.findings import DependsOnPoison, OnlyLater, StrayStream, WroteOutside
from runner.measure.verify.verifier import are_alike
from runner.results.warnings import RowWarning, WarningKind
from runner.spec.dtypes import NOT_IN_NUMPY
from runner.spec.errors import Crashed, Finding, Invalid, PointFailure, Reported, Skipped, Status, Wrong
from runner.usercode.autotuning import Tuning
from runner.usercode.extensions import is_in_an_extension
from runner.usercode.libraries import uses_other_compilers

if TYPE_CHECKING:
    from runner.usercode.torch_guards import StrayWrite

_MOST_STRAYS = 3
# Without a GPU, a pass over more than this is too slow to spend on more than the two poisons that matter most.
_SMALL_BYTES = 2**18
_ONLY_SOME_BLOCKS = "only the first and the last blocks were checked for races; sanitize=true checks them all"
_MAY_MATTER = "Its value changed no result on this input. If the race is meant, say allow_races: true"


class Checker:
    """Its methods raise Wrong, and it gathers the rest of the Outcome. The last of `poisons` is the final pass's."""

    def __init__(self, job: Job, backend: Backend, cases: Cases) -> None:
        self._job, self._backend, self._cases, self._settings = job, backend, cases, job.plan.settings
        is_small = sum(buffer.nbytes for buffer in job.plan.buffers.values()) <= _SMALL_BYTES
        is_thorough = (backend.meters or is_small or self._settings.sanitize) and job.mode is not Mode.WATCH
        self.poisons = list(Poison) if is_thorough else [Poison.HIGHEST, Poison.LOWEST]
        self.warnings: list[RowWarning] = []
        # Added to the message, should the device fault now.
        self.crash_hints: tuple[Finding, ...] = ()
        # Its deviation and its arrays are the point's: the first case, unless only the second is wrong.
        self._reported = cases.first
        self.weak_checks: list[Finding] = []
        self._resources: list[Resources | None] = []
        self._launches: list[list[Launched]] = []
        self._tuning: Tuning | None = None
        self._config_count = self._verified_configs = 0
        self._cpu_ms: float | None = None
        self._warming_s, self._threads_reversed = 0.0, False
        self._watcher: Watcher | None = None
        self._harmless_races: list[Finding] = []
        # Another poison may yet show that they matter, in a pass that is not watched.
        self._first_unwritten_reads: list[Finding] = []

    def passed(self) -> Outcome:
        first, second = self._cases.first, self._cases.second
        doubts = first.doubts | (second.doubts if second and second.is_binding else {})
        findings = (*self.weak_checks, *doubts)
        return Outcome(
            Status.UNVERIFIED if findings else Status.OK,
            findings,
            first.deviation,
            cpu_ms=self._cpu_ms,
            resources=self._resources,
            launches=self._launches,
            tuning=self._tuning,
            config_count=self._config_count,
            verified_configs=self._verified_configs,
            is_watched=self._is_watched,
            warnings=tuple(dict.fromkeys(self.warnings)),
            warming_s=self._warming_s,
        )

    def failed(self, wrong: Wrong) -> Outcome:
        findings, deviation = self._with_suspects(wrong), self._reported.deviation
        is_watched = self._is_watched or (not self._backend.device.is_gpu and isinstance(findings[0], Reported))
        return Outcome(
            Status.WRONG,
            findings,
            deviation,
            resources=self._resources,
            launches=self._launches,
            tuning=self._tuning,
            is_watched=is_watched,
        )

    @property
    def _is_watched(self) -> bool:
        has_kernels = self._job.binary.modules or any(self._launches)
        return bool(self._watcher and self._settings.verify and has_kernels)

    def explained(self, crash: Crashed) -> Crashed:
        return Crashed(*self._with_suspects(crash), *self.crash_hints)

    def _with_suspects(self, failure: PointFailure) -> tuple[Finding, ...]:
        """A race is the likely cause of wrong values, so it comes first."""
        names_its_line = isinstance(failure, Wrong) and isinstance(failure.findings[0], Reported)
        if names_its_line or not self._watcher:
            return failure.findings
        races = [race for race in self._watcher.races if race not in self._harmless_races]
        unwritten = [] if races else self._first_unwritten_reads or self._watcher.unwritten_reads
        return *races, *failure.findings, *unwritten

    def begin_comparing(
        self, loaded: LoadedKernel, poison: Poison | None = None, is_a_sample: bool = False
    ) -> Pending[None]:
        """The outputs of the latest pass, which may still be queued. Given the `poison`, a finding says if it shows."""
        case = loaded.case
        pending = self._cases.verifier(case).begin(loaded.buffers, poison, is_a_sample)

        def finish() -> None:
            case.record(verdict := pending())
            if not verdict.findings:
                return
            if case.is_binding and (reason := self.excuse(loaded, case)):
                raise Skipped(reason)
            raise Wrong(*verdict.findings)

        return finish

    def excuse(self, loaded: LoadedKernel, case: Case) -> Finding | None:
        excuses = self._job.excuses
        return excuses.for_mismatch(self._cases.verifier(case), loaded.buffers) if excuses else None

    def check(self, loaded: LoadedKernel, poison: Poison | None = None, guards: bool = True) -> None:
        """Of a pass on the first case."""
        with self._keeping_if_wrong(loaded):
            if guards:
                loaded.check_guards()
            self.begin_comparing(loaded, poison)()

    def begin_quick_check(self, loaded: LoadedKernel) -> Pending[None]:
        """Of a pass on the first case that is still queued. It checks nothing unless the device can."""
        if not self._cases.verifier(loaded.case).is_quick:
            return lambda: None
        return self._keeping_if_wrong(loaded)(self.begin_comparing(loaded, is_a_sample=True))

    @contextmanager
    def _keeping_if_wrong(self, loaded: LoadedKernel) -> Iterator[None]:
        try:
            yield
        except Wrong:
            self.report(self._cases.first, self.outputs_to_keep(loaded))
            raise

    def outputs_to_keep(self, loaded: LoadedKernel) -> dict[str, Array]:
        return _copies(loaded.buffers.read_outputs()) if self._job.keep_in else {}

    def report(self, case: Case, outputs: dict[str, Array]) -> None:
        """Makes this case the one that the row describes."""
        self._reported = case
        if self._job.keep_in:
            reference = self._cases.verifier(case).reference
            _save_arrays(self._job.keep_in, outputs, reference.arrays if reference else {})

    @contextmanager
    def after_a_right_pass(self, loaded: LoadedKernel) -> Iterator[None]:
        """A failure within this says that the first pass was right."""
        try:
            yield
        except Wrong as wrong:
            has_calls = any(bound.fence for bound in loaded.steps)
            raise Wrong(*wrong.findings, OnlyLater(self._threads_reversed, has_calls)) from None

    def check_first_pass(self, loaded: LoadedKernel) -> None:
        first = self._cases.first
        self._resources, self._watcher = [bound.resources for bound in loaded.steps], loaded.watcher
        reference = self._cases.verifier(first).reference
        # What python steps print was shown as they warmed up.
        with printf_muted(self._job.transcript) if loaded.python else nullcontext():
            self._launches = loaded.run(first, self.poisons[0], loaded.queue_and_list)
        self._tuning = loaded.python.tuning if loaded.python else None
        self.check(loaded, self.poisons[0])
        self.report(first, self.outputs_to_keep(loaded))
        self._cpu_ms = reference.cpu_ms if reference else None

    def find_weak_checks(self, loaded: LoadedKernel) -> None:
        self.weak_checks = self._cases.verifier(loaded.case).weak_checks(loaded.buffers)

    def try_suspect_reads(self, loaded: LoadedKernel) -> None:
        """A read that races, or finds nothing written, is a fault if what it gets can move a result."""
        if not (self._watcher and self._settings.verify):
            return
        if not self._watcher.review_pass() and self._job.mode is not Mode.WATCH:
            self.warnings.append(RowWarning(WarningKind.PARTLY_WATCHED, _ONLY_SOME_BLOCKS))
        self.warnings += (RowWarning(WarningKind.BROKEN_RULE, str(rule)) for rule in self._watcher.broken_rules)
        self._first_unwritten_reads = self._watcher.unwritten_reads
        if self._watcher.races or self._watcher.unwritten_reads:
            self._corrupt_suspect_reads(loaded, self._watcher)

    def _corrupt_suspect_reads(self, loaded: LoadedKernel, watcher: Watcher) -> None:
        first, plan = self._cases.first, self._job.plan
        races, undropped, unwritten = watcher.races, watcher.undropped_races, watcher.unwritten_reads
        # With nothing to verify by, the outputs are held to those of the pass that was watched.
        before = None if plan.reference or plan.check else _copies(loaded.buffers.read_outputs())

        def is_unmoved(filler: int | None) -> bool:
            try:
                loaded.run(first, loaded.poison, filler=filler)
                self.check(loaded, guards=False)
            except (Wrong, Crashed):
                return False
            return before is None or are_alike(plan, loaded.buffers.read_outputs(), before)

        with watcher.corrupting_reads():
            matters = not all(map(is_unmoved, FILLERS))
        # Unverified outputs may also move by themselves, as those of a kernel that keeps a state do.
        if matters and (before is None or is_unmoved(None)):
            # What went wrong was the runner's own doing, and says nothing more.
            raise Wrong(*(races or unwritten))
        if undropped and not any(warning.kind == WarningKind.RACE for warning in self.warnings):
            self.warnings += (RowWarning(WarningKind.RACE, f"{race}. {_MAY_MATTER}") for race in undropped)
        self._harmless_races += races

    def try_other_poisons(self, loaded: LoadedKernel) -> float:
        """Returns the seconds of the quickest pass."""
        loaded.buffers.fill_guards(LATER_GUARDS)
        poisons, seconds = self.poisons[1:-1], []
        if watcher := self._watcher:
            watcher.reverse_threads()
            self._threads_reversed = True
            # Some races show in only one of the two orders.
            poisons = poisons or self.poisons[:1] * watcher.is_watching
        for poison in poisons:
            started = time.perf_counter()
            self.check_later_pass(loaded, poison)
            seconds.append(time.perf_counter() - started)
        if poisons and watcher and watcher.races:
            self._corrupt_suspect_reads(loaded, watcher)
        return min(seconds, default=0.0)

    def check_later_pass(self, loaded: LoadedKernel, poison: Poison, guards: bool = False) -> None:
        """Runs one on the first case."""
        first = self._cases.first
        try:
            with self.after_a_right_pass(loaded):
                loaded.run(first, poison)
                self.check(loaded, guards=guards)
        except Wrong as wrong:
            if self.passes(loaded, first, self.poisons[0]) and not self.passes(loaded, first, poison):
                raise Wrong(*wrong.findings[:-1], DependsOnPoison(self.poisons[0], poison)) from None
            raise

    def passes(self, loaded: LoadedKernel, case: Case, poison: Poison) -> bool:
        """Runs a pass from freshly loaded inputs, and records nothing."""
        loaded.put_inputs(case)
        try:
            loaded.run(case, poison)
        except Wrong:
            return False
        return self._cases.verifier(case).accepts(loaded.buffers)

    def check_python_steps(self, loaded: LoadedKernel) -> None:
        if not loaded.python:
            return
        self._warming_s, backend = loaded.warming_s, self._backend
        self.warnings += sorted(loaded.python.warnings, key=str)
        if self._watcher and self._settings.sanitize and self._job.mode is Mode.MEASURE and not self._is_watched:
            reason = "without a GPU, sanitize=true sees only kernels in CUDA C++ and Triton"
            self.warnings.append(RowWarning(WarningKind.PYTHON_UNWATCHED, reason))
        if self._job.plan.is_a_tasks_candidate and self._calls_only_pytorch(loaded.python):
            self.warnings.append(RowWarning(WarningKind.ONLY_PYTORCH, "it only calls PyTorch's own operators"))
        if self._settings.verify:
            self._guard_allocations(loaded, loaded.python)
            self._try_other_configs(loaded, loaded.python)
        if backend.device.is_gpu and backend.meters and self._settings.verify:
            self._check_streams(loaded, backend.meters.timer)

    def _calls_only_pytorch(self, python: PythonSteps) -> bool:
        names = {launch.name for own in self._launches for launch in own}
        if python.tuning.kernels or uses_other_compilers():
            return False
        # A GPU lists PyTorch's launches too, or none at all. An empty name is in any extension.
        return not is_in_an_extension(names or [""]) if self._backend.device.is_gpu else not names

    def _guard_allocations(self, loaded: LoadedKernel, python: PythonSteps) -> None:
        """The guards may themselves make a step fail, as by taking memory. That pass then shows nothing."""

        def queue(guards: AbstractContextManager[list["StrayWrite"]]) -> None:
            with guards as strays:
                loaded.queue_and_wait(replace(bound, collect=None) for bound in loaded.steps)
            if strays:
                raise Wrong(*(WroteOutside(stray.tensor, stray.index, stray.count) for stray in strays[:_MOST_STRAYS]))

        if guards := python.arrays.guarding():
            # What is guarded fits in none of the blocks that earlier passes have freed.
            python.arrays.release_if_much()
            with python.forcing(python.tuning.forced), suppress(Invalid, Skipped):
                loaded.run(self._cases.first, self.poisons[0], partial(queue, guards))

    def _try_other_configs(self, loaded: LoadedKernel, python: PythonSteps) -> None:
        """One autotuner at a time, so that a fault is one config's. It goes on for as long as one pass may take."""
        tuning, ends = python.tuning, time.monotonic() + (self._job.pass_limit or self._settings.timeout)
        others = [(name, words) for name, own in tuning.offered.items() for words in own if words != tuning.taken[name]]
        self._verified_configs, self._config_count = len(tuning.offered), len(tuning.offered) + len(others)
        for name, words in takewhile(lambda _: time.monotonic() < ends, others):
            with python.forcing({name: words}):
                if self._watcher:
                    self._watcher.watch_again()
                loaded.run(self._cases.first, self.poisons[0])
                if tuning.taken[name] != words:
                    self._config_count -= 1
                    continue
                self.check(loaded, self.poisons[0])
                self.try_suspect_reads(loaded)
                self._guard_allocations(loaded, python)
                self._verified_configs += 1

    def _check_streams(self, loaded: LoadedKernel, timer: Timer) -> None:
        """Timed passes tie all streams together. So a step that does not is right here, and wrong in a program."""
        # A step that synchronises outlasts the hold, and need not wait for the current stream in any other way.
        for held in (True, False):
            if loaded.run(loaded.case, loaded.poison, partial(_queue_untied, loaded, timer, held)):
                break
        try:
            self.check(loaded, guards=False)
        except Wrong as wrong:
            loaded.run(loaded.case, loaded.poison)
            self.check(loaded, guards=False)
            raise Wrong(StrayStream(), *wrong.findings[:1]) from None


def _copies(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name: array.copy() for name, array in arrays.items()}


def _queue_untied(loaded: LoadedKernel, timer: Timer, held: bool) -> bool:
    """Work that starts early finds no inputs, and work that ends late is undone. False if the hold ran out."""
    backend, regions = loaded.backend, loaded.buffers.regions
    memory, inputs = backend.memory, [buffer.name for buffer in loaded.plan.inputs if not buffer.symbol]
    outputs = [loaded.buffers.result(buffer.name) for buffer in loaded.plan.outputs]
    copies = [(memory.allocate(output.nbytes), output) for output in outputs]
    for name in inputs if held else ():
        memory.fill(regions[name], b"\0")
    operations: list[Operation] = [
        *(partial(memory.copy, regions[name], loaded.case.inputs.on_device(name)) for name in inputs),
        *(replace(bound, fence=None) if bound.step.python_function else bound for bound in loaded.steps),
        *(partial(memory.copy, copy, output) for copy, output in copies),
    ]
    backend.wait()
    was_held = timer.time([operations], held)() is not None
    backend.wait()
    for copy, output in copies:
        memory.copy(output, copy)
    backend.wait()
    return was_held


def _save_arrays(folder: Path, got: Mapping[str, Array], expected: Mapping[str, Array]) -> None:
    for kind, arrays in (("got", got), ("expected", expected)):
        for name, array in arrays.items():
            path = folder / f"{name.replace('/', '_')}.{kind}.npy"
            try:
                # The format has only NumPy's own types; float32 holds each value of the others exactly.
                np.save(path, array.astype(np.float32) if array.dtype.name in NOT_IN_NUMPY else array)
            except OSError as error:
                raise Invalid(f"keep=true: cannot write {path}: {error}") from None
