"""Plans and compiles points ahead of the devices, each distinct binary once and several at a time."""

import threading
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, partial
from typing import cast

from runner.backends.host import usable_cores
from runner.backends.selection import compile_for, compile_occupancy, compile_support
from runner.measure.job import Outcome
from runner.results.row import Row
from runner.spec.errors import PointFailure
from runner.spec.hardware.device import Device
from runner.spec.kernel import Kernel
from runner.spec.plan import Build, InputShapes, Plan, ShapeQuery
from runner.spec.planning.planner import plan, plan_inputs, with_data
from runner.spec.schema import BenchSpec
from runner.spec.settings import Settings
from runner.sweep.history import History
from runner.toolchain.binary import Binary
from runner.toolchain.pool import CompilePool

_POINTS_AHEAD = 256
_SHARE_HELD_BACK = 0.4


@dataclass(frozen=True)
class Prepared:
    """Has a plan and a binary, or a refusal, or an earlier row. With a `query`, it waits for the answer to that."""

    settings: Settings
    run_id: str
    plan: Plan | None = None
    binary: Future[Binary] | None = None
    refusal: Outcome | None = None
    query: ShapeQuery | None = None
    earlier: Row | None = None


def sharing_order(points: Iterable[Settings], kernels: Mapping[str, Kernel]) -> list[Settings]:
    """Brings together the points that can share inputs and a reference, and otherwise keeps their order."""
    groups: dict[object, dict[object, list[Settings]]] = {}
    for point in points:
        kernel = kernels[point.variant]
        inputs = (
            point.task,
            point.size,
            point.dtype,
            point.init,
            point.layout,
            point.seed,
            kernel.data_params(point.params),
        )
        groups.setdefault(inputs, {}).setdefault((kernel.functions.get("reference"), point.stream), []).append(point)
    return [point for problems in groups.values() for alike in problems.values() for point in alike]


class PointQueue:
    """One queue for all the devices. Any of them may take a point, so it is prepared for each model among them."""

    def __init__(self, kernels: Mapping[str, Kernel], devices: Iterable[Device], history: History) -> None:
        self._kernels, self._history = kernels, history
        self._models = {device.model: device for device in devices}
        # One core is left to the worker of a GPU, which times the CPU's version. Until the first point has run, more
        # are, or the later points' compiles would hold up its start and its watch.
        has_gpu = any(device.is_gpu for device in self._models.values())
        threads = max(usable_cores() - has_gpu, 1)
        self._held_back, self._taken = int(threads * _SHARE_HELD_BACK) if has_gpu else 0, 0
        self._compilers = CompilePool(threads - self._held_back)
        self._start_support = cache(lambda device, dtype: self._compilers.submit(compile_support, device, dtype))
        for device in self._models.values():
            self._start_support(device, None)
            self._compilers.submit(compile_occupancy, device)
        self._binaries: dict[tuple[int, Build], Future[Binary]] = {}
        self._waiting: deque[Settings] = deque()
        self._ready: deque[dict[tuple[str, int, int], Prepared]] = deque()
        self._lock = threading.Lock()

    def add(self, points: Iterable[Settings]) -> None:
        with self._lock:
            self._waiting.extend(points)

    def take(self, device: Device) -> Prepared | None:
        with self._lock:
            self._taken += 1
            if self._taken == 2:
                self._compilers.widen(self._held_back)
            self._prepare_until(1)
            if not self._ready:
                return None
            by_model = self._ready.popleft()
        return next((prepared for prepared in by_model.values() if prepared.earlier), by_model[device.model])

    def prepare_ahead(self) -> None:
        with self._lock:
            self._prepare_until(_POINTS_AHEAD)

    def _prepare_until(self, count: int) -> None:
        while self._waiting and len(self._ready) < count:
            point = self._waiting.popleft()
            self._ready.append({model: self._prepare(point, device) for model, device in self._models.items()})

    def answered(self, waiting: Prepared, answer: Outcome, device: Device) -> Prepared:
        """Also prepares the later points that have the same inputs, so that they compile meanwhile."""
        query, shapes = waiting.query, answer.shapes
        assert query
        if not shapes:
            return Prepared(query.settings, waiting.run_id, refusal=answer)
        with self._lock:
            prepared = self._prepare(waiting.settings, device, shapes)
            for by_model in () if query.function else self._ready:
                for model, later in by_model.items():
                    if later.query and later.query.inputs.gives_the_same_as(query.inputs, shapes.asked):
                        by_model[model] = self._prepare(later.settings, self._models[model], shapes)
        return prepared

    def _prepare(self, settings: Settings, device: Device, shapes: InputShapes | None = None) -> Prepared:
        kernel, device = self._kernels[settings.variant], device.standing_for(settings.arch)
        prepared = partial(Prepared, settings, self._history.run_id(settings))
        try:
            if kernel.awaits_inputs and not shapes:
                return prepared(query=ShapeQuery(plan_inputs(kernel, settings, device), settings))
            if kernel.is_bench and shapes and shapes.outputs is None:
                [function], (_, settled) = kernel.step_functions.values(), with_data(kernel, settings, shapes)
                inputs, spec = plan_inputs(kernel, settings, device), cast(BenchSpec, kernel.spec)
                fields = spec.arrays, spec.backward, tuple(spec.mutates)
                return prepared(query=ShapeQuery(inputs, settled, function, kernel.functions.get("reference"), *fields))
            planned = plan(kernel, settings, device, shapes)
            earlier = self._history.ok_row(planned, device)
        except PointFailure as refusal:
            return prepared(refusal=Outcome.of(refusal))
        if earlier:
            return prepared(earlier=earlier)
        return prepared(planned, self.binary_of(planned, device))

    def binary_of(self, planned: Plan, device: Device) -> Future[Binary]:
        for output in planned.outputs:
            if not output.dtype.is_integer:
                self._start_support(device, output.dtype)
        recipe = device.cc, planned.build
        if recipe not in self._binaries:
            self._binaries[recipe] = self._compilers.submit(compile_for, device, planned.build)
        return self._binaries[recipe]

    def clear(self) -> None:
        """Drops the points that no device has taken."""
        with self._lock:
            self._waiting.clear()
            self._ready.clear()

    def close(self) -> None:
        self.clear()
        self._compilers.close()
