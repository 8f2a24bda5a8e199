"""The workers for one choice of backend and device, fed from one queue."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from runner.results.row import Row
from runner.spec.device import Device
from runner.spec.plan import Plan
from runner.spec.points import Request
from runner.spec.settings import Settings
from runner.sweep.events import Event, Notice
from runner.sweep.lane import Lane
from runner.sweep.preparation import Preparation
from runner.sweep.recorder import Recorder, check_writable
from runner.sweep.rows import RowMaker
from runner.worker.handle import Worker
from runner.worker.profiler import require_profiler
from runner.worker.sanitizer import require_sanitizer

if TYPE_CHECKING:
    from runner.sweep.history import History


@dataclass(frozen=True)
class Crew:
    devices: list[Device]
    _lanes: list[Lane]
    _preparation: Preparation
    _recorder: Recorder

    @property
    def place(self) -> str:
        names = Counter(device.name for device in self.devices)
        return ", ".join(name if count == 1 else f"{count} x {name}" for name, count in names.items())

    def run(self, points: Sequence[Settings]) -> Iterator[Event]:
        """`points` are resolved. They are taken in this order."""
        self._preparation.add(points)
        return self._recorder.record(self._lanes)


class Session:
    """What the crews of one command share: its store, its sweep id and the results that it may resume."""

    def __init__(self, request: Request, sweep_id: str) -> None:
        self._request, self._sweep_id = request, sweep_id
        self._folder = Path(request.points[0].output)
        check_writable(self._folder)
        self._recorder = Recorder(self._folder, sweep_id)
        self._history: History | None = None

    @cached_property
    def _rows(self) -> RowMaker:
        return RowMaker(self._request, self._sweep_id)

    def read_history(self) -> list[Notice]:
        if not any(point.resume for point in self._request.points):
            return []
        from runner.sweep.history import History

        damage: list[str] = []
        self._history = History(self._folder, list(self._rows.source_hashes.values()), damage.append)
        return list(map(Notice, damage))

    def _earlier(self, plan: Plan, device: Device) -> Row | None:
        if not (self._history and plan.settings.resume):
            return None
        return self._history.ok_row(self._rows.point_id(plan, device), self._rows.source_hashes[plan.settings.kernel])

    @contextmanager
    def crew(self, points: Sequence[Settings]) -> Iterator[Crew]:
        """`points` agree on the backend and the device."""
        backend, index = points[0].backend, points[0].device
        with ExitStack() as running:
            workers = [running.enter_context(Worker(backend, 0 if index == "all" else int(index)))]
            # Made while the worker starts.
            rows, _ = self._rows, self._recorder.writer
            first = workers[0].device
            if first.is_gpu and any(point.sanitize for point in points):
                require_sanitizer()
            if first.is_gpu and any(point.profile for point in points):
                require_profiler()
            if index == "all":
                workers += [running.enter_context(Worker(first.backend, other)) for other in range(1, first.count)]
            devices = [worker.device for worker in workers]
            preparation = running.enter_context(closing(Preparation(self._request.kernels, devices, self._earlier)))
            yield Crew(devices, [Lane(worker, preparation, rows) for worker in workers], preparation, self._recorder)
