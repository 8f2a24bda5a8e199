"""Runs a request's points. Each row is stored, whatever its verdict, and only then reported."""

import uuid
from collections.abc import Generator, Iterator
from pathlib import Path

from runner.spec.errors import FAILED
from runner.spec.points import Request, resolve_points
from runner.spec.settings import Settings
from runner.sweep.events import Event, Notice, Started, Stored
from runner.sweep.history import History
from runner.sweep.pool import DevicePool, place_of
from runner.sweep.preparation import sharing_order
from runner.sweep.recorder import Recorder

NO_GPU = Notice("no NVIDIA GPU found, so this runs on the CPU emulator: it gives verdicts, but no times")


def new_sweep_id() -> str:
    return uuid.uuid4().hex[:16]


def execute(request: Request) -> Generator[Event, None, None]:
    yield from map(Notice, request.notices)
    if request.slurm is None:
        yield from execute_here(request, new_sweep_id())
    else:
        from runner.sweep.slurm import execute_as_array

        yield from execute_as_array(request, new_sweep_id(), execute_here)


def execute_here(request: Request, sweep_id: str) -> Iterator[Event]:
    history = History(request, sweep_id)
    yield from history.notices
    by_device: dict[tuple[str, int | str], list[Settings]] = {}
    for point in request.points:
        by_device.setdefault((point.backend, point.device), []).append(point)
    for (backend, _), asked in by_device.items():
        stopped = False
        with DevicePool(request, asked, sweep_id, history) as pool:
            recorder = Recorder(Path(asked[0].output), sweep_id)
            emulated = not pool.devices[0].is_gpu
            if backend == "auto" and emulated:
                yield NO_GPU
            points, notices = resolve_points(request, asked, emulated)
            yield from map(Notice, notices)
            points = [point for point in points if not history.is_stored_already(point)]
            yield Started(place_of(pool.devices), len(points))
            for event in recorder.record(pool.evaluate(sharing_order(points, request.kernels))):
                yield event
                if isinstance(event, Stored) and event.point and event.point.fail_fast:
                    stopped |= event.row["status"] in FAILED
        if stopped:
            return
