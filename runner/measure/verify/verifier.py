"""Judges a pass's outputs. A device that can compares first; any mismatch is then judged on the host."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from runner.backends.protocol import Allowance, Array, Backend, Comparison, Deviation, Pending, Region
from runner.measure.generators import Poison
from runner.measure.inputs import Inputs
from runner.measure.verify.compare import Expected, Mismatch, combined, compare, matches
from runner.measure.verify.findings import (
    Differs,
    FailedCheck,
    Inconclusive,
    SmallValuesDiffer,
    WeakCheck,
    likely_cause,
)
from runner.measure.verify.finishing import Arrays, Finishing, passes_when_corrupted
from runner.measure.verify.reference import Reference
from runner.measure.verify.sensitivity import perturbation_size, rule_on
from runner.measure.verify.tolerance import ErrorBound, dtype_of, rule_of_output, rule_of_result
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import Finding
from runner.spec.plan import Buffer, Plan


class Outputs(Protocol):
    """Where a pass has left them."""

    def result(self, name: str) -> Region: ...

    def read_outputs(self) -> dict[str, Array]: ...


@dataclass(frozen=True)
class Verdict:
    """The outputs are right if there are no `findings`.

    `rulings` has each output whose small values were looked into, with a finding if that left the matter open.
    """

    findings: tuple[Finding, ...] = ()
    deviation: Deviation | None = None
    rulings: Mapping[str, Finding | None] = field(default_factory=dict)


class Verifier:
    """For one case. It runs no pass, and the same outputs always get the same verdict."""

    def __init__(self, plan: Plan, backend: Backend, inputs: Inputs, reference: Reference | None) -> None:
        self.plan, self._backend, self.inputs, self.reference = plan, backend, inputs, reference
        self.finishing = Finishing(plan, inputs)
        self._bounds: dict[str, ErrorBound] = {}
        self._comparisons: dict[tuple[Outputs, frozenset[str]], list[Comparison]] = {}
        if reference and not plan.finish and not plan.check:
            reference.check_covers({buffer.name: buffer.shape for buffer in plan.outputs})
            for buffer in plan.outputs:
                self._bounds[buffer.name] = reference.bound(buffer.name, buffer.dtype, rule_of_output(plan, buffer))

    @cached_property
    def is_quick(self) -> bool:
        """Whether the device does the comparing, which is cheap enough to do for every sample."""
        if not (self.reference and self._backend.comparer) or self.plan.finish or self.plan.check:
            return False
        return all(bound.is_exact or not bound.dtype.is_integer for bound in self._bounds.values())

    def begin(self, outputs: Outputs, poison: Poison | None = None, ruled: Collection[str] = ()) -> Pending[Verdict]:
        """The device's part is queued behind a pass, which need not have ended. A finding says if `poison` shows.

        A ruling on small values takes too long to repeat for each sample, so the outputs in `ruled` get none.
        """
        on_device = self._compare_on_device(outputs, frozenset(ruled))

        def verdict() -> Verdict:
            if deviations := on_device():
                return Verdict(deviation=combined(deviations))
            if self.plan.check:
                return Verdict(() if self.accepts(outputs) else (FailedCheck(self.plan.check),))
            return self._compare_on_host(outputs.read_outputs(), poison, ruled) if self.reference else Verdict()

        return verdict

    def accepts(self, outputs: Outputs) -> bool:
        """By the tolerance as it is written, with no look at small values."""
        return self._passes(outputs.read_outputs())

    def plainly_accepts(self, outputs: Outputs, ruled: Collection[str]) -> bool:
        """As `accepts`, but takes the device's word for a mismatch, and so downloads nothing."""
        return bool(self._compare_on_device(outputs, frozenset(ruled))()) if self.is_quick else self.accepts(outputs)

    def weak_checks(self, outputs: Outputs) -> list[Finding]:
        """Why a plainly wrong kernel would also pass the check that the outputs have just passed."""
        plan, reference = self.plan, self.reference
        if not plan.settings.verify or not (reference or plan.check):
            return [Inconclusive(WeakCheck.NO_REFERENCE if plan.settings.verify else WeakCheck.NOT_ASKED)]
        names: dict[WeakCheck, list[str]] = {}
        for name in self._bounds:
            if weakness := self._weakness_of(name):
                names.setdefault(weakness, []).append(name)
        unjudged = reference.arrays if reference and plan.check else {}
        if all_nan := [name for name, values in unjudged.items() if is_all_nan(values)]:
            names[WeakCheck.ALL_NAN] = all_nan
        function = plan.check or plan.finish
        if function and not names and passes_when_corrupted(outputs.read_outputs(), self._passes):
            names[WeakCheck.BLIND] = [str(function)]
        return [Inconclusive(weakness, tuple(affected)) for weakness, affected in names.items()]

    def _weakness_of(self, name: str) -> WeakCheck | None:
        assert self.reference
        bound = self._bounds[name]
        size = bound.dtype, len(bound.wide.values)
        alike = [buffer.name for buffer in self.plan.inputs if (buffer.dtype, buffer.count) == size]
        label = "weakness", name, bound.dtype, bound.rule, self.inputs.key_of(alike)
        return self.reference.kept(label, lambda: _weakness(bound, map(self.inputs.array, alike)))

    def _passes(self, outputs: Arrays) -> bool:
        if self.plan.check:
            return self.finishing.passes_check(outputs, self.reference.arrays if self.reference else {})
        judged = self.with_bounds(outputs) if self.reference else []
        return all(matches(got.reshape(-1), bound.wide) for _, got, bound in judged)

    def _compare_on_device(self, outputs: Outputs, ruled: frozenset[str]) -> Pending[list[Deviation] | None]:
        if (outputs, ruled) not in self._comparisons:
            buffers = self.plan.outputs if self.is_quick else []
            self._comparisons = {(outputs, ruled): [self._comparison(buffer, outputs, ruled) for buffer in buffers]}
        comparer, comparisons = self._backend.comparer, self._comparisons[outputs, ruled]
        return comparer.compare(comparisons) if comparer and comparisons else lambda: None

    def _comparison(self, buffer: Buffer, outputs: Outputs, ruled: Collection[str]) -> Comparison:
        assert self.reference
        bound = self._bounds[buffer.name]
        expected = bound.wide if buffer.name in ruled else bound.strict
        mirror = self.reference.on_device(buffer.name, expected.values, self._backend.memory)
        expected_dtype = DTYPE_NAMES[expected.values.dtype.name]
        return Comparison(outputs.result(buffer.name), buffer.dtype, mirror, expected_dtype, expected.allowance)

    def with_bounds(self, outputs: Arrays) -> list[tuple[str, Array, ErrorBound]]:
        """What is compared, by name."""
        assert self.reference
        results = self.finishing.results(outputs)
        self.reference.check_covers({name: result.shape for name, result in results.items()})
        for name, result in results.items():
            if name not in self._bounds:
                sources = self.finishing.sources(name, outputs, result)
                namesakes = [buffer for buffer in sources if buffer.name == name]
                rule = rule_of_result(self.plan, namesakes or sources, dtype_of(result))
                self._bounds[name] = self.reference.bound(name, dtype_of(result), rule)
        return [(name, result, self._bounds[name]) for name, result in results.items()]

    def _compare_on_host(self, outputs: Arrays, poison: Poison | None, ruled: Collection[str]) -> Verdict:
        assert self.reference
        deviations, findings, rulings = [], list[Finding](), dict[str, Finding | None]()
        for name, result, bound in self.with_bounds(outputs):
            got, first_try = result.reshape(-1), bound.wide if name in ruled else bound.strict
            deviation, mismatch = compare(got, first_try)
            needs_wide = mismatch is not None and first_try.allowance != bound.wide.allowance
            if needs_wide:
                deviation, mismatch = compare(got, bound.wide)
            deviations.append(deviation)
            if mismatch:
                original = self.inputs.array(name) if name in self.inputs.keys else None
                cause = None if self.plan.finish else likely_cause(got, mismatch, poison, original)
                findings.append(replace(_differs(name, result, bound, mismatch), cause=cause))
            elif needs_wide:
                assert bound.scale
                ruling = rule_on(got, bound, self.reference.sensitivities(name, perturbation_size(bound)))
                unexcused = ruling.unexcused and _differs(name, result, bound, ruling.unexcused)
                rulings[name] = finding = SmallValuesDiffer(unexcused, bound.scale.peak) if unexcused else None
                findings += [finding] if finding and ruling.is_plain else []
        return Verdict(tuple(findings), combined(deviations), {} if findings else rulings)


def _differs(name: str, result: Array, bound: ErrorBound, mismatch: Mismatch) -> Differs:
    return Differs(name, result.shape, mismatch, result.flat[mismatch.first], bound.wide.values[mismatch.first])


# A reference that gives its input back may differ from it by this many roundings.
_ROUNDINGS = 16


def is_all_nan(values: Array) -> bool:
    return bool(values.size and np.isnan(values.flat[0]) and np.isnan(values).all())


def _weakness(bound: ErrorBound, inputs: Iterable[Array]) -> WeakCheck | None:
    """`inputs` are those that have the output's dtype and size."""
    expected = bound.wide.values
    if is_all_nan(expected):
        return WeakCheck.ALL_NAN
    if bound.scale is None:
        return None
    if bound.passes_anything:
        return WeakCheck.ZEROS_PASS if bound.scale.peak else WeakCheck.ANYTHING_PASSES
    but_for_rounding = Expected(expected, _rounding_alone(bound, bound.scale.rms))
    for values in (array.reshape(-1) for array in inputs):
        if matches(values, bound.strict) and not matches(values, but_for_rounding):
            return WeakCheck.INPUT_PASSES
    return None


def _rounding_alone(bound: ErrorBound, rms: float) -> Allowance:
    if bound.dtype.is_integer:
        return Allowance()
    floats = bound.dtype.floats
    # A few of a 16-bit type's roundings are already a real difference.
    share = float(floats.eps) / 2 * (_ROUNDINGS if floats.bits > 16 else 1)
    atol = share * rms * (floats.bits > 16) + float(floats.smallest_subnormal)
    return Allowance(share, atol, atol)
