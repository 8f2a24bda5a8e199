"""One load of a point's binary, with its buffers placed, its steps bound and its setup done. It runs every pass."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar, overload

from runner.backends.protocol import Backend, Launched, Operation, Program, Thoroughness
from runner.measure.buffers import FIRST_GUARDS, GUARD_BYTES, Buffers
from runner.measure.cases import Case, Cases
from runner.measure.datasets import Dataset
from runner.measure.generators import FILLER_WITH, Poison
from runner.measure.job import Job, Mode
from runner.measure.output import printf_muted
from runner.measure.python_steps import PythonSteps
from runner.measure.steps import Binder, needs_default_stream
from runner.measure.workspace import Workspace
from runner.spec.errors import PointFailure
from runner.usercode.calls import UserCode
from runner.usercode.reads import Reads

T = TypeVar("T")

# A library may record a CUDA graph in the second, and first replay it in the third.
_WARMING_PASSES = 3


class Timeouts(Protocol):
    """The worker is stopped if what runs within one of these outlasts so many passes' timeout."""

    def watch(self, passes: int) -> AbstractContextManager[None]: ...

    def watch_warming(self, passes: int) -> AbstractContextManager[None]:
        """For the first calls of python steps: what they spend on compiling does not count."""


@dataclass
class Session:
    """What the worker has for a job. `step_reads` gathers the files that its python steps depend on."""

    backend: Backend
    workspace: Workspace
    timeouts: Timeouts
    code: UserCode
    dataset: Dataset | None
    step_reads: Reads
    # The code that has just answered a ShapeQuery. The first load takes it, and so need not compile it again.
    python: PythonSteps | None = None


class LoadedKernel:
    """`case` and `poison` are those of the latest pass. `setup_ms` and `warming_s` are what the load has cost."""

    def __init__(
        self,
        job: Job,
        session: Session,
        cases: Cases,
        program: Program,
        buffers: Buffers,
        python: PythonSteps | None,
        case: Case,
        poison: Poison,
    ) -> None:
        self.plan, self.backend, self._timeouts, self._cases = job.plan, session.backend, session.timeouts, cases
        self.watcher, self.buffers, self.python = program.watcher, buffers, python
        self.case, self.poison = case, poison
        self.setup_ms: float | None = None
        self.warming_s = 0.0
        binder = Binder(self.backend, job.binary, program, buffers, self.plan, python)
        with self._timeouts.watch_warming(1) if python else nullcontext():
            self._setup, self.steps, self._teardown = map(
                binder.bind, (self.plan.setup, self.plan.steps, self.plan.teardown)
            )
        self._restores = [op for bound in (*self._setup, *self.steps, *self._teardown) for op in bound.restores]

    @overload
    def run(self, case: Case, poison: Poison | None, *, filler: int | None = None) -> None: ...

    @overload
    def run(self, case: Case, poison: Poison | None, queue: Callable[[], T], passes: int = 1) -> T: ...

    def run(
        self,
        case: Case,
        poison: Poison | None,
        queue: Callable[[], Any] | None = None,
        passes: int = 1,
        filler: int | None = None,
    ) -> Any:
        """Runs a pass on the case's inputs, from buffers that hold the poison. With None, they are left as they are.

        `queue` queues the steps in another way than plainly, as a timer does, and its result is returned. It has the
        time of so many `passes`. `filler` is the byte that a watcher puts in shared memory, if not the poison's own.
        """
        self._cases.hold(case)
        if case is not self.case:
            self.put_inputs(case)
        if poison:
            self._reset(poison, FILLER_WITH[poison] if filler is None else filler)
        with self._watched(passes):
            return queue() if queue else self.queue_and_wait(self.steps)

    def put_inputs(self, case: Case) -> None:
        self._cases.hold(case)
        self.case = case
        self.buffers.put_constants(case.inputs)

    def _reset(self, poison: Poison, filler: int, is_setup: bool = False) -> None:
        self.poison = poison
        self.buffers.reset(poison)
        for restore in self._restores:
            restore()
        if self.python:
            self.python.begin_pass(FILLER_WITH[poison], self.case)
        if self.watcher:
            self.watcher.begin_pass(self.buffers.poisoned, filler, is_setup)

    @contextmanager
    def _watched(self, passes: int) -> Iterator[None]:
        is_warming = self.python and not self.python.is_warm
        watch = self._timeouts.watch_warming if is_warming else self._timeouts.watch
        with watch(passes), self.python.active() if self.python else nullcontext():
            yield

    def queue(self, operations: Iterable[Operation]) -> None:
        """With stream=false, the host waits after each."""
        for operation in operations:
            operation()
            if not self.plan.settings.stream:
                self.backend.wait()

    def queue_and_wait(self, operations: Iterable[Operation]) -> None:
        self.queue(operations)
        self.backend.wait()

    def queue_and_list(self) -> list[list[Launched]]:
        """For each step, the kernels that it launches by itself."""
        launches = []
        for bound in self.steps:
            with self.backend.recording_launches() if bound.fence else nullcontext([]) as own:
                self.queue([replace(bound, collect=None)])
            self.queue(filter(None, [bound.collect]))
            launches.append(own)
        self.backend.wait()
        return launches

    def set_up(self) -> float | None:
        """The milliseconds that it took."""
        if not self._setup:
            return None
        self._reset(self.poison, FILLER_WITH[self.poison], is_setup=True)
        self.backend.wait()
        started = time.perf_counter()
        with self._watched(1):
            self.queue_and_wait(self._setup)
        return 1e3 * (time.perf_counter() - started)

    def tear_down(self) -> None:
        if self._teardown:
            with self._watched(1):
                self.queue_and_wait(self._teardown)

    def warm_up(self, python: PythonSteps, passes: int) -> None:
        """Lets python steps compile and autotune. An autotuner runs a kernel over and over, so nothing is checked."""
        self.run(self.case, self.poison)
        with printf_muted():
            for _ in range(passes - 1):
                self.run(self.case, self.poison)
        python.is_warm = True
        if python.tuning.offered:
            # What the configs that lost have done is found again, and named, when each is tried.
            self.buffers.fill_guards(FIRST_GUARDS)
            self.buffers.put_constants(self.case.inputs)
        self.steps = [
            bound if bound.step.name in python.returning else replace(bound, collect=None) for bound in self.steps
        ]

    def check_guards(self) -> None:
        """Raises Wrong if the passes so far wrote outside a buffer, or into an input."""
        if self.plan.settings.verify:
            self._cases.hold(self.case)
            self.buffers.check_guards()
            self.buffers.check_constants(self.backend.comparer)


@contextmanager
def load(job: Job, session: Session, cases: Cases, case: Case, poison: Poison, slot: int = 0) -> Iterator[LoadedKernel]:
    """Loads come one after another, and none inherits the last one's state. Each `slot` has memory of its own."""
    plan, backend = job.plan, session.backend
    own_stream = plan.settings.stream and not any(needs_default_stream(step, job.binary) for step in plan.steps)
    cases.hold(case)
    with (
        backend.load(job.binary, plan.launches, own_stream, bool(plan.python_functions)) as program,
        _python_steps(job, session) as python,
        python.explaining() if python else nullcontext(),
    ):
        if python:
            python.tuning.forced = job.configs
        guard_bytes = 0 if job.mode is Mode.UNDER_TOOL else GUARD_BYTES
        buffers = Buffers(plan, backend.memory, program, session.workspace, guard_bytes, slot)
        if program.watcher:
            program.watcher.watch(
                {name: buffers.regions[name] for name, buffer in plan.buffers.items() if not buffer.symbol},
                [buffer.name for buffer in plan.inputs if buffer.role == "in"],
                _thoroughness(job),
                plan.allows_races,
            )
        buffers.put_constants(case.inputs)
        started = time.perf_counter()
        loaded = LoadedKernel(job, session, cases, program, buffers, python, case, poison)
        loaded.setup_ms = loaded.set_up()
        try:
            if python:
                loaded.warm_up(python, _WARMING_PASSES if backend.meters and job.mode is not Mode.UNDER_TOOL else 1)
                loaded.warming_s = python.compile_s + time.perf_counter() - started
            yield loaded
        except PointFailure:
            # What setup allocated would be lost to the points that follow. The first failure is the one to report.
            with suppress(PointFailure):
                loaded.tear_down()
            raise
        loaded.tear_down()


def _thoroughness(job: Job) -> Thoroughness:
    if job.gpu:
        return Thoroughness.SOME_BLOCKS
    if job.mode is Mode.UNDER_TOOL:
        return Thoroughness.BOUNDS_ONLY
    if job.plan.settings.sanitize:
        return Thoroughness.AT_ANY_SIZE
    return Thoroughness.WHILE_QUICK if job.plan.settings.verify else Thoroughness.BOUNDS_ONLY


def _python_steps(job: Job, session: Session) -> AbstractContextManager[PythonSteps | None]:
    plan, ready, session.python = job.plan, session.python, None
    if not plan.python_functions:
        return nullcontext()
    return closing(
        ready or PythonSteps(plan.python_functions, plan.input_shapes, plan.arrays, session.backend, session.step_reads)
    )
