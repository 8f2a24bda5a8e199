"""The workers for one choice of backend and device, each fed from one queue by a thread of its own."""

import queue
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Self

from runner.measure.messages import Trial
from runner.spec.errors import FAILED
from runner.spec.hardware.device import Device
from runner.spec.plan import Plan
from runner.spec.points import Request
from runner.spec.settings import Settings
from runner.sweep.evaluation import Evaluator, Ran
from runner.sweep.events import Evaluated, Notice
from runner.sweep.history import History
from runner.sweep.preparation import PointQueue
from runner.sweep.rows import RowMaker
from runner.toolchain.binary import Binary
from runner.toolchain.toolkits import choose_toolkit
from runner.worker.handle import WorkerHandle
from runner.worker.profiler import require_profiler
from runner.worker.sanitizer import require_sanitizer


def place_of(devices: Sequence[Device]) -> str:
    names = Counter(device.name for device in devices)
    return ", ".join(name if count == 1 else f"{count} x {name}" for name, count in names.items())


class Arrivals:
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
        if first.is_gpu and any(point.profile for point in self._asked):
            require_profiler()
        for index in range(1, first.count if self._asked[0].device == "all" else 1):
            workers.append(self._worker(first.backend, index))
        archs = {point.arch for point in self._asked}
        for target in {each.device.standing_for(arch).target for each in workers for arch in archs}:
            choose_toolkit(target)
        return [Evaluator(worker, rows) for worker in workers]

    @property
    def devices(self) -> list[Device]:
        return [evaluator.device for evaluator in self._evaluators]

    @cached_property
    def _queue(self) -> PointQueue:
        return self._running.enter_context(closing(PointQueue(self._request.kernels, self.devices, self._history)))

    def compile_ahead(self, plan: Plan) -> Future[Binary]:
        return self._queue.binary_of(plan, self.devices[0].standing_for(plan.settings.arch))

    def evaluate(self, points: Sequence[Settings], trial: Trial | None = None) -> Arrivals:
        """`points` are resolved. They are taken in this order."""
        self._queue.add(points)
        arrivals = Arrivals(len(self._evaluators))
        for evaluator in self._evaluators:
            threading.Thread(target=_feed, args=(evaluator, self._queue, arrivals, trial), daemon=True).start()
        return arrivals


def _feed(evaluator: Evaluator, points: PointQueue, arrivals: Arrivals, trial: Trial | None) -> None:
    """A point's row is made, and later points are planned, while the worker runs the next."""
    unsent: list[Ran] = []

    def send_rows() -> None:
        while unsent:
            arrivals.send(evaluator.evaluated(unsent.pop()))

    def meanwhile() -> None:
        send_rows()
        points.prepare_ahead()

    try:
        try:
            while prepared := points.take(evaluator.device):
                if prepared.supplier:
                    surveyed = evaluator.survey(prepared.supplier, prepared.settings.timeout, meanwhile)
                    prepared = points.supplied(prepared, surveyed, evaluator.device)
                ran = evaluator.run(prepared, trial, arrivals.send, meanwhile)
                send_rows()
                unsent.append(ran)
                if prepared.settings.fail_fast and ran.outcome.status in FAILED:
                    points.clear()
        finally:
            send_rows()
        arrivals.send(None)
    except BaseException as error:
        arrivals.send(error)
