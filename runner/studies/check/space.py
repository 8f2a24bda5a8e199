"""What may be varied about a kernel's points, and which of them it admits."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from runner.measure.generators import range_of
from runner.spec.errors import PointFailure
from runner.spec.hardware.device import Device
from runner.spec.kernel import Kernel
from runner.spec.language.expressions import Value
from runner.spec.plan import Buffer, Generator, InputShapes, Plan
from runner.spec.planning.buffers import replaced
from runner.spec.planning.planner import is_ruled_out, plan
from runner.spec.planning.scopes import scope_of
from runner.spec.points import Request, emulator_size_of, resolve_points
from runner.spec.settings import LAYOUTS, SIGNED, VALUE_KINDS, Settings
from runner.spec.units import Shape

# The likeliest to find a fault come first.
INITS = (
    *("negative", "large", "zeros", "signed", "large_negative", "equal", "tiny", "extremes", "sorted"),
    *(SIGNED, "masked", "huge", "offset", "signed_zeros"),
)
# By rank. Each is whole warps, and some are no power of two.
_BLOCKS: dict[int, list[Shape]] = {
    1: [(1024,), (32,), (96,), (512,), (128,), (64,), (256,)],
    2: [(32, 8), (8, 8), (32, 32), (16, 16), (8, 32), (24, 4)],
    3: [(32, 4, 2), (4, 4, 4), (8, 8, 8)],
}
# So few that a loop over the grid must go round.
_GRIDS = (1, 3)
# Up to this work, a point's seconds are mostly the runner's own.
_CHEAP = 2**16
_MOST_ARRAYS, _MOST_WORKLOADS = 8, 16
_VARIED = ("dtype", "block", "grid", "init", "layout")


class Space:
    """`bases` are the points that were asked for, and `own` the first. Only the keys in `free` may differ from them."""

    def __init__(self, request: Request, asked: Sequence[Settings], device: Device) -> None:
        self.kernel: Kernel = request.kernels[asked[0].variant]
        self._device, self.has_gpu = device, device.is_gpu
        if not device.is_gpu:
            asked = [replace(point, size=emulator_size_of(request, point) or point.size) for point in asked]
        resolved, self.notices = resolve_points(request, asked, emulated=False)
        if any(point.keep or point.profile or point.resume for point in asked):
            self.notices.append("keep, profile and resume have no effect on check: add them to a fault's command")
        self.free = {
            key for key in _VARIED if key in self.kernel.takes and not any(getattr(point, key) for point in asked)
        }
        # A function's own values and layouts are kept by init=None and layout=None.
        self.free -= request.given & {"init", "layout"} if self.kernel.is_bench else set()
        self._array_count, self._size_params = 0, list[str]()
        self.free |= {"size", "seed", "sanitize", "timeout"} - request.given
        if resolved[0].size is None:
            self.free.discard("size")
        # The emulator's slow checks are cheap on small points. A GPU's take seconds for any, and only some get them.
        watched = "sanitize" in self.free and not device.is_gpu
        plain = (
            replace(point, resume=False, profile=False, keep=False, sanitize=point.sanitize or watched)
            for point in resolved
        )
        self.bases = list(dict.fromkeys(plain))
        self.own = next(filter(self.admits, self.bases), self.bases[0])
        self.plan_of = cache(self._plan_of)

    def learn(self, arguments_at: Callable[[Settings], InputShapes | None]) -> None:
        """What only a worker knows of a function's arguments. A task is checked at its shrunk sizes, even on a GPU."""
        task = self.kernel.task
        found = {base: arguments_at(base) for base in (self.bases[:_MOST_WORKLOADS] if task else [self.own])}
        if shapes := found.get(self.own):
            self._array_count = shapes.array_count
            self._size_params = [name for name in shapes.sizes if task and name not in task.held]
        if task:
            self.bases = [_with_params(base, shapes.shrunk if shapes else {}) for base, shapes in found.items()]
            self.own = self.bases[0]

    def resized(self, point: Settings) -> list[Settings]:
        """With other values for one of a task's sizes, the smallest first."""
        own = {name: int(value) for name, value in point.params if name in self._size_params and int(value) > 1}
        pairs = {(other, name) for name, size in own.items() for other in (1, 2, 3, size // 2 + 1, size - 1, size + 1)}
        return [_with_params(point, {name: size}) for size, name in sorted(pairs) if size != own[name]]

    def admits(self, point: Settings) -> bool:
        return not is_ruled_out(self.kernel, point, self._device.standing_for(point.arch))

    def _plan_of(self, point: Settings) -> Plan | None:
        """None if it is refused, or if only the worker can tell."""
        try:
            return (
                None if self.kernel.awaits_inputs else plan(self.kernel, point, self._device.standing_for(point.arch))
            )
        except PointFailure:
            return None

    def names(self, point: Settings) -> dict[str, Value]:
        return scope_of(self.kernel, point, self._device.standing_for(point.arch)).computable()

    def work(self, point: Settings) -> float:
        """What its seconds are taken to grow with."""
        planned = self.plan_of(point)
        elements = sum(buffer.count for buffer in (*planned.inputs, *planned.outputs)) if planned else 0
        return max(math.prod(point.size or ()), elements)

    def is_cheap(self, point: Settings) -> bool:
        """Or as cheap as any, where the size is fixed."""
        return "size" not in self.free or self.work(point) <= _CHEAP

    def moved_to(self, base: Settings, point: Settings) -> Settings:
        """`base`, with what `point` has for the free keys."""
        return replace(base, **{key: getattr(point, key) for key in self.free})

    def departures(self, point: Settings) -> frozenset[str]:
        """What it has other than the kernel's own, apart from its size and its inputs."""
        keys = {key for key in ("dtype", "block", "grid", "layout") if getattr(point, key) != getattr(self.own, key)}
        return frozenset(keys & self.free | ({"base"} if self.moved_to(self.own, point) != point else set()))

    def has_other_inputs(self, point: Settings) -> bool:
        return "init" in self.free and point.init is not None

    def dtypes_of(self, point: Settings) -> list[Settings]:
        dtypes = self.kernel.spec.dtypes if "dtype" in self.free else ()
        return [replace(point, dtype=dtype) for dtype in dtypes if dtype != point.dtype]

    def layouts_of(self, point: Settings) -> list[Settings]:
        """One array at a time, as a function may refuse a layout for one and ignore it for another."""
        positions = range(min(self._array_count, _MOST_ARRAYS) if "layout" in self.free else 0)
        return [replace(point, layout=f"{layout}:{position}") for position in positions for layout in LAYOUTS]

    def launches_of(self, point: Settings) -> list[Settings]:
        """With each other block, each other grid, and the fewest threads of all."""
        blocks = _BLOCKS[len(point.block)] if "block" in self.free and point.block else []
        planned = self.plan_of(point) if "grid" in self.free else None
        strided = next(filter(None, (step.tunable_grid for step in planned.steps)), None) if planned else None
        grids = [(count,) * len(strided) for count in _GRIDS] if strided else []
        return [
            *(replace(point, block=block) for block in blocks if block != point.block),
            *(replace(point, grid=grid) for grid in grids if grid != point.grid),
            *([replace(point, block=min(blocks, key=math.prod), grid=grids[0])] if blocks and grids else []),
        ]

    def inputs_of(self, point: Settings, inits: Sequence[str] = INITS) -> list[Settings]:
        """With each init that changes some input, and takes none out of its range or its own order."""
        if "init" not in self.free:
            return []
        if self.kernel.awaits_inputs:
            # Only the worker knows its buffers. These kinds keep to any range and order.
            return [replace(point, init=init) for init in inits if init in VALUE_KINDS]
        planned = self.plan_of(point := replace(point, init=None))
        drawn = (
            [(buffer, buffer.init) for buffer in planned.inputs if isinstance(buffer.init, Generator)]
            if planned
            else []
        )
        return [
            replace(point, init=init)
            for init in inits
            if any(_changes(init, *pair) for pair in drawn) and all(_respects(init, own) for _, own in drawn)
        ]


def _with_params(point: Settings, params: Mapping[str, int]) -> Settings:
    return replace(point, params=tuple(sorted({**dict(point.params), **params}.items())))


def _changes(init: str, buffer: Buffer, own: Generator) -> bool:
    if (generator := replaced(own, init, buffer.dtype, buffer.tries_signed)) == own:
        return False
    is_pattern = init in ("zeros", "equal", "extremes", "sorted", "masked", "signed_zeros", "nan")
    return is_pattern or range_of(buffer.dtype.real, generator) != range_of(buffer.dtype.real, own)


def _respects(init: str, own: Generator) -> bool:
    if init == "zeros":
        return own.name == init or (own.is_random and (not own.span or own.span[0] <= 0 < own.span[1]))
    return init != "sorted" or own.is_random
