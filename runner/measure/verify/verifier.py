"""Judges a pass's outputs. A device that can compares first; any mismatch is then judged on the host."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from runner.backends.protocol import Array, Backend, Comparison, Deviation, Pending
from runner.measure.data.inputs import Inputs
from runner.measure.placement import Placement
from runner.measure.verify import conditioning, leaning, vacuity
from runner.measure.verify.compare import Mismatch, combined, compare, matches, widened
from runner.measure.verify.findings import Differs, Doubt, Dwarfed, FailedCheck, Gap, Unfair, Unfairness, likely_cause
from runner.measure.verify.finishing import Arrays, Finishing, passes_when_spoiled
from runner.measure.verify.poisons import Poison
from runner.measure.verify.reference import Reference
from runner.measure.verify.tolerance import Yardstick, dtype_of, rule_of_output, rule_of_result
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import Finding, Skipped, Wrong
from runner.spec.plan import Buffer, Plan

# Their errors are on another scale than those of the usual inputs: a sum of equal values rounds one way.
_RESCALED = ("large", "large_negative", "tiny", "equal")
_Deviations = Pending[list[Deviation] | None]


@dataclass
class Evidence:
    """What the checks of one draw have shown. `undecided` holds, by output, what was neither passed nor failed."""

    deviation: Deviation | None = None
    undecided: dict[str, Dwarfed] = field(default_factory=dict)
    _last: list[Deviation] | None = None

    def record(self, parts: list[Deviation]) -> None:
        """Keeps the worst pass's."""
        if parts == self._last:
            return
        self._last = parts
        new, old = combined(parts), self.deviation
        worst = new if old is None or new.max_abs > old.max_abs else old
        self.deviation = replace(worst, used=max(new.used, old.used if old else 0))


class Verifier:
    """If it `excuses_rounding`, a mismatch that any kernel could have on these inputs is Skipped, and not Wrong."""

    def __init__(
        self,
        plan: Plan,
        backend: Backend,
        inputs: Inputs,
        reference: Reference | None,
        evidence: Evidence,
        excuses_rounding: bool,
    ) -> None:
        self._excuses_rounding = excuses_rounding
        self._plan, self._backend, self._evidence = plan, backend, evidence
        self.inputs, self.reference = inputs, reference
        self._finishing = Finishing(plan, inputs)
        self._yardsticks: dict[str, Yardstick] = {}
        self._comparisons: dict[Placement, list[Comparison]] = {}
        if reference and not plan.finish and not plan.check:
            reference.check_covers({buffer.name: buffer.shape for buffer in plan.outputs})
            for buffer in plan.outputs:
                rule = rule_of_output(plan, buffer)
                self._yardsticks[buffer.name] = reference.yardstick(buffer.name, buffer.dtype, rule)

    @cached_property
    def is_quick(self) -> bool:
        """Whether the device does the comparing, which is cheap enough to do for every sample."""
        if not (self.reference and self._backend.comparer) or self._plan.finish or self._plan.check:
            return False
        return all(each.is_exact or not each.dtype.is_integer for each in self._yardsticks.values())

    def check(self, placement: Placement, poison: Poison | None = None) -> None:
        """Given the `poison`, a finding says if it shows."""
        self.begin_check(placement, poison)()

    def begin_check(self, placement: Placement, poison: Poison | None = None) -> Pending[None]:
        """The device's part is queued behind a pass, which need not have ended."""
        return partial(self._end_check, placement, poison, self._compare_on_device(placement))

    def _end_check(self, placement: Placement, poison: Poison | None, on_device: _Deviations) -> None:
        if deviations := on_device():
            self._evidence.record(deviations)
            return
        try:
            if self._plan.check:
                if not self._passes(placement.read_outputs()):
                    raise Wrong(FailedCheck(self._plan.check))
            elif self.reference:
                self._compare_on_host(self.reference, placement.read_outputs(), poison)
        except Wrong as wrong:
            if self._excuses_rounding and self.is_rounding(placement, wrong.findings):
                raise Skipped(Unfair(Unfairness.ROUNDING)) from None
            raise

    def is_rounding(self, placement: Placement, findings: tuple[Finding, ...]) -> bool:
        plan, reference, outputs = self._plan, self.reference, placement.read_outputs()
        if plan.check:
            results, expected = self._finishing.results(outputs), reference.arrays if reference else {}
            if {name: each.shape for name, each in results.items()} != {
                name: each.shape for name, each in expected.items()
            }:
                # With nothing to measure by: the function's own bounds may suit only values near 1.
                floats = [widened(each) for each in results.values() if not dtype_of(each).is_integer]
                return (
                    bool(floats) and plan.settings.init in _RESCALED and all(np.isfinite(each).all() for each in floats)
                )
        assert reference
        dwarfed = {each.differs.name for each in findings if isinstance(each, Dwarfed)}
        return all(
            conditioning.rounding_explains(
                got.reshape(-1), name, each, each.strict if name in dwarfed else each.wide, reference, plan
            )
            for name, got, each in self._judged(reference, outputs)
        )

    def accepts(self, placement: Placement) -> bool:
        """Records nothing."""
        return self._passes(placement.read_outputs())

    def plainly_accepts(self, placement: Placement) -> bool:
        """As `accepts`, but takes the device's word for a mismatch, and so downloads nothing."""
        return bool(self._compare_on_device(placement)()) if self.is_quick else self.accepts(placement)

    def doubts(self, placement: Placement) -> list[Finding]:
        """Why the check that the outputs have just passed shows little."""
        plan, reference = self._plan, self.reference
        if not plan.settings.verify or not (reference or plan.check):
            return [Doubt(Gap.NO_REFERENCE if plan.settings.verify else Gap.NOT_ASKED)]
        names: dict[Gap, list[str]] = {}
        for name in self._yardsticks:
            if gap := self._gap_of(name):
                names.setdefault(gap, []).append(name)
        unjudged = reference.arrays if reference and plan.check else {}
        if all_nan := [name for name, values in unjudged.items() if vacuity.is_all_nan(values)]:
            names[Gap.ALL_NAN] = all_nan
        function = plan.check or plan.finish
        if function and not names and passes_when_spoiled(placement.read_outputs(), self._passes):
            names[Gap.BLIND] = [str(function)]
        return [Doubt(gap, tuple(each)) for gap, each in names.items()]

    def _gap_of(self, name: str) -> Gap | None:
        assert self.reference
        yardstick = self._yardsticks[name]
        size = yardstick.dtype, len(yardstick.wide.values)
        alike = [each.name for each in self._plan.inputs if (each.dtype, each.count) == size]
        label = "gap", name, yardstick.dtype, yardstick.rule, self.inputs.key_of(alike)
        return self.reference.kept(label, lambda: vacuity.gap_of(yardstick, map(self.inputs.array, alike)))

    def _passes(self, outputs: Arrays) -> bool:
        reference = self.reference
        if self._plan.check:
            return self._finishing.passes_check(outputs, reference.arrays if reference else {})
        judged = self._judged(reference, outputs) if reference else []
        return all(matches(got.reshape(-1), yardstick.wide) for _, got, yardstick in judged)

    def _compare_on_device(self, placement: Placement) -> _Deviations:
        if placement not in self._comparisons:
            outputs = self._plan.outputs if self.is_quick else []
            self._comparisons = {placement: [self._comparison(buffer, placement) for buffer in outputs]}
        comparer, comparisons = self._backend.comparer, self._comparisons[placement]
        return comparer.compare(comparisons) if comparer and comparisons else lambda: None

    def _comparison(self, buffer: Buffer, placement: Placement) -> Comparison:
        assert self.reference
        target = self._yardsticks[buffer.name].strict
        mirror = self.reference.on_device(buffer.name, target.values, self._backend.memory)
        expected_dtype = DTYPE_NAMES[target.values.dtype.name]
        return Comparison(placement.result(buffer.name), buffer.dtype, mirror, expected_dtype, target.allowance)

    def _judged(self, reference: Reference, outputs: Arrays) -> list[tuple[str, Array, Yardstick]]:
        results = self._finishing.results(outputs)
        reference.check_covers({name: result.shape for name, result in results.items()})
        for name, result in results.items():
            if name not in self._yardsticks:
                sources = self._finishing.sources(name, outputs, result)
                namesakes = [each for each in sources if each.name == name]
                rule = rule_of_result(self._plan, namesakes or sources, dtype_of(result))
                self._yardsticks[name] = reference.yardstick(name, dtype_of(result), rule)
        return [(name, result, self._yardsticks[name]) for name, result in results.items()]

    def _compare_on_host(self, reference: Reference, outputs: Arrays, poison: Poison | None) -> None:
        deviations, complaints = [], list[Finding]()
        for name, result, yardstick in self._judged(reference, outputs):
            got = result.reshape(-1)
            deviation, mismatch = compare(got, yardstick.strict)
            leans = mismatch is not None and yardstick.strict.allowance != yardstick.wide.allowance
            if leans:
                deviation, mismatch = compare(got, yardstick.wide)
            deviations.append(deviation)
            if mismatch:
                original = self.inputs.array(name) if name in self.inputs.keys else None
                cause = None if self._plan.finish else likely_cause(got, mismatch, poison, original)
                complaints.append(replace(_differs(name, result, yardstick, mismatch), cause=cause))
            elif leans:
                complaints += self._rule_on_leaners(reference, name, result)
        if complaints:
            self._evidence.deviation = combined(deviations)
            raise Wrong(*complaints)
        self._evidence.record(deviations)

    def _rule_on_leaners(self, reference: Reference, name: str, result: Array) -> list[Finding]:
        yardstick = self._yardsticks[name]
        movements = reference.movements(name, leaning.nudge_share(yardstick))
        ruling = leaning.rule_on(result.reshape(-1), yardstick, movements)
        if ruling.unexcused:
            assert yardstick.scale
            finding = Dwarfed(_differs(name, result, yardstick, ruling.unexcused), yardstick.scale.peak)
            if ruling.is_plain:
                return [finding]
            self._evidence.undecided[name] = finding
        # Such a ruling takes too long to repeat for each sample. The other draw gets one of its own.
        self._yardsticks[name], self._comparisons = replace(yardstick, strict=yardstick.wide), {}
        return []


def _differs(name: str, result: Array, yardstick: Yardstick, mismatch: Mismatch) -> Differs:
    return Differs(name, result.shape, mismatch, result.flat[mismatch.first], yardstick.wide.values[mismatch.first])
