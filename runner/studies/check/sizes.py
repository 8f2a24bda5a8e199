"""The sizes at which a kernel is likeliest to slip: small ones, and those around each multiple that it cares about."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property

from runner.spec.language.names import ANY_DIMS, GRID_NAMES
from runner.spec.plan import LaunchConfig
from runner.spec.settings import Settings
from runner.spec.units import Shape
from runner.studies.check.space import Space

_SMALLEST = range(1, 10)
# A 16-bit count overflows within the first. Far past a kernel's own size, float sums fairly outgrow a tolerance.
_REACH_IF_EXACT, _REACH = 2**17, 2**13
# Past this, only one side of a power of two is tried.
_BOTH_SIDES_UP_TO = 2**12
# By rank, the least extent of a round size.
_ROUND_FROM = {1: 1024, 2: 64}
_ROUND_FROM_IF_MORE_DIMS = 16
_MOST_ELEMENTS_BESIDE_AN_EDGE = 2**16


def with_extent(point: Settings, axis: int, extent: int) -> Settings:
    assert point.size
    return replace(point, size=(*point.size[:axis], extent, *point.size[axis + 1 :]))


def divisors(number: int) -> list[int]:
    small = [divisor for divisor in range(1, math.isqrt(number) + 1) if number % divisor == 0]
    return sorted({*small, *(number // divisor for divisor in small)})


class Sizes:
    """For one `point` whose size is free. Whatever it returns is admitted, and differs from that in size alone."""

    def __init__(self, space: Space, point: Settings) -> None:
        assert space.own.size
        self._space, self._own = space, space.own.size
        self._point, self.axes = replace(point, size=self._own), range(len(self._own))
        self.names = space.kernel.spec.dims or ANY_DIMS[-len(self._own) :]
        self.nearest = cache(self._nearest)

    @cached_property
    def constants(self) -> dict[str, int]:
        """The expression names that could be a tile's side."""
        names = self._space.names(replace(self._point, size=None))
        return {
            name: value
            for name, value in names.items()
            if type(value) is int and 1 < value <= _REACH and name not in ("cc", "sm_count", "itemsize", *GRID_NAMES)
        }

    @cached_property
    def tiles(self) -> list[int]:
        """For each dim, the most that the least grid covers; 1 if the grid does not follow it."""

        def tile(axis: int) -> int:
            def grid(extent: int) -> object:
                return self._space.names(with_extent(self._point, axis, extent)).get("grid")

            least = grid(1)
            covered = bisect_left(range(1, _REACH_IF_EXACT + 1), True, key=lambda extent: grid(extent) != least)
            # A grid that is rounded down has no value until its first whole tile.
            return 1 if covered == _REACH_IF_EXACT else covered + (least is None)

        return list(map(tile, self.axes))

    @cached_property
    def _grid_threads(self) -> set[int]:
        planned = self._space.plan_of(self._point)
        launches = [step for step in planned.steps if isinstance(step, LaunchConfig)] if planned else []
        blocks = {extent for launch in launches for extent in (*launch.block, math.prod(launch.block))}
        return blocks | {math.prod((*launch.grid, *launch.block)) for launch in launches if len(self._own) == 1}

    @cached_property
    def multiples(self) -> list[int]:
        written = (
            int(digits) for condition in self._space.kernel.spec.require for digits in re.findall(r"\b\d+\b", condition)
        )
        found = {*self.constants.values(), *self.tiles, *self._grid_threads, *written}
        return sorted(number for number in found | {2**power for power in range(18)} if number)

    @cached_property
    def _reach(self) -> int:
        planned = self._space.plan_of(self._point)
        is_exact = planned and all(buffer.dtype.is_integer for buffer in planned.outputs)
        return _REACH_IF_EXACT if is_exact else _REACH

    def edges(self, axis: int) -> list[int]:
        own, tile = self._own[axis], self.tiles[axis]
        extents = {*_SMALLEST, 2 * tile + 1, 3 * tile, 3 * tile - 1, own - 1, own + 1}
        extents |= {divisor for divisor in divisors(own) if divisor <= _BOTH_SIDES_UP_TO}
        for step in self.multiples:
            if step <= max(self._reach, 2 * own):
                extents |= (
                    {step + 1} if step > _BOTH_SIDES_UP_TO and step.bit_count() == 1 else {step - 1, step, step + 1}
                )
        return sorted(extents - {0})

    def admitted_edges(self, axis: int) -> list[int]:
        """With the extents that `require` rounds them to."""
        rounded = (self.nearest(self.along(axis, edge)) for edge in self.edges(axis))
        return sorted({*self.edges(axis), *(point.size[axis] for point in rounded if point and point.size)})

    def _roundings(self, extent: int) -> list[int]:
        steps = {*self.multiples, *(divisor for own in self._own for divisor in divisors(own))}
        return sorted({-(-extent // step) * step for step in steps})

    def _cubes(self, extent: int) -> Iterator[Settings]:
        cubes = (replace(self._point, size=(rounded,) * len(self._own)) for rounded in self._roundings(extent))
        return filter(self._space.admits, cubes)

    def _nearest(self, size: Shape) -> Settings | None:
        """Each extent is rounded up as far as `require` needs."""
        admits = self._space.admits
        if admits(point := replace(self._point, size=size)):
            return point
        cube = next(self._cubes(max(size)), None)
        found = self._point if admits(self._point) else cube
        if not found or len(size) != len(self._own):
            return None
        for axis, extent in enumerate(size):
            found = next(filter(admits, (with_extent(found, axis, near) for near in self._roundings(extent))), found)
        return min(found, cube or found, key=lambda point: math.prod(point.size or ()))

    @property
    def round(self) -> Shape:
        """A few whole tiles: a fault in the values shows here with none in the bounds to hide it."""
        least = _ROUND_FROM.get(len(self._own), _ROUND_FROM_IF_MORE_DIMS)
        return tuple(
            math.lcm(tile, least)
            if own % least == 0
            else next((divisor for divisor in divisors(own) if divisor >= least and divisor % tile == 0), own)
            for own, tile in zip(self._own, self.tiles, strict=True)
        )

    @property
    def ragged(self) -> Shape:
        """Over two tiles, with no two dims alike."""
        least = _ROUND_FROM.get(len(self._own), _ROUND_FROM_IF_MORE_DIMS)
        return tuple(max(2 * tile, least) + 3 + 2 * axis for axis, tile in enumerate(self.tiles))

    def cube(self, extent: int) -> Shape:
        return (extent,) * len(self._own)

    def along(self, axis: int, extent: int) -> Shape:
        """The other dims are round, but give way to a long one."""
        size = [*self.round]
        size[axis] = extent
        others = [at for at in self.axes if at != axis]
        while math.prod(size) > _MOST_ELEMENTS_BESIDE_AN_EDGE:
            if not (halvable := [at for at in others if size[at] >= 4 and size[at] // 2 % self.tiles[at] == 0]):
                break
            size[max(halvable, key=size.__getitem__)] //= 2
        return tuple(size)

    def up_to_own(self) -> Iterator[Shape]:
        """From the kernel's own down, so that the seconds of each can be foreseen from those of the next."""
        size = self._own
        while math.prod(size) > math.prod(self.round):
            yield size
            size = tuple(max(extent // (4 if len(size) == 1 else 2), 1) for extent in size)
