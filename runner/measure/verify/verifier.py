"""Verifies a pass's outputs. A device that can compares first, and any mismatch then goes to judge.py."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from runner.backends.protocol import EXACT, Allowance, Array, Backend, Comparison, Deviation, Pending, Region
from runner.measure.generators import Poison
from runner.measure.inputs import Inputs
from runner.measure.verify.compare import Expected, combined, compare, matches
from runner.measure.verify.findings import (
    Differs,
    FailedCheck,
    Inconclusive,
    SmallValuesDiffer,
    WeakCheck,
    likely_cause,
)
from runner.measure.verify.finishing import Arrays, Finishing, passes_when_corrupted
from runner.measure.verify.judge import ALIKE, Judgement, is_rounding_on_other_values, judge
from runner.measure.verify.reference import Reference
from runner.measure.verify.tolerance import ErrorBound, dtype_of, rule_of_output, rule_of_result
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import Finding, Reason
from runner.spec.plan import Buffer, Plan
from runner.usercode.device_arrays import DeviceArray, Held, copy_on_device, head_of, on_host


class Outputs(Protocol):
    """Where a pass has left them."""

    def result(self, name: str) -> Region: ...

    def read_outputs(self) -> dict[str, Array]: ...


@dataclass(frozen=True)
class Verdict:
    """The outputs are not wrong if there are no `findings`. `doubts` say why they may not be right either."""

    findings: tuple[Finding, ...] = ()
    deviation: Deviation | None = None
    doubts: tuple[Finding, ...] = ()


class Verifier:
    """For one case. It runs no pass, and the same outputs always get the same verdict."""

    def __init__(self, plan: Plan, backend: Backend, inputs: Inputs, reference: Reference | None) -> None:
        self.plan, self._backend, self.inputs, self.reference = plan, backend, inputs, reference
        self.finishing = Finishing(plan, inputs)
        self._bounds: dict[str, ErrorBound] = {}
        # The device's copy of each output that judge.py has passed, which spares it the same values again.
        self._passed: dict[str, Region] = {}
        self._comparisons: dict[tuple[Outputs, bool], list[Comparison]] = {}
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

    def begin(self, outputs: Outputs, poison: Poison | None = None, is_a_sample: bool = False) -> Pending[Verdict]:
        """The device's part is queued behind a pass, which need not have ended. A finding says if `poison` shows.

        Judging takes too long to repeat for each sample. So a sample need only be near outputs that were passed.
        """
        on_device = self._compare_on_device(outputs, is_a_sample)

        def capped() -> Verdict:
            found, cap = verdict(), self.plan.tolerance.cap if self.plan.tolerance else math.inf
            if found.findings or not found.deviation or found.deviation.max_abs <= cap:
                return found
            return replace(found, findings=(Reason(f"off by {found.deviation.max_abs:.3g}, over the cap of {cap:g}"),))

        def verdict() -> Verdict:
            if deviations := on_device():
                return Verdict() if self._passed else Verdict(deviation=combined(deviations))
            if self.plan.check:
                return Verdict(() if self._passes(outputs.read_outputs()) else (FailedCheck(self.plan.check),))
            return self._judge(outputs, poison) if self.reference else Verdict()

        return capped

    def accepts(self, outputs: Outputs) -> bool:
        if self.plan.check or not self.reference:
            return self._passes(outputs.read_outputs())
        return all(
            matches(got := result.reshape(-1), bound.wide) or not judge(got, name, bound, self.reference).mismatch
            for name, result, bound in self._where_they_lie(outputs)
        )

    def plainly_accepts(self, outputs: Outputs) -> bool:
        """By the tolerance as it is written. It takes the device's word for a mismatch, and so downloads nothing."""
        return bool(self._compare_on_device(outputs, True)()) if self.is_quick else self._passes(outputs.read_outputs())

    def is_rounding(self, outputs: Outputs, roundings: float = ALIKE) -> bool | None:
        """Whether a mismatch on inputs that the runner chose is no fault. None if there is nothing to measure by."""
        if self.plan.check:
            expected = self.reference.held if self.reference else {}
            got = {name: result.shape for name, result in self.finishing.results(outputs.read_outputs()).items()}
            if got != {name: answer.shape for name, answer in expected.items()}:
                return None
        assert self.reference
        return all(
            matches(result.reshape(-1), bound.strict)
            or is_rounding_on_other_values(result.reshape(-1), name, bound, self.reference, roundings)
            or not judge(result.reshape(-1), name, bound, self.reference).mismatch
            for name, result, bound in self._where_they_lie(outputs)
        )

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
        size = bound.dtype, bound.wide.held.size
        alike = [buffer.name for buffer in self.plan.inputs if (buffer.dtype, buffer.count) == size]
        label = "weakness", name, bound.dtype, bound.rule, self.inputs.key_of(alike)
        return self.reference.kept(label, lambda: _weakness(bound, map(self.inputs.held, alike)))

    def _passes(self, outputs: Arrays) -> bool:
        if self.plan.check:
            return self.finishing.passes_check(outputs, self.reference.arrays if self.reference else {})
        judged = self._with_bounds(outputs) if self.reference else []
        return all(matches(got.reshape(-1), bound.wide) for _, got, bound in judged)

    def _compare_on_device(self, outputs: Outputs, roughly: bool) -> Pending[list[Deviation] | None]:
        if not (self._backend.comparer and self.is_quick and self.plan.outputs):
            return lambda: None
        if (key := (outputs, roughly and bool(self._passed))) not in self._comparisons:
            self._comparisons = {key: [self._comparison(buffer, outputs, roughly) for buffer in self.plan.outputs]}
        return self._backend.comparer.compare(self._comparisons[key])

    def _comparison(self, buffer: Buffer, outputs: Outputs, roughly: bool) -> Comparison:
        assert self.reference
        got, bound = outputs.result(buffer.name), self._bounds[buffer.name]
        if passed := self._passed.get(buffer.name):
            return Comparison(got, buffer.dtype, passed, buffer.dtype, bound.wide.allowance if roughly else EXACT)
        mirror = self.reference.on_device(buffer.name, bound.strict.held, self._backend.memory)
        return Comparison(got, buffer.dtype, mirror, DTYPE_NAMES[bound.strict.held.dtype.name], bound.strict.allowance)

    def _with_bounds(self, outputs: Arrays) -> list[tuple[str, Array, ErrorBound]]:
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

    def _where_they_lie(self, outputs: Outputs) -> Sequence[tuple[str, Held, ErrorBound]]:
        """The same, but an output stays on the GPU if its reference lies there."""
        lies_there = any(isinstance(bound.wide.held, DeviceArray) for bound in self._bounds.values())
        if self.plan.finish or self.plan.check or not lies_there:
            return self._with_bounds(outputs.read_outputs())
        found: list[tuple[str, Held, ErrorBound]] = []
        for buffer in self.plan.outputs:
            bound, dtype = self._bounds[buffer.name], buffer.dtype.numpy
            result = DeviceArray(outputs.result(buffer.name), dtype, buffer.shape, self._backend.memory)
            if isinstance(bound.wide.held, DeviceArray) and DeviceArray.holds(dtype):
                result.wait()
                found.append((buffer.name, result, bound))
            else:
                read = self._backend.memory.read(result.region).view(dtype).reshape(buffer.shape)
                found.append((buffer.name, read, bound))
        return found

    def _judge(self, outputs: Outputs, poison: Poison | None) -> Verdict:
        assert self.reference
        deviations, findings, doubts, judged = [], list[Finding](), list[Finding](), {}
        for name, result, bound in self._where_they_lie(outputs):
            deviation, mismatch = compare(got := result.reshape(-1), bound.strict)
            judgement = judge(got, name, bound, self.reference) if mismatch else Judgement(deviation)
            deviations.append(judgement.deviation)
            doubts += [Inconclusive(judgement.doubt, (name,))] if judgement.doubt else []
            if judgement.mismatch:
                findings.append(self._finding(name, on_host(result), judgement, poison))
            elif mismatch:
                judged[name] = result
        if judged and self.is_quick and not findings:
            self._passed |= {name: copy_on_device(result, self._backend.memory) for name, result in judged.items()}
            self._comparisons = {}
        return Verdict(tuple(findings), combined(deviations), tuple(doubts))

    def _finding(self, name: str, result: Array, judgement: Judgement, poison: Poison | None) -> Finding:
        bound, mismatch = self._bounds[name], judgement.mismatch
        assert mismatch
        differs = Differs(name, result.shape, mismatch, result.flat[mismatch.first], bound.wide.values[mismatch.first])
        if judgement.is_dwarfed and bound.scale:
            return SmallValuesDiffer(differs, bound.scale.peak)
        original = self.inputs.array(name) if name in self.inputs.keys else None
        cause = None if self.plan.finish else likely_cause(result.reshape(-1), mismatch, poison, original)
        return replace(differs, cause=cause)


def are_alike(plan: Plan, outputs: Arrays, others: Arrays) -> bool:
    """Within the tolerance, where they differ at all. The rest may be poison, and would set a false scale."""
    for buffer in plan.outputs:
        got, other = outputs[buffer.name].reshape(-1), others[buffer.name].reshape(-1)
        if len(places := np.flatnonzero((got != other) & ((got == got) | (other == other)))):
            bound = ErrorBound.of(other[places], buffer.dtype, rule_of_output(plan, buffer))
            if not matches(got[places], bound.wide):
                return False
    return True


# A reference that gives its input back may differ from it by this many roundings.
_ROUNDINGS = 16


def is_all_nan(values: Held) -> bool:
    return bool(values.size and np.isnan(head_of(values)).all() and np.isnan(on_host(values)).all())


def _weakness(bound: ErrorBound, inputs: Iterable[Held]) -> WeakCheck | None:
    """`inputs` are those that have the output's dtype and size."""
    expected = bound.wide.held
    if is_all_nan(expected):
        return WeakCheck.ALL_NAN
    if bound.scale is None:
        return None
    if bound.passes_anything:
        return WeakCheck.ZEROS_PASS if bound.scale.peak else WeakCheck.ANYTHING_PASSES
    but_for_rounding = Expected(expected, _rounding_alone(bound, bound.scale.rms))
    for values in inputs:
        if matches(flat := values.reshape(-1), bound.strict) and not matches(flat, but_for_rounding):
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
