"""The points that a check tries, in the order in which they are likeliest to pay."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, zip_longest

from runner.spec.settings import Settings
from runner.spec.units import Shape
from runner.studies.check.sizes import Sizes
from runner.studies.check.space import Space

_OTHER_RANKS: list[Shape] = [(33,), (5, 33), (3, 5, 33), (64,), (16, 32), (4, 8, 16)]
# Even where each thread takes several vectors at a time.
_PAST_A_SMALL_GRID = 2**15 + 3
_LONGEST_DRAWN = 2**12
_MOST_ELEMENTS_DRAWN = 2**16


def _in_turn(*streams: Iterable[Settings]) -> Iterator[Settings]:
    return filter(None, chain.from_iterable(zip_longest(*streams)))


class SearchOrder:
    def __init__(self, space: Space) -> None:
        self._space, self._sizes = space, cache(lambda point: Sizes(space, point))

    def sizes_of(self, point: Settings) -> Sizes:
        own = self._space.own
        return self._sizes(replace(point, size=own.size, init=own.init, seed=own.seed, sanitize=own.sanitize))

    def _at(self, point: Settings, sizes: Iterable[Shape]) -> list[Settings]:
        return list(filter(None, map(self.sizes_of(point).nearest, sizes)))

    def at_round_size(self, point: Settings) -> Settings | None:
        sizes = self.sizes_of(point)
        found = sizes.nearest(sizes.round)
        return found and replace(point, size=found.size)

    def _with_each_input(self, points: list[Settings]) -> list[Settings]:
        """The kernel's own come first, so that a fault which needs no others is known when they show it."""
        return [*points, *(variant for point in points for variant in self._space.inputs_of(point))]

    def _kinds(self) -> list[Settings]:
        """What was asked for, in each dtype."""
        bases = (self._space.own, *self._space.bases)
        return list(dict.fromkeys(kind for base in bases for kind in (base, *self._space.dtypes_of(base))))

    def planned(self) -> list[Settings]:
        """One thing is varied at a time."""
        space, own = self._space, self._space.own
        kinds, launches = self._kinds(), space.launches_of(own)
        if "size" not in space.free:
            others = [launch for kind in kinds for launch in space.launches_of(kind)]
            return self._distinct(
                _in_turn(
                    *(self._with_each_input([kind]) for kind in kinds),
                    others,
                    space.resized(own),
                    space.layouts_of(own),
                )
            )
        sizes = self.sizes_of(own)
        ranks = self._at(own, _OTHER_RANKS) if space.kernel.spec.dims is None and not space.kernel.is_bench else []
        layouts = [point for at in self._at(own, [sizes.ragged, sizes.round]) for point in space.layouts_of(at)]
        edges = [self._at(own, (sizes.along(axis, edge) for edge in sizes.edges(axis))) for axis in sizes.axes]
        cubes = self._at(own, (sizes.cube(edge) for edge in sizes.edges(0) if edge <= max(sizes.round)))
        longest = [sizes.along(axis, sizes.edges(axis)[-1]) for axis in sizes.axes]
        return self._distinct(
            chain(
                self._at(own, [sizes.round, sizes.ragged, sizes.cube(1)]),
                _in_turn(
                    *map(self._tour, kinds),
                    _in_turn(*map(self._glance, launches)),
                    _in_turn(*edges, cubes, ranks),
                    layouts,
                ),
                self._at(own, sizes.up_to_own()),
                self._with_each_input([own, *self._at(own, longest)]),
                *(self._at(kind, [*longest, own.size or ()]) for kind in kinds),
            )
        )

    def _tour(self, point: Settings) -> list[Settings]:
        sizes = self.sizes_of(point)
        thin = (sizes.along(axis, extent) for extent in (1, 2) for axis in sizes.axes)
        return self._with_each_input(self._at(point, [sizes.round, sizes.ragged, sizes.cube(1), *thin]))

    def _glance(self, point: Settings) -> list[Settings]:
        sizes = self.sizes_of(point)
        tiles = [
            tuple(max(count * tile + more, 1) for tile in sizes.tiles)
            for count, more in ((1, 0), (3, 0), (1, -1), (4, 1))
        ]
        long = [sizes.along(axis, _PAST_A_SMALL_GRID) for axis in sizes.axes if point.grid]
        return self._at(point, [sizes.ragged, sizes.round, sizes.cube(1), *tiles, *long])

    def to_sanitize(self) -> list[Settings]:
        space, kinds = self._space, self._kinds()
        if "size" not in space.free:
            return self._distinct(kinds)
        sizes = self.sizes_of(space.own)
        return self._distinct(_in_turn(*(self._at(kind, [sizes.ragged, sizes.round, sizes.cube(1)]) for kind in kinds)))

    def drawn(self, count: int) -> list[Settings]:
        """Everything is varied at once."""
        space, rng = self._space, random.Random(self._space.own.seed)
        points = []
        for _ in range(count):
            point: Settings | None = rng.choice(space.bases)
            assert point
            point = rng.choice([point, *space.dtypes_of(point)])
            point = rng.choice([point, rng.choice(space.launches_of(point) or [point])])
            if "size" in space.free and not (point := self.sizes_of(point).nearest(self._drawn_size(point, rng))):
                continue
            point = rng.choice(self._with_each_input([point]))
            point = rng.choice([point, rng.choice(layouts)]) if (layouts := space.layouts_of(point)) else point
            points.append(replace(point, seed=rng.randrange(1, 100)) if "seed" in space.free else point)
        return self._distinct(points)

    def _drawn_size(self, point: Settings, rng: random.Random) -> Shape:
        sizes, room = self.sizes_of(point), _MOST_ELEMENTS_DRAWN
        size = [1 for _ in sizes.axes]
        for axis in rng.sample(sizes.axes, len(size)):
            longest = max(min(room, _LONGEST_DRAWN), 1)
            edge = rng.choice([extent for extent in sizes.edges(axis) if extent <= longest])
            size[axis] = rng.choice([edge, round(longest ** rng.random())])
            room //= size[axis]
        return tuple(size)

    def _distinct(self, points: Iterable[Settings]) -> list[Settings]:
        return list(filter(self._space.admits, dict.fromkeys(points)))
