"""Sorts failures into distinct faults."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

from runner.spec.settings import Settings
from runner.studies.check.search_order import SearchOrder
from runner.studies.check.shrinking import Shrinker, symptom_of
from runner.studies.check.space import Space
from runner.studies.check.trials import OutOfTime, Result, Trials, Tried

# What overflows on one underflows on the other.
_SAME_INPUTS = {"large_negative": "large"}


@dataclass
class Fault:
    """`failures` are the points that are put down to it. `needs_inputs`: it passes on the kernel's own."""

    smallest: Tried
    is_shrunk: bool
    needs_inputs: bool
    is_of_a_function: bool
    failures: list[Settings] = field(default_factory=list)
    # Conditions under which it was never seen.
    requirement: list[str] = field(default_factory=list)


class Faults:
    """A failure belongs to a fault that shows alike on the same kind of input, and needs no setting that it lacks."""

    def __init__(self, space: Space, order: SearchOrder, trials: Trials, keep: Callable[[Fault], None]) -> None:
        self._space, self._order, self._trials, self._keep = space, order, trials, keep
        self.found: list[Fault] = []
        self._explained: list[tuple[Hashable, frozenset[str], Fault]] = []

    def _sign(self, failure: Tried) -> Hashable:
        init = failure.point.init if self._space.has_other_inputs(failure.point) else None
        return symptom_of(failure), _SAME_INPUTS.get(init or "", init)

    def _known(self, failure: Tried) -> Fault | None:
        sign, departures = self._sign(failure), self._space.departures(failure.point)
        return next((fault for its, needs, fault in self._explained if its == sign and needs <= departures), None)

    def _is_a_known_one_on_other_inputs(self, failure: Tried) -> bool:
        """At some sizes, one kind of input gets away with what another does not. A round size tells the kinds apart."""
        point, known = failure.point, [symptom_of(fault.smallest) for fault in self.found if not fault.needs_inputs]
        if not (known and self._space.has_other_inputs(point) and "size" in self._space.free):
            return False
        if not (at_round := self._order.at_round_size(point)):
            return False
        if self._trials.run(replace(at_round, init=None)).result is Result.FAILED:
            return True
        return symptom_of(failure) in known and self._trials.run(at_round).result is not Result.FAILED

    def add(self, failure: Tried) -> None:
        shrinker, settled = Shrinker(failure, self._space, self._order, self._trials), failure
        try:
            shrinker.settle_inputs()
            if self._is_a_known_one_on_other_inputs(settled := shrinker.smallest):
                return
            if not self._known(settled):
                shrinker.shrink()
        except (OutOfTime, KeyboardInterrupt):
            # Unshrunk, it cannot be told from a known fault that shows alike.
            if all(symptom_of(fault.smallest) != symptom_of(failure) for fault in self.found):
                self.add_as_it_is(shrinker.smallest, is_shrunk=False)
            raise
        fault = self._known(shrinker.smallest) or self.add_as_it_is(shrinker.smallest, is_shrunk=True)
        fault.failures += [settled.point, shrinker.smallest.point]
        if not self._known(settled):
            self._explained.append((self._sign(settled), self._space.departures(settled.point), fault))

    def add_as_it_is(self, failure: Tried, is_shrunk: bool) -> Fault:
        fault = Fault(failure, is_shrunk, self._space.has_other_inputs(failure.point), self._space.kernel.is_bench)
        self.found.append(fault)
        self._explained.append((self._sign(failure), self._space.departures(failure.point), fault))
        self._keep(fault)
        return fault
