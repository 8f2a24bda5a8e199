"""Tunes a request: one search for each problem among its points."""

import importlib.util
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from runner.backends.host import usable_cores
from runner.results.row import problem_of
from runner.spec.errors import ConfigError
from runner.spec.hardware.device import Device
from runner.spec.planning.planner import is_ruled_out
from runner.spec.points import Request, is_untuned, resolve_points
from runner.spec.settings import Settings
from runner.studies.options import ENERGY, TIME
from runner.studies.tuner import Measure, Standings, Tuner
from runner.sweep.events import Event, Notice, Started, Stored
from runner.sweep.execution import new_sweep_id
from runner.sweep.history import History
from runner.sweep.pool import DevicePool, place_of
from runner.sweep.provenance import point_columns
from runner.sweep.recorder import Recorder
from runner.sweep.watches import Which

DEFAULT_BUDGET_S = 60
_LEAST_BATCH, _MOST_BATCH = 4, 16
_NO_TIMES = (
    "tune needs times, and the CPU emulator gives none: run it on a GPU (-m in place of tune gives the verdicts here)"
)


def tune(request: Request, budget: float, objective: str = TIME) -> Generator[Event | Standings, None, None]:
    _check_tunable(request)
    if objective == ENERGY:
        request = replace(request, points=tuple(dict.fromkeys(replace(point, energy=True) for point in request.points)))
    yield from map(Notice, request.notices)
    history, sweep_id = History(request), new_sweep_id()
    yield from history.notices
    with DevicePool(request, request.points, sweep_id, history) as pool:
        recorder = Recorder(Path(request.points[0].output), sweep_id)
        if not pool.devices[0].is_gpu:
            raise ConfigError(_NO_TIMES)
        if len({device.model for device in pool.devices}) > 1:
            place = place_of(pool.devices)
            raise ConfigError(f"times on different GPUs ({place}) cannot be ranked: choose one with device=")
        tried: set[Settings] = set()

        def measure(points: Sequence[Settings]) -> Iterator[Event]:
            # Only finalists are measured again.
            is_a_final = tried.issuperset(plain := [replace(point, resume=False) for point in points])
            tried.update(plain)
            return recorder.record(
                pool.evaluate(points, watched=Which.ALL if is_a_final else Which.FIRST_OF_EACH_KERNEL)
            )

        yield from tune_problems(request, pool.devices, measure, budget, objective)


def _check_tunable(request: Request) -> None:
    if importlib.util.find_spec("optuna") is None:
        raise ConfigError("tune needs Optuna: pip install optuna (in a checkout: pip install -e '.[tune]')")
    if request.slurm is not None:
        raise ConfigError("tune runs on one machine: start it inside a job (srun python -m runner tune ...)")
    if len({(point.backend, point.device) for point in request.points}) > 1:
        raise ConfigError("tune ranks points on one GPU model, so backend and device take one value (or device=all)")
    if not all(point.verify for point in request.points):
        raise ConfigError("only a verified point can win, so tune cannot take verify=false")


def tune_problems(
    request: Request, devices: Sequence[Device], measure: Measure, budget: float, objective: str = TIME
) -> Iterator[Event | Standings]:
    points, notices = resolve_points(request, request.points, emulated=False)
    yield from map(Notice, notices)
    problems: dict[object, list[Settings]] = {}
    for point in points:
        kernel = request.kernels[point.variant]
        if not is_ruled_out(kernel, point, devices[0]):
            problems.setdefault(problem_of(point_columns(kernel, point, devices[0])), []).append(point)
    admitted = sum(map(len, problems.values()))
    if not admitted:
        raise ConfigError("the kernel's require, its dtypes or the GPU's limits rule out every point: -m says which")
    if admitted < len(points):
        yield Notice(f"{len(points) - admitted:,} of {len(points):,} points are ruled out, and cost no budget")
    yield Started(place_of(devices), admitted, budget)
    batch = min(max(usable_cores() - 1, _LEAST_BATCH), _MOST_BATCH) * len(devices)
    deadline, measure = time.monotonic() + budget, _FinalsNotResumed(measure)
    for done, rivals in enumerate(problems.values()):
        # Where the kernel's fields are swept, no variant is its own.
        unswept = rivals if len({point.overrides for point in rivals}) == 1 else []
        defaults = [point for point in unswept if is_untuned(request.kernels[point.variant], point)]
        standings = yield from Tuner(rivals, measure, batch, defaults=defaults, objective=objective).run(
            (deadline - time.monotonic()) / (len(problems) - done)
        )
        yield standings


class _FinalsNotResumed:
    """resume=true may spare a point its trial, but a final is always measured."""

    def __init__(self, measure: Measure) -> None:
        self._measure = measure
        self._tried: set[Settings] = set()

    def __call__(self, points: Sequence[Settings]) -> Iterator[Event]:
        asked = {replace(point, resume=False) if point in self._tried else point: point for point in points}
        self._tried.update(points)
        for event in self._measure(list(asked)):
            yield replace(event, point=asked[event.point]) if isinstance(event, Stored) and event.point else event
