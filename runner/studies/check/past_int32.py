"""Tries one point with more than 2^31 elements, where an index in an `int` overflows.

Such a point takes gigabytes and many seconds. So one dim is grown in steps, and each step tells what the next costs.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from runner.spec.plan import Plan
from runner.spec.settings import Settings
from runner.spec.steps import Call, Launch
from runner.studies.check.search_order import SearchOrder
from runner.studies.check.sizes import with_extent
from runner.studies.check.space import Space
from runner.studies.check.trials import Result, Trials, Tried
from runner.toolchain.binary import Binary

# Enough past the limit that whole blocks lie beyond it.
_ELEMENTS = 2**31 + 2**25
_STEPS = (_ELEMENTS // 256, _ELEMENTS // 16, _ELEMENTS)
_MARGIN = 1.2


class PastInt32:
    """`why_not` is None once the point has passed or failed."""

    def __init__(self, space: Space, order: SearchOrder, trials: Trials) -> None:
        self._space, self._order, self._trials = space, order, trials
        self.why_not: str | None = "it needs a larger budget=" if space.has_gpu else "it needs a GPU"
        if "size" not in space.free:
            self.why_not = "the size is fixed"

    def run(self) -> Iterator[Tried]:
        """Yields each step that passes or fails."""
        if not (self._space.has_gpu and "size" in self._space.free):
            return
        if not (points := next(filter(None, map(self._steps_along, self._order.sizes_of(self._space.own).axes)), None)):
            self.why_not = "no such size fits the memory, the grid's limits and the kernel's require"
            return
        planned, binary = self._space.plan_of(points[-1]), self._trials.binary_of(points[-1])
        if planned and binary and (parameter := _too_narrow(planned, binary)):
            self.why_not = f"{parameter} cannot hold it"
            return
        foreseen = 0.0
        for point in points:
            if foreseen > self._trials.seconds_left:
                self.why_not = f"it needs about {foreseen:.0f} s more of budget="
                return
            tried = self._trials.run(point, once=True)
            if tried.result is Result.PASSED_OVER:
                self.why_not = str(tried.row["message"]).splitlines()[0]
                return
            if point is points[-1]:
                self.why_not = None
            yield tried
            if tried.result is Result.FAILED:
                return
            foreseen = _MARGIN * tried.seconds * _STEPS[1] / _STEPS[0]

    def _steps_along(self, axis: int) -> list[Settings] | None:
        """In the narrowest dtype, which takes the least memory and time."""
        space = self._space
        kind = min(
            [space.own, *space.dtypes_of(space.own)], key=lambda point: point.dtype.itemsize if point.dtype else 0
        )
        sizes = self._order.sizes_of(kind)
        if not (start := sizes.nearest(sizes.round)):
            return None
        assert start.size
        unit = start.size[axis]
        per_unit = self._elements(with_extent(start, axis, 2 * unit)) - self._elements(start)
        if per_unit <= 0:
            return None
        points = [with_extent(start, axis, unit * -(-elements // per_unit)) for elements in _STEPS]
        is_planned = space.kernel.awaits_inputs or all(map(space.plan_of, points))
        if not (is_planned and all(map(space.admits, points))):
            return None
        return [replace(point, sanitize=False) for point in points]

    def _elements(self, point: Settings) -> int:
        """Of its largest buffer."""
        planned = self._space.plan_of(point)
        return max(buffer.count for buffer in planned.buffers.values()) if planned else math.prod(point.size or ())


def _too_narrow(plan: Plan, binary: Binary) -> str | None:
    """A parameter such as `int n`, by which a kernel says that it is not meant for so many elements."""
    for step in plan.steps:
        if isinstance(step, Launch | Call):
            for argument, parameter in zip(step.args, binary.entry(step.entry).parameters, strict=False):
                dtype = parameter.scalar
                if dtype and dtype.is_integer and type(argument) is int and argument > dtype.bounds[1]:
                    return f"{parameter.c_type} {parameter.name}".strip()
    return None
