"""Runs a check's points, each once and none past the deadline, and says how each counts."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from itertools import zip_longest

from runner.backends.host import usable_cores
from runner.measure.job import Job, Mode
from runner.results.row import Row
from runner.spec.errors import FAILED, Finding, Status
from runner.spec.plan import Build
from runner.spec.settings import Settings
from runner.studies.check.excuses import MadeUpPoint
from runner.studies.check.space import Space
from runner.sweep.events import Evaluated, Notice
from runner.sweep.pool import DevicePool
from runner.sweep.watches import Which
from runner.toolchain.binary import Binary
from runner.usercode.calls import Refusal

# Shares of the budget: for one point, for the kernel's own, and for one pass before it is taken to hang.
_SHARE_FOR_A_POINT, _SHARE_FOR_THE_OWN, _SHARE_FOR_A_PASS = 1 / 30, 1 / 3, 1 / 15
_LEAST_PASS_LIMIT_S = 2
# A call may load a library, or have its kernels translated, in any pass.
_PATIENCE_WITH_CALLS = 5
_MARGIN = 4
_PATIENCE_WITH_THE_SMALLEST = 5


class OutOfTime(Exception):
    pass


class Result(Enum):
    PASSED = auto()
    FAILED = auto()
    PASSED_OVER = auto()


@dataclass(frozen=True)
class Tried:
    point: Settings
    row: Row
    findings: tuple[Finding, ...]
    result: Result
    work: float
    seconds: float

    @property
    def timed_out(self) -> bool:
        return bool(self.row["status"] == Status.TIMEOUT)

    def is_about_as_large_as(self, other: "Tried") -> bool:
        """In each dim too: a long, thin shape may fill its tiles with padding, and so cost far more than its work."""
        extents = zip_longest(self.point.size or (), other.point.size or (), fillvalue=1)
        return all(_MARGIN * own >= theirs for own, theirs in [(self.work, other.work), *extents])

    @property
    def is_declined(self) -> bool:
        """By an assert or a raise of the user's own Python."""
        return any(isinstance(finding, Refusal) for finding in self.findings)

    @property
    def was_refused(self) -> bool:
        """By an expression, the kernel's `inputs` or the compiler: a static_assert is a `require` in other words."""
        return self.row["status"] == Status.ERROR and "compiler" not in self.row


def _as_a_trial(job: Job, limit: float | None, made_up: MadeUpPoint | None, once: bool) -> Job:
    """A point that was made up gets no time, and is skipped if it is unfair to the kernel."""
    # Signed values get points of their own, so that a fault that needs them is known as such.
    buffers = {
        name: replace(buffer, tries_signed=False, redraw=None if once else buffer.redraw)
        for name, buffer in job.plan.buffers.items()
    }
    job = replace(job, pass_limit=limit, plan=replace(job.plan, buffers=buffers))
    return replace(job, mode=Mode.VERIFY, excuses=made_up) if made_up else job


class Trials:
    """`tell` hears of each point as it ends."""

    def __init__(self, space: Space, pool: DevicePool, budget: float, tell: Callable[[Notice | Tried], None]) -> None:
        self._space, self._pool, self._budget, self._tell = space, pool, budget, tell
        self.deadline = time.monotonic() + budget
        self.share_for_a_point = _SHARE_FOR_A_POINT
        self.tried: dict[Settings, Tried] = {}
        self._binaries: dict[tuple[str | None, Build], Future[Binary]] = {}
        self._largest: Tried | None = None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def each(self, points: Sequence[Settings]) -> Iterator[Tried]:
        """In their order, but for those that must wait for a compile meanwhile, and those that would take too long."""
        waiting = [point for point in points if point not in self.tried]
        while waiting:
            if self.seconds_left <= 0:
                raise OutOfTime
            compiling = self._compile_ahead(waiting)
            if point := next(filter(self._is_ready, waiting), None):
                waiting.remove(point)
                if point not in self.tried and self._is_affordable(point):
                    yield self.run(point)
            elif compiling:
                wait(compiling, self.seconds_left, FIRST_COMPLETED)
            else:
                return

    def _recipe(self, point: Settings) -> tuple[str | None, Build] | None:
        planned = self._space.plan_of(point)
        return (point.arch, planned.build) if planned else None

    def _is_ready(self, point: Settings) -> bool:
        recipe = self._recipe(point)
        return (
            not recipe or not self._is_affordable(point) or (recipe in self._binaries and self._binaries[recipe].done())
        )

    def _compile_ahead(self, points: Sequence[Settings]) -> list[Future[Binary]]:
        """Returns those that are under way."""
        compiling = [future for future in self._binaries.values() if not future.done()]
        for point in points:
            if len(compiling) >= usable_cores():
                break
            if self._is_affordable(point) and (started := self._start_compile(point)):
                compiling.append(started)
        return compiling

    def _start_compile(self, point: Settings) -> Future[Binary] | None:
        """None if it needs none, or if that might not end in time: the rest goes to what is compiled."""
        planned, recipe = self._space.plan_of(point), self._recipe(point)
        if not (planned and recipe) or recipe in self._binaries:
            return None
        finished = (future.result() for future in self._binaries.values() if future.done() and not future.exception())
        if 1.5 * max((binary.compile_s for binary in finished), default=0) > self.seconds_left:
            return None
        self._binaries[recipe] = self._pool.compile_ahead(planned)
        return self._binaries[recipe]

    def _foreseen_s(self, point: Settings) -> float:
        return self._largest.seconds * self._space.work(point) / self._largest.work if self._largest else 0

    def _is_affordable(self, point: Settings) -> bool:
        if self._space.is_cheap(point):
            return True
        share = _SHARE_FOR_THE_OWN if point in self._space.bases else self.share_for_a_point
        is_as_small_as_any = self._largest and all(
            self._space.work(point) <= trial.work for trial in self.tried.values()
        )
        return bool(is_as_small_as_any) or self._foreseen_s(point) <= min(share * self._budget, self.seconds_left)

    def binary_of(self, point: Settings) -> Binary | None:
        """If it has been compiled."""
        future = self._binaries.get(recipe) if (recipe := self._recipe(point)) else None
        return future.result() if future and future.done() and not future.exception() else None

    def run(self, point: Settings, once: bool = False) -> Tried:
        """With `once`, it is verified on one draw of its inputs."""
        if point in self.tried:
            return self.tried[point]
        self._start_compile(point)
        recipe = self._recipe(point)
        if recipe and (recipe not in self._binaries or wait([self._binaries[recipe]], self.seconds_left).not_done):
            raise OutOfTime
        started, limit = time.monotonic(), self._pass_limit(point)
        made_up = None if self._was_asked_for(point) else MadeUpPoint(not self._space.has_other_inputs(point))
        evaluated = self._evaluated(point, partial(_as_a_trial, limit=limit, made_up=made_up, once=once))
        tried = Tried(
            point, evaluated.row, evaluated.findings, Result.PASSED, self._space.work(point), time.monotonic() - started
        )
        tried = self.tried[point] = replace(tried, result=self._result(tried, limit))
        ran_through = (
            tried.row["status"] in (Status.OK, Status.UNVERIFIED, Status.TIMEOUT) and tried.result is not Result.FAILED
        )
        under_a_tool = point.sanitize != self._space.own.sanitize
        if ran_through and not under_a_tool and (not self._largest or tried.work >= self._largest.work):
            self._largest = tried
        self._tell(tried)
        return tried

    @property
    def none_has_ended(self) -> bool:
        """Though one was given up on. With nothing to hold that against, it may be slow or it may hang."""
        running = [trial for trial in self.tried.values() if trial.row["status"] != Status.SKIPPED]
        return bool(running) and all(trial.timed_out and trial.result is Result.PASSED_OVER for trial in running)

    def run_patiently(self, point: Settings) -> Tried:
        """Under a `timeout` of its own, so that it is judged as a run would be. Sanitizing would lengthen that."""
        sanitize = point.sanitize and "sanitize" not in self._space.free
        timeout = _PATIENCE_WITH_THE_SMALLEST * (self._pass_limit(point) or point.timeout)
        return self.run(replace(point, timeout=timeout, sanitize=sanitize))

    def _was_asked_for(self, point: Settings) -> bool:
        """Then it is judged as a run would judge it."""
        return replace(point, sanitize=self._space.own.sanitize) in self._space.bases

    def _evaluated(self, point: Settings, adjust: Callable[[Job], Job]) -> Evaluated:
        is_watched = self._space.is_cheap(point) or self._was_asked_for(point)
        events, evaluated = self._pool.evaluate([point], adjust, Which.ALL if is_watched else Which.NONE), None
        while not (events.finished and evaluated):
            if self.seconds_left <= 0:
                raise OutOfTime
            if isinstance(item := events.take(max(self.seconds_left, 0)), Notice):
                self._tell(item)
            evaluated = item if isinstance(item, Evaluated) else evaluated
        return evaluated

    def _pass_limit(self, point: Settings) -> float | None:
        has_no_measure = "size" not in self._space.free and not self._largest
        if "timeout" not in self._space.free or point.timeout != self._space.own.timeout or has_no_measure:
            return None
        planned = self._space.plan_of(point)
        patience = 1 if planned and not planned.build.calls else _PATIENCE_WITH_CALLS
        limit = max(_LEAST_PASS_LIMIT_S, _SHARE_FOR_A_PASS * self._budget, _MARGIN * self._foreseen_s(point))
        return round(patience * limit)

    def _result(self, tried: Tried, limit: float | None) -> Result:
        status = tried.row["status"]
        if tried.timed_out and limit:
            # It hangs, rather than merely takes long, if a point of about its size was far quicker.
            passed = (trial for trial in self.tried.values() if trial.result is Result.PASSED)
            hangs = any(other.is_about_as_large_as(tried) and _MARGIN * other.seconds < limit for other in passed)
            return Result.FAILED if hangs else Result.PASSED_OVER
        # A function that has no size of its own is not held to the one that a check starts from.
        is_own_choice = self._space.kernel.is_bench and "size" in self._space.free
        if tried.is_declined and (is_own_choice or not self._was_asked_for(tried.point)):
            return Result.PASSED_OVER
        if status in FAILED and (not tried.was_refused or self._was_asked_for(tried.point)):
            return Result.FAILED
        return Result.PASSED if status == Status.OK else Result.PASSED_OVER
