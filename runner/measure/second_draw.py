"""The final pass of a point, on inputs that the kernel has not seen.

Every earlier pass has the same inputs. So a kernel could be right and quick by keeping its first answer, and only new
inputs show that. The final pass is on a second draw from the same generators, and can end in these ways:

- It gives the first draw's answer. The kernel replays that, and is wrong.
- It is wrong in another way. The pass also had a new poison, so the first draw is run with that poison before the new
  values get the blame. If `setup` reads the inputs, it is first run again on the new ones.
- It is right, but would do for the first draw too, as a mean of a million values does. That rules out no replay, so
  one more pass is on a narrower range of values, whose mean, least and greatest value all differ.
- It is right, but slow. The kernel may keep a cache that is keyed on its inputs, or the new values may only be harder.
  To tell which, the first draw is timed in new loads, in turn after passes on that draw and after passes on the other
  alone. The values are then the same, and only a cache can make the two times differ.

Inputs in [0, 1) hide many faults, such as fabsf in place of a ReLU. So where the YAML leaves an input's values open,
one more pass is on signed values. It counts only if the reference has an answer there that rounding does not swamp.
"""

import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import numpy as np

from runner.backends.protocol import Array
from runner.measure.buffers import LATER_GUARDS
from runner.measure.cases import Case, Cases
from runner.measure.diagnose import Checker
from runner.measure.generators import Poison
from runner.measure.job import Job
from runner.measure.loaded import LoadedKernel, Session, load
from runner.measure.output import quietly
from runner.measure.timing.timer import PointTimer
from runner.measure.verify.findings import Memoised, OnlyOnSecondDraw, OnlyOnSignedValues, Replayed
from runner.measure.verify.reference import Reference
from runner.results.warnings import RowWarning, WarningKind
from runner.spec.errors import Finding, Invalid, Wrong
from runner.spec.plan import Plan

_SHARE, _MARGIN_MS = 0.1, 0.0015
_ROUNDS = 12
# Some values draw more power than others, and the clock takes a moment to recover from them.
_REST_S = 0.05
# The median of this many outvotes one disturbed pass.
_ENOUGH_SEEN = 3
# Before a time is taken in a new load. A cache may wait for an input to repeat.
_WARMING_PASSES = 8
_SETUP_REMEDY = (
    "the steps rely on what it made of them, and that work is not in the time; "
    "move it to steps, or mark such a buffer redraw: false"
)


def run_final_pass(loaded: LoadedKernel, cases: Cases, checker: Checker, timer: PointTimer | None) -> float | None:
    """If it is right but suspiciously slow, returns the time that it was held against."""
    second, poison = cases.second, checker.poisons[-1]
    usual_ms = timer.single_pass_ms(loaded) if timer and second else 0.0
    if not (second and cases.can_draw(second)):
        checker.check_later_pass(loaded, poison, guards=True)
        return None
    checker.crash_hints = (_on_second_draw(loaded.plan, second),)
    try:
        if timer:
            ms = timer.time_once(loaded, second, poison)
        else:
            loaded.run(second, poison)
    except Wrong as wrong:
        _blame_the_values(loaded, cases, checker, second, wrong.findings)
    if not _check(loaded, cases, checker):
        return None
    if cases.narrow and cases.verifier(cases.first).plainly_accepts(loaded.buffers) and cases.can_draw(cases.narrow):
        loaded.run(cases.narrow, poison)
        _check(loaded, cases, checker)
    return usual_ms if timer and is_slower(ms, usual_ms) else None


def try_signed_values(loaded: LoadedKernel, cases: Cases, checker: Checker) -> None:
    if not (signed := cases.signed):
        return
    with quietly():
        if not _has_an_answer(cases, signed):
            return
    checker.crash_hints = (OnlyOnSignedValues(),)
    if _setup_sees_inputs(loaded.plan) and any(warning.kind == WarningKind.SETUP_WORKS for warning in checker.warnings):
        loaded.put_inputs(signed)
        loaded.tear_down()
        loaded.set_up()
    try:
        loaded.run(signed, loaded.poison)
        loaded.check_guards()
    except Wrong as wrong:
        if not loaded.plan.is_bench:
            raise Wrong(*wrong.findings, OnlyOnSignedValues()) from None
        checker.weak_checks += [*wrong.findings, OnlyOnSignedValues()]
        return
    with quietly(), suppress(Invalid):
        verifier = cases.verifier(signed)
        signed.record(verdict := verifier.begin(loaded.buffers)())
        if not verdict.findings or (is_rounding := verifier.is_rounding(loaded.buffers)):
            return
        if is_rounding is None or loaded.plan.is_bench:
            # A check function's own bounds may suit only values near 1, and a task does not ask for signed ones.
            checker.weak_checks += [*verdict.findings, OnlyOnSignedValues()]
            return
        checker.report(signed, checker.outputs_to_keep(loaded))
        raise Wrong(*verdict.findings, OnlyOnSignedValues())


def _has_an_answer(cases: Cases, case: Case) -> bool:
    """Values that are not finite are meant where the first case has them too, as under a mask."""
    if not cases.can_draw(case):
        return False
    if not (case.reference and cases.first.reference):
        return True
    if case.reference.hides_an_infinity():
        return False
    unfit = case.reference.kept("unfit", lambda: _places(case.reference))
    if not any(map(len, unfit.values())):
        return True
    cases.hold(cases.first)
    meant = _places(cases.first.reference)
    return all(np.isin(places, meant.get(name, [])).all() for name, places in unfit.items())


def _places(reference: Reference | None) -> dict[str, Array]:
    return {name: np.flatnonzero(unfit) for name, unfit in reference.unfit_values().items()} if reference else {}


def _findings(loaded: LoadedKernel, checker: Checker) -> tuple[Finding, ...]:
    try:
        loaded.check_guards()
        checker.begin_comparing(loaded)()
    except Wrong as wrong:
        return wrong.findings
    return ()


def _check(loaded: LoadedKernel, cases: Cases, checker: Checker) -> bool:
    """Just after a pass on new inputs. Whether it was right with nothing done again."""
    case, poison = loaded.case, loaded.poison
    if not (findings := _findings(loaded, checker)):
        return True
    kept = checker.outputs_to_keep(loaded)
    is_replay = (
        not cases.verifier(case).accepts(loaded.buffers)
        and cases.verifier(cases.first).accepts(loaded.buffers)
        # The true answer may be a constant, of which the reference gives only its own noise.
        and not checker.excuse(loaded, case)
    )
    if not (is_replay or case.is_binding):
        return False
    rests_on_setup = not is_replay and _setup_sees_inputs(loaded.plan) and not checker.passes(loaded, case, poison)
    if rests_on_setup:
        loaded.tear_down()
        loaded.set_up()
        loaded.run(case, poison)
        if not _findings(loaded, checker):
            checker.warnings.append(RowWarning(WarningKind.SETUP_WORKS, _SETUP_REMEDY))
            return False
    checker.report(case, kept)
    if is_replay:
        raise Wrong(Replayed())
    if rests_on_setup:
        raise Wrong(*findings, _on_second_draw(loaded.plan, case))
    return _blame_the_values(loaded, cases, checker, case, findings)


def _blame_the_values(
    loaded: LoadedKernel, cases: Cases, checker: Checker, case: Case, findings: tuple[Finding, ...]
) -> NoReturn:
    """Unless the first draw fails too: the pass had a new poison as well, and perhaps a new order of threads."""
    loaded.put_inputs(cases.first)
    loaded.buffers.fill_guards(LATER_GUARDS)
    checker.check_later_pass(loaded, loaded.poison, guards=True)
    raise Wrong(*findings, _on_second_draw(loaded.plan, case))


def _on_second_draw(plan: Plan, case: Case) -> Finding:
    same_generators = all(buffer.redraw in (None, buffer.init) for buffer in plan.inputs)
    return OnlyOnSecondDraw(f"seed={case.seed}" + ("" if same_generators else ", without init="))


def _setup_sees_inputs(plan: Plan) -> bool:
    return any(buffer.symbol or buffer.name in step.given_buffers for step in plan.setup for buffer in plan.inputs)


def check_for_a_cache(job: Job, session: Session, cases: Cases, timer: PointTimer, usual_ms: float) -> None:
    def time_in_a_new_load(seen: bool, rest_s: float) -> float:
        warming = cases.first if seen else cases.second
        assert warming
        with load(job, session, cases, warming, Poison.LOWEST) as loaded:
            for _ in range(_WARMING_PASSES):
                loaded.run(warming, Poison.LOWEST)
            loaded.put_inputs(cases.first)
            time.sleep(rest_s)
            return timer.time_once(loaded, cases.first, Poison.LOWEST)

    if cached := confirm(usual_ms, time_in_a_new_load):
        raise Wrong(cached)


def is_slower(ms: float, than_ms: float) -> bool:
    return ms > (1 + _SHARE) * than_ms + _MARGIN_MS


def confirm(steady_ms: float, time_afresh: Callable[[bool, float], float]) -> Memoised | None:
    """`time_afresh(seen, rest_s)` times the first draw in a new load, which has run on that draw or only on the other.

    Both times are of the same values, and a single quick pass on unseen ones clears the kernel.
    """
    seen: list[float] = []
    unseen: list[float] = []
    for _ in range(_ROUNDS):
        unseen.append(time_afresh(False, _REST_S if unseen else 0))
        if not is_slower(min(unseen), steady_ms):
            return None
        seen.append(time_afresh(True, _REST_S))
        if len(seen) >= _ENOUGH_SEEN and not is_slower(min(unseen), statistics.median(seen)):
            return None
    return Memoised(statistics.median(seen), statistics.median(unseen))
