"""The workers for one choice of backend and device. A thread for each takes points from one queue to their rows."""

import queue
import shutil
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from runner.files.gpu_lock import locked_gpu
from runner.files.paths import with_relative_paths
from runner.measure.job import Job, Outcome
from runner.spec.errors import FAILED, PASSED, Invalid, PointFailure, Status
from runner.spec.hardware.device import Device
from runner.spec.plan import InputShapes, Plan, ShapeQuery
from runner.spec.planning.planner import plan_inputs
from runner.spec.points import Request
from runner.spec.settings import Settings
from runner.sweep.events import Evaluated, Notice
from runner.sweep.history import History
from runner.sweep.preparation import PointQueue, Prepared
from runner.sweep.profiles import with_profile
from runner.sweep.rows import RowMaker
from runner.sweep.watches import Watched, Watches, Which
from runner.toolchain.binary import Binary
from runner.toolchain.toolkits import choose_toolkit
from runner.worker.handle import Meanwhile, WorkerHandle
from runner.worker.sanitizer import require_sanitizer, sanitize

KEEP_FOLDER = "_keep"
_CACHE_LOOKUP_S = 0.03

Adjust = Callable[[Job], Job]
Send = Callable[[Notice], None]


@dataclass(frozen=True)
class Finished:
    prepared: Prepared
    outcome: Outcome
    binary: Binary | None = None
    watch: Future[Watched] | None = None

    @property
    def is_ready(self) -> bool:
        return not self.watch or self.watch.done()

    @property
    def verdict(self) -> Outcome:
        """Waits for the watch."""
        return self.watch.result().added_to(self.outcome) if self.watch else self.outcome


class Evaluator:
    """`meanwhile` is called, once or more, where there is something to wait for."""

    def __init__(self, worker: WorkerHandle, rows: RowMaker, watches: Watches) -> None:
        self._worker, self._rows, self._watches = worker, rows, watches
        self.device = worker.device

    def _locked_gpu(self, send: Send, meanwhile: Meanwhile) -> AbstractContextManager[None]:
        def on_long_wait() -> None:
            meanwhile()
            send(Notice(f"waiting for another run to finish a point on GPU {self._worker.index}"))

        return locked_gpu(self.device.uuid, on_long_wait) if self.device.uuid else nullcontext()

    def ask(self, query: ShapeQuery, send: Send, meanwhile: Meanwhile) -> Outcome:
        with self._locked_gpu(send, meanwhile) if query.function else nullcontext():
            return self._worker.run(query, meanwhile)

    def run(
        self, prepared: Prepared, adjust: Adjust | None, which: Which, send: Send, meanwhile: Meanwhile
    ) -> Finished:
        if not prepared.binary:
            return Finished(prepared, prepared.refusal or Outcome(Status.OK))
        if prepared.plan and (init := prepared.settings.init) and not prepared.plan.settings.init:
            reason = "no input's type, range and generator allow such values, so each keeps its own"
            send(Notice(f"init={init} has no effect on {prepared.settings.kernel}: {reason}"))
        binary = None
        try:
            if wait([prepared.binary], _CACHE_LOOKUP_S).not_done:
                if self.device.is_gpu:
                    self._watches.prepare()
                meanwhile()
            binary = prepared.binary.result()
            for module in binary.modules:
                if module.warnings:
                    send(Notice(with_relative_paths(module.warnings)))
            assert prepared.plan
            job = Job(prepared.plan, binary, keep_in=_keep(prepared, binary) if prepared.settings.keep else None)
            adjusted = adjust(job) if adjust else job
            watch = None if job.plan.python_functions else self._watches.begin(adjusted, self.device, which)
            with self._locked_gpu(send, meanwhile):
                outcome = self._outcome(job, adjusted, meanwhile)
            # Only now is it known whether Python launches Triton's kernels, and which.
            if outcome.tuning:
                watch = self._watches.begin(adjusted, self.device, which, outcome.tuning)
            return Finished(prepared, outcome, binary, watch)
        except PointFailure as failure:
            # Many points may share one failure, and each would lengthen its traceback.
            return Finished(prepared, Outcome.of(failure.with_traceback(None)), binary)

    def evaluated(self, finished: Finished) -> Evaluated:
        prepared = finished.prepared
        if prepared.earlier:
            return Evaluated(prepared.earlier, prepared.settings, resumed=True)
        device = self.device.standing_for(prepared.settings.arch)
        row = self._rows.row(prepared, device, self._worker.index, finished.binary, outcome := finished.verdict)
        return Evaluated(row, prepared.settings, findings=outcome.findings)

    def _outcome(self, job: Job, adjusted: Job, meanwhile: Meanwhile) -> Outcome:
        """The tools run `job`, as it was before it was adjusted."""
        settings, index = job.plan.settings, self._worker.index
        if settings.sanitize and self.device.is_gpu:
            meanwhile()
            self._worker.make_way()
            if finding := sanitize(job, index, self.device.is_exclusive):
                return replace(finding, is_sanitized=finding.status is Status.WRONG)
        outcome = self._worker.run(adjusted, meanwhile)
        # A GPU's tools have passed it by now. The emulator watches as it verifies.
        if settings.sanitize and (self.device.is_gpu or outcome.is_watched):
            outcome = replace(outcome, is_sanitized=True)
        return with_profile(outcome, job, self._worker) if settings.profile and outcome.status in PASSED else outcome


def _keep(prepared: Prepared, binary: Binary) -> Path:
    folder = Path(prepared.settings.output, KEEP_FOLDER, prepared.run_id).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for suffix in (".cubin", ".ptx") if binary.cubin else ():
            assert binary.cubin
            shutil.copyfile(binary.cubin.path.with_suffix(suffix), folder / f"kernel{suffix}")
        if binary.library:
            shutil.copyfile(binary.library.path, folder / "kernel.so")
    except OSError as error:
        raise Invalid(f"keep=true: cannot write to {folder}: {error}") from None
    return folder


def place_of(devices: Sequence[Device]) -> str:
    names = Counter(device.name for device in devices)
    return ", ".join(name if count == 1 else f"{count} x {name}" for name, count in names.items())


class EventQueue:
    """What the threads send, in the order in which it comes. None from one says that it has finished."""

    def __init__(self, threads: int) -> None:
        self._running = threads
        self._items: queue.SimpleQueue[Evaluated | Notice | BaseException | None] = queue.SimpleQueue()
        self.send = self._items.put

    @property
    def finished(self) -> bool:
        return not self._running

    def take(self, timeout: float | None = None) -> Evaluated | Notice | None:
        """Waits for one, but may return None. Raises what a thread raised."""
        try:
            item = self._items.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(item, BaseException):
            raise item
        self._running -= item is None
        return item

    def __iter__(self) -> Iterator[Evaluated | Notice]:
        while not self.finished:
            if item := self.take():
                yield item


class DevicePool:
    """Evaluates points and stores nothing. `asked` agree on the backend and the device.

    The first worker starts at once, and nothing waits for it until `devices` is read.
    """

    def __init__(self, request: Request, asked: Sequence[Settings], sweep_id: str, history: History) -> None:
        self._request, self._asked, self._sweep_id, self._history = request, asked, sweep_id, history
        self._running = ExitStack()
        index = asked[0].device
        self._first = self._worker(asked[0].backend, 0 if index == "all" else int(index))

    def _worker(self, backend: str, index: int) -> WorkerHandle:
        return self._running.enter_context(WorkerHandle(backend, index, is_kept=self._request.keeps_workers))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    @cached_property
    def _evaluators(self) -> list[Evaluator]:
        rows, first, workers = RowMaker(self._request, self._sweep_id), self._first.device, [self._first]
        if first.is_gpu and any(point.sanitize for point in self._asked):
            require_sanitizer()
        for index in range(1, first.count if self._asked[0].device == "all" else 1):
            workers.append(self._worker(first.backend, index))
        archs = {point.arch for point in self._asked}
        for target in {worker.device.standing_for(arch).target for worker in workers for arch in archs}:
            choose_toolkit(target)
        watches = self._running.enter_context(closing(Watches(self._request.keeps_workers)))
        return [Evaluator(worker, rows, watches) for worker in workers]

    @property
    def devices(self) -> list[Device]:
        return [evaluator.device for evaluator in self._evaluators]

    @cached_property
    def _queue(self) -> PointQueue:
        return self._running.enter_context(closing(PointQueue(self._request.kernels, self.devices, self._history)))

    def compile_ahead(self, plan: Plan) -> Future[Binary]:
        return self._queue.binary_of(plan, self.devices[0].standing_for(plan.settings.arch))

    def arguments_at(self, point: Settings) -> InputShapes | None:
        """Those of a function of `runner.bench`, or of a task once it is shrunk. None if its `inputs` fails there."""
        kernel, device = self._request.kernels[point.variant], self.devices[0].standing_for(point.arch)
        with suppress(PointFailure):
            inputs = plan_inputs(kernel, point, replace(device, backend="emulator"))
            return self._first.run(ShapeQuery(inputs, point)).shapes
        return None

    def evaluate(
        self, points: Sequence[Settings], adjust: Adjust | None = None, watched: Which = Which.FIRST_OF_EACH_KERNEL
    ) -> EventQueue:
        """`points` are resolved, and are taken in this order. `adjust` changes each one's job."""
        self._queue.add(points)
        events = EventQueue(len(self._evaluators))
        for evaluator in self._evaluators:
            threading.Thread(target=_feed, args=(evaluator, self._queue, events, adjust, watched), daemon=True).start()
        return events


def _feed(evaluator: Evaluator, points: PointQueue, events: EventQueue, adjust: Adjust | None, watched: Which) -> None:
    """A point is watched, its row is made, and later points are planned, while the worker runs the next."""
    unsent: deque[Finished] = deque()

    def send_rows(waits: bool = False) -> None:
        while unsent and (waits or unsent[0].is_ready):
            events.send(evaluator.evaluated(unsent.popleft()))

    def meanwhile() -> None:
        send_rows()
        points.prepare_ahead()

    try:
        try:
            while prepared := points.take(evaluator.device):
                while prepared.query:
                    answer = evaluator.ask(prepared.query, events.send, meanwhile)
                    prepared = points.answered(prepared, answer, evaluator.device)
                finished = evaluator.run(prepared, adjust, watched, events.send, meanwhile)
                send_rows()
                unsent.append(finished)
                if prepared.settings.fail_fast and finished.verdict.status in FAILED:
                    points.clear()
        finally:
            send_rows(waits=True)
        events.send(None)
    except BaseException as error:
        events.send(error)
