"""Plans and compiles points ahead of the device, each distinct binary once and several at a time."""

import os
import threading
import uuid
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from runner.backends.selection import compile_for
from runner.spec.device import Device
from runner.spec.errors import PointFailure
from runner.spec.kernel import Kernel
from runner.spec.plan import Build, Plan
from runner.spec.planner import plan
from runner.spec.settings import Settings
from runner.toolchain.binary import Binary

_POINTS_AHEAD = 256


@dataclass(frozen=True)
class Prepared:
    """A point that was refused has neither a plan nor a binary."""

    settings: Settings
    plan: Plan | None = None
    binary: Future[Binary] | None = None
    refusal: PointFailure | None = None
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def sharing_order(points: Iterable[Settings], kernels: Mapping[str, Kernel]) -> list[Settings]:
    """Brings together the points that can share inputs and a reference, and otherwise keeps their order."""
    groups: dict[object, dict[object, list[Settings]]] = {}
    for point in points:
        problem = kernels[point.kernel].functions.get("reference"), point.stream
        groups.setdefault((point.size, point.dtype, point.init, point.seed), {}).setdefault(problem, []).append(point)
    return [point for problems in groups.values() for alike in problems.values() for point in alike]


class Preparation:
    def __init__(self, points: Iterable[Settings], kernels: Mapping[str, Kernel], device: Device) -> None:
        self._points, self._kernels, self._device = iter(points), kernels, device
        # One core is left to the worker of a GPU, which times the CPU's version.
        self._compilers = ThreadPoolExecutor(max(_usable_cores() - device.is_gpu, 1))
        self._binaries: dict[tuple[Build, bool], Future[Binary]] = {}
        self._ready: deque[Prepared] = deque()
        self._lock = threading.Lock()

    def take(self) -> Prepared | None:
        with self._lock:
            while len(self._ready) < _POINTS_AHEAD and (settings := next(self._points, None)):
                self._ready.append(self._prepare(settings))
            return self._ready.popleft() if self._ready else None

    def _prepare(self, settings: Settings) -> Prepared:
        try:
            planned = plan(self._kernels[settings.kernel], settings, self._device)
        except PointFailure as refusal:
            return Prepared(settings, refusal=refusal)
        recipe = planned.build, settings.sanitize and not self._device.is_gpu
        if recipe not in self._binaries:
            self._binaries[recipe] = self._compilers.submit(compile_for, self._device, *recipe)
        return Prepared(settings, planned, self._binaries[recipe])

    def close(self) -> None:
        with self._lock:
            self._points, self._ready = iter(()), deque()
        self._compilers.shutdown(wait=False, cancel_futures=True)
