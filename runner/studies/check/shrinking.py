"""Takes a failure to the smallest size and the plainest settings at which it fails in the same way.

The shrinker changes one thing at a time, runs the changed point, and keeps the change only if the point still fails
with the same symptom: the same source line, the same output, or the same message but for its numbers. Without that
test it could slip from one fault into another. It goes round until nothing more can be changed.

A size cannot simply be bisected, as a kernel may fail at 33, pass at 64 and fail at 65. So the sizes at which kernels
tend to slip are tried from 1 upwards, and only the gap between the last one that passes and the first one that fails
is bisected. A failure at size=1027 block=96 init=signed may so become size=1 init=negative.
"""

import math
import re
from collections.abc import Hashable, Iterator
from dataclasses import replace

from runner.measure.verify.findings import Cause, Differs, SmallValuesDiffer
from runner.spec.errors import Reported
from runner.spec.settings import SIGNED, Settings
from runner.studies.check.search_order import SearchOrder
from runner.studies.check.sizes import with_extent
from runner.studies.check.space import Space
from runner.studies.check.trials import Result, Trials, Tried

# Each lists the kinds that are a special case of it. A failure on any other kind may well be another fault.
_PLAINER = {
    "signed": ("negative",),
    SIGNED: ("negative",),
    "large_negative": ("negative",),
    "huge": ("negative", "large", "large_negative"),
    "masked": ("negative", "large_negative"),
    "offset": ("large",),
    "signed_zeros": ("zeros", "negative"),
    "extremes": ("zeros", "negative", "large", "large_negative"),
    "equal": ("zeros",),
    "tiny": ("zeros",),
    "sorted": ("zeros", "equal"),
}
_SOURCE_LINE = re.compile(r"(\S+\.\w+):(\d+)")
_NUMBER = re.compile(r"\d[\w.,]*")


def symptom_of(failure: Tried) -> Hashable:
    """What stays the same from one point to another, where the fault does."""
    reports = (finding.text for finding in failure.findings if isinstance(finding, Reported))
    if places := [(file, int(line)) for text in reports for file, line in _SOURCE_LINE.findall(text)]:
        # A race names two lines, and a read that wins it only the later.
        return max(places)
    finding = failure.findings[0]
    if isinstance(differs := finding.differs if isinstance(finding, SmallValuesDiffer) else finding, Differs):
        return differs.name, differs.cause is Cause.UNWRITTEN
    return type(finding).__name__, _NUMBER.sub("", str(finding).splitlines()[0])


class Shrinker:
    """`smallest` holds the best so far, should time run out."""

    def __init__(self, failure: Tried, space: Space, order: SearchOrder, trials: Trials) -> None:
        self.smallest = failure
        self._space, self._order, self._trials = space, order, trials

    def _fails(self, point: Settings) -> bool:
        if not self._space.admits(point):
            return False
        tried = self._trials.run(point)
        return tried.result is Result.FAILED and symptom_of(tried) == symptom_of(self.smallest)

    def _take(self, point: Settings) -> bool:
        """A fault that needs its inputs must not slip into one that does not."""
        if point == self.smallest.point or not self._fails(point):
            return False
        if self._space.has_other_inputs(point) and self._trials.run(replace(point, init=None)).result is Result.FAILED:
            return False
        self.smallest = self._trials.run(point)
        return True

    def settle_inputs(self) -> None:
        """Finds out which kind of input the failure needs, if any."""
        point = self.smallest.point
        if not self._space.has_other_inputs(point):
            return
        if (on_own_inputs := self._trials.run(replace(point, init=None))).result is Result.FAILED:
            self.smallest = on_own_inputs
        else:
            any(
                self._take(variant)
                for variant in self._space.inputs_of(point)
                if variant.init in _PLAINER.get(point.init or "", ())
            )

    def shrink(self) -> None:
        before = None
        while before is not self.smallest:
            before = self.smallest
            self._simplify()
            if "size" in self._space.free:
                any(map(self._take, self._smaller_cubes()))
                for axis in range(len(self.smallest.point.size or ())):
                    self._shorten(axis)
            self.settle_inputs()
        if "sanitize" in self._space.free:
            self._take(replace(self.smallest.point, sanitize=False))

    def _simplify(self) -> None:
        space = self._space
        for key in ("dtype", "block", "grid", "layout", "seed"):
            if key in space.free:
                self._take(replace(self.smallest.point, **{key: getattr(space.own, key)}))
        for base in space.bases:
            if (moved := space.moved_to(base, self.smallest.point)) == self.smallest.point or self._take(moved):
                return

    def _smaller_cubes(self) -> Iterator[Settings]:
        """For dims that must be equal, and a short cut for any."""
        point = self.smallest.point
        assert point.size
        for extent in self._order.sizes_of(point).edges(0) if len(point.size) > 1 else ():
            if extent ** len(point.size) >= math.prod(point.size) or extent > min(point.size):
                return
            yield replace(point, size=(extent,) * len(point.size))

    def _shorten(self, axis: int) -> None:
        """Failures are not monotonic in a size, so edges are tried from 1 up, and only the last gap is halved."""
        point, passing = self.smallest.point, 0
        assert point.size
        sizes, failing = self._order.sizes_of(point), point.size[axis]
        for extent in sizes.admitted_edges(min(axis, sizes.axes[-1])):
            if extent >= failing:
                break
            if self._take(with_extent(point, axis, extent)):
                failing = extent
                break
            passing = extent
        while failing - passing > 1:
            middle = (passing + failing) // 2
            passing, failing = (passing, middle) if self._take(with_extent(point, axis, middle)) else (middle, failing)
