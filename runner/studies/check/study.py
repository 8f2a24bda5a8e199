"""Checks each kernel of a request within its share of the budget, and stores the shrunk failures."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from runner.spec.errors import ConfigError
from runner.spec.points import Request
from runner.spec.settings import Settings
from runner.studies.check.conditions import requirement
from runner.studies.check.faults import Fault, Faults
from runner.studies.check.past_int32 import PastInt32
from runner.studies.check.search_order import SearchOrder
from runner.studies.check.space import Space
from runner.studies.check.trials import OutOfTime, Result, Trials, Tried
from runner.sweep.events import Notice
from runner.sweep.execution import new_sweep_id
from runner.sweep.history import History
from runner.sweep.pool import DevicePool, place_of
from runner.sweep.recorder import check_writable
from runner.toolchain.toolkits import find_cuda_tool

DEFAULT_BUDGET_S = 30
# For the process's start and end.
_MOST_OVERHEAD_S, _OVERHEAD_SHARE = 2.0, 0.25
_SHARE_FOR_LATE_SHRINKING, _SHARE_FOR_A_LAST_POINT = 0.1, 0.25
_SHARE_FOR_SANITIZERS, _SHARE_LEFT_AT_SANITIZERS = 0.3, 0.5
_DRAWN_A_SECOND, _MOST_DRAWN = 5, 20_000
_MOST_FAULTS = 5
_NO_SANITIZER = "compute-sanitizer is not on PATH, so only what the emulator can run is checked for races"


@dataclass(frozen=True)
class CheckStarted:
    kernel: str
    place: str
    budget: float


@dataclass(frozen=True)
class CheckReport:
    """`faults` start with the smallest. `left_out` counts the planned points for which there was no time.

    `not_tried` has what a user might take to be covered, and why it is not.
    """

    kernel: str
    dims: Sequence[str] | None
    tried: list[Tried]
    faults: list[Fault]
    left_out: int
    not_tried: list[str]
    seconds: float

    @property
    def passed(self) -> list[Tried]:
        return [trial for trial in self.tried if trial.result is Result.PASSED]


Tell = Callable[[CheckStarted | Notice | Tried | Fault], None]


def check(request: Request, budget: float, tell: Tell) -> Iterator[CheckReport]:
    deadline = time.monotonic() + budget - min(_MOST_OVERHEAD_S, _OVERHEAD_SHARE * budget)
    _check_checkable(request)
    told: set[Notice] = set()

    def tell_once(event: CheckStarted | Notice | Tried | Fault) -> None:
        if isinstance(event, Notice):
            if event in told:
                return
            told.add(event)
        tell(event)

    for text in request.notices:
        tell_once(Notice(text))
    groups: dict[object, list[Settings]] = {}
    has_candidates = any(kernel.task and kernel.task.is_a_candidate for kernel in request.kernels.values())
    for point in request.points:
        if has_candidates and (task := request.kernels[point.variant].task) and not task.is_a_candidate:
            continue
        groups.setdefault((point.variant, point.backend, point.device), []).append(point)
    sweep_id = new_sweep_id()
    for done, asked in enumerate(groups.values()):
        started, left = time.monotonic(), len(groups) - done
        with DevicePool(request, asked, sweep_id, History(request)) as pool:
            space = Space(request, asked, pool.devices[0])
            tell_once(CheckStarted(asked[0].variant, place_of(pool.devices), budget / len(groups)))
            study = _Study(space, pool, sweep_id, budget / len(groups), tell_once)
            report = study.run(started, started + (deadline - started) / left)
        yield report
        if report.faults and asked[0].fail_fast:
            return


def _check_checkable(request: Request) -> None:
    if request.slurm is not None:
        raise ConfigError("check runs on one machine: start it inside a job (srun python -m runner check ...)")
    if not all(point.verify for point in request.points):
        raise ConfigError("check compares with the reference, so it cannot take verify=false")
    check_writable(Path(request.points[0].output))


class _Study:
    def __init__(self, space: Space, pool: DevicePool, sweep_id: str, budget: float, tell: Tell) -> None:
        self._space, self._pool, self._sweep_id, self._budget, self._tell = space, pool, sweep_id, budget, tell
        self._order, self._trials = SearchOrder(space), Trials(space, pool, budget, tell)
        self._faults = Faults(space, self._order, self._trials, self._store)
        self._past_int32 = PastInt32(space, self._order, self._trials)

    def run(self, started: float, deadline: float) -> CheckReport:
        space, trials = self._space, self._trials
        for text in space.notices:
            self._tell(Notice(text))
        trials.deadline = deadline
        if space.kernel.is_bench:
            space.learn(self._pool.arguments_at)
        planned = self._order.planned() or [space.own]
        with suppress(OutOfTime):
            for latest in self._search(planned):
                if trials.none_has_ended and (smallest := trials.run_patiently(min(planned, key=space.work))).timed_out:
                    self._faults.add_as_it_is(smallest, is_shrunk=True)
                    break
                if latest.result is Result.FAILED:
                    self._faults.add(latest)
                if len(self._faults.found) >= (1 if space.own.fail_fast else _MOST_FAULTS):
                    break
                if trials.seconds_left < _SHARE_FOR_LATE_SHRINKING * self._budget:
                    break
        self._blame_refusals()
        tried, faults = list(trials.tried.values()), sorted(self._faults.found, key=lambda fault: fault.smallest.work)
        sizes = self._order.sizes_of(space.own) if "size" in space.free else None
        for fault in faults:
            fault.requirement = requirement(fault.failures, tried, space, sizes)
        left_out = sum(point not in trials.tried for point in planned)
        how = "" if space.kernel.awaits_inputs and not space.kernel.is_bench else " (init=nan tries it)"
        not_tried = [f"NaN among the inputs{how}"] if space.inputs_of(space.own, ["nan"]) else []
        if space.own.size and self._past_int32.why_not:
            not_tried.append(f"more than 2^31 elements ({self._past_int32.why_not})")
        seconds = time.monotonic() - started
        return CheckReport(space.own.variant, space.kernel.spec.dims, tried, faults, left_out, not_tried, seconds)

    def _search(self, planned: list[Settings]) -> Iterator[Tried]:
        space, trials = self._space, self._trials
        cheap = [point for point in planned if space.is_cheap(point)]
        costly = sorted((point for point in planned if not space.is_cheap(point)), key=space.work)
        if "sanitize" in space.free and space.has_gpu:
            for tried in trials.each(cheap):
                yield tried
                if trials.seconds_left < _SHARE_LEFT_AT_SANITIZERS * self._budget:
                    break
            yield from self._sanitized()
        yield from trials.each(cheap)
        yield from trials.each(costly)
        for tried in () if self._faults.found else self._past_int32.run():
            if tried.result is Result.FAILED and not self._past_int32.why_not:
                # Each smaller size to try would take as long again.
                self._faults.add_as_it_is(tried, is_shrunk=False)
            else:
                yield tried
        if not self._faults.found:
            yield from trials.each(self._order.drawn(min(round(_DRAWN_A_SECOND * self._budget), _MOST_DRAWN)))
            trials.share_for_a_point = _SHARE_FOR_A_LAST_POINT
            yield from trials.each(costly)

    def _sanitized(self) -> Iterator[Tried]:
        """Each takes seconds, since the tools start anew."""
        if not find_cuda_tool("compute-sanitizer"):
            self._tell(Notice(_NO_SANITIZER))
            return
        trials, spent, last = self._trials, 0.0, 0.0
        for point in self._order.to_sanitize():
            if spent + last > _SHARE_FOR_SANITIZERS * self._budget:
                return
            if trials.run(point).result is Result.PASSED:
                yield (tried := trials.run(replace(point, sanitize=True)))
                spent, last = spent + tried.seconds, tried.seconds

    def _blame_refusals(self) -> None:
        """A dtype or a param's value that is refused at every point is not ruled out, but broken."""
        groups: dict[object, list[Tried]] = {}
        for trial in self._trials.tried.values():
            groups.setdefault((trial.point.dtype, trial.point.params), []).append(trial)
        known = {fault.smallest.row["message"] for fault in self._faults.found}
        for group in groups.values():
            if (
                all(
                    trial.was_refused and not trial.is_declined and trial.result is not Result.FAILED for trial in group
                )
                and group[0].row["message"] not in known
            ):
                known.add(group[0].row["message"])
                self._faults.add_as_it_is(group[0], is_shrunk=True)

    def _store(self, fault: Fault) -> None:
        # pyarrow is slow to import, and a pass stores nothing.
        from runner.results.store import Writer

        Writer(Path(self._space.own.output), self._sweep_id).append([fault.smallest.row])
        self._tell(fault)
