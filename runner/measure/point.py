"""The whole of one point, in the worker: load, verify, time, and verify again. docs/timing.md gives the reasons."""

from contextlib import nullcontext, suppress
from dataclasses import replace

from runner.measure import second_draw
from runner.measure.cases import Cases
from runner.measure.diagnose import Checker
from runner.measure.generators import Poison
from runner.measure.job import Job, Mode, Outcome
from runner.measure.loaded import Session, load
from runner.measure.output import printf_muted
from runner.measure.timing.timer import PointTimer
from runner.measure.verify.reference import NotWrittenYet
from runner.results.lines import Access
from runner.results.warnings import RowWarning, WarningKind
from runner.spec.errors import Crashed, Invalid, Skipped, Status, Wrong


def run_point(job: Job, session: Session) -> Outcome:
    """Raises a PointFailure for any verdict but ok, unverified and wrong."""
    cases = Cases(job.plan, session.code, session.dataset, session.backend, session.workspace)
    if job.mode is Mode.UNDER_TOOL:
        return _run_under_tool(job, session, cases)
    checker, meters = Checker(job, session.backend, cases), session.backend.meters
    timer = PointTimer(job.plan, meters, checker) if meters and job.mode is Mode.MEASURE else None
    try:
        if job.mode is Mode.WATCH:
            return _watch(job, session, cases, checker)
        if job.excuses:
            job.excuses.check_cases(cases)
        _verify_and_time(job, session, cases, checker, timer)
    except Wrong as wrong:
        return checker.failed(wrong)
    except Crashed as crash:
        raise checker.explained(crash) from None
    except NotWrittenYet as draft:
        outcome = run_point(replace(job, plan=replace(job.plan, reference=None, check=None)), session)
        return replace(outcome, findings=draft.findings) if outcome.status is Status.UNVERIFIED else outcome
    if job.plan.settings.energy and not meters:
        checker.warnings.append(RowWarning(WarningKind.NO_ENERGY, "the emulator has none"))
    return replace(checker.passed(), timing=timer.timing() if timer else None)


def _verify_and_time(job: Job, session: Session, cases: Cases, checker: Checker, timer: PointTimer | None) -> None:
    """Raises Wrong at the first check that fails."""
    first, poisons = cases.first, checker.poisons
    with load(job, session, cases, first, poisons[0]) as loaded:
        checker.check_first_pass(loaded)
        with printf_muted(job.transcript):
            checker.find_weak_checks(loaded)
            checker.try_suspect_reads(loaded)
            pass_s = checker.try_other_poisons(loaded)
            checker.check_python_steps(loaded)
            if timer:
                timer.begin(loaded, pass_s, session.workspace)
            # Only new inputs show a kernel that replays or caches its answer.
            usual_ms = second_draw.run_final_pass(loaded, cases, checker, timer)
            second_draw.try_signed_values(loaded, cases, checker)
    if not timer:
        return

    # More loads only refine a time, and may be refused: a setup may not bear repeating, or memory may run out.
    with printf_muted(job.transcript), suppress(Invalid, Skipped):
        if usual_ms is not None:
            second_draw.check_for_a_cache(job, session, cases, timer, usual_ms)
        checker.crash_hints = ()
        for slot in range(1, timer.placements):
            with load(job, session, cases, first, poisons[-2], slot) as loaded:
                loaded.run(first, poisons[-2])
                timer.sample(loaded)

    # Last, as a second at full power may lower the clock.
    if job.plan.settings.energy:
        try:
            with printf_muted(job.transcript), load(job, session, cases, first, poisons[-1]) as loaded:
                timer.measure_energy(loaded)
        except (Invalid, Skipped) as refusal:
            reason = f"the kernel could not be loaded again: {refusal}"
            checker.warnings.append(RowWarning(WarningKind.NO_ENERGY, reason))


def _watch(job: Job, session: Session, cases: Cases, checker: Checker) -> Outcome:
    with printf_muted(job.transcript), load(job, session, cases, cases.first, checker.poisons[0]) as loaded:
        checker.check_first_pass(loaded)
        checker.try_suspect_reads(loaded)
        checker.try_other_poisons(loaded)
    return checker.passed()


def _run_under_tool(job: Job, session: Session, cases: Cases) -> Outcome:
    accesses: list[Access] = []

    def queue_one_by_one() -> None:
        for bound in loaded.steps:
            with session.backend.profiled() if bound.step.timed else nullcontext([]) as own:
                loaded.queue_and_wait([replace(bound, collect=None)])
            accesses.extend(own)
            if bound.collect:
                loaded.queue_and_wait([bound.collect])

    with printf_muted(job.transcript), load(job, session, cases, cases.first, Poison.ONES) as loaded:
        loaded.run(cases.first, Poison.ONES, queue_one_by_one, passes=len(loaded.steps))
    return Outcome(Status.UNVERIFIED, accesses=accesses)
