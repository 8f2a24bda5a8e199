"""Judges a pass's outputs. A device that can compares first; any mismatch is then judged on the host."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from runner.backends.protocol import Array, Backend, Comparison, Deviation
from runner.measure.data import user_code
from runner.measure.data.inputs import Inputs
from runner.measure.placement import Placement
from runner.measure.verify.compare import Target, combined, compare
from runner.measure.verify.findings import Differs, Doubt, FailedCheck, Gap, likely_cause
from runner.measure.verify.reference import Reference, named_arrays
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import Invalid, Wrong
from runner.spec.plan import Function, Plan


class Verifier:
    def __init__(
        self, plan: Plan, backend: Backend, placement: Placement, inputs: Inputs, reference: Reference | None
    ) -> None:
        self._plan, self._backend, self._placement = plan, backend, placement
        self._inputs, self._reference = inputs, reference
        self.deviation: Deviation | None = None
        self._too_wide: dict[str, None] = {}
        if reference and not plan.finish and not plan.check:
            reference.check_covers({buffer.name: buffer.shape for buffer in plan.outputs})

    @property
    def doubt(self) -> Doubt | None:
        if not self._plan.settings.verify:
            return Doubt(Gap.NOT_ASKED)
        if not self._reference and not self._plan.check:
            return Doubt(Gap.NO_REFERENCE)
        return Doubt(Gap.ZEROS_PASS, tuple(self._too_wide)) if self._too_wide else None

    @property
    def is_quick(self) -> bool:
        """Whether the device does the comparing, which is cheap enough to do for every sample."""
        return bool(self._device_comparisons)

    @cached_property
    def _device_comparisons(self) -> list[Comparison]:
        """Empty unless the device can judge every output."""
        reference = self._reference
        if not (reference and self._backend.comparer) or self._plan.finish or self._plan.check:
            return []
        comparisons = []
        for buffer in self._plan.outputs:
            target = self._target(reference, buffer.name, buffer.dtype.numpy)
            if buffer.dtype.is_integer and (target.values.dtype != buffer.dtype.numpy or target.rtol or target.atol):
                return []
            mirror = reference.on_device(buffer.name, target, self._backend.memory)
            expected_dtype = DTYPE_NAMES[target.values.dtype.name]
            comparisons.append(
                Comparison(
                    self._placement.result(buffer.name), buffer.dtype, mirror, expected_dtype, target.rtol, target.atol
                )
            )
        return comparisons

    def _target(self, reference: Reference, name: str, got_dtype: np.dtype) -> Target:
        target = reference.target(name, got_dtype)
        if target.passes_zeros:
            self._too_wide[name] = None
        return target

    def check(self, poison: int) -> None:
        comparer = self._backend.comparer
        if self._device_comparisons and comparer and (deviations := comparer.compare(self._device_comparisons)):
            self._record(deviations)
        elif self._plan.check:
            self._ask(self._plan.check)
        elif self._reference:
            self._compare_on_host(self._reference, poison)

    def _record(self, parts: list[Deviation]) -> None:
        """Keeps the worst pass's."""
        worst = combined(parts)
        if self.deviation is None or worst.max_abs > self.deviation.max_abs:
            self.deviation = worst

    def _call(self, function: Function, own: Mapping[str, Any]) -> Any:
        """`own` names win over the inputs, so the name of an inout buffer is its result."""
        inputs = self._inputs
        own = {"inputs": {name: inputs.array(name) for name in inputs.keys}, **own}
        asked = user_code.asked_for(function, [*self._plan.names, *inputs.keys, *own])
        arguments = inputs.values([name for name in asked if name not in own])
        return user_code.call(function, arguments | {name: own[name] for name in asked if name in own})

    def _finished(self, outputs: dict[str, Array]) -> dict[str, Array]:
        finish = self._plan.finish
        return named_arrays(self._call(finish, outputs), finish, self._plan) if finish else outputs

    def _ask(self, check: Function) -> None:
        outputs = self._placement.read_outputs()
        got = self._finished(outputs)
        expected = {name: array.copy() for name, array in self._reference.arrays.items()} if self._reference else {}
        verdict = self._call(check, {"got": got, "expected": expected, **outputs, **got})
        if not isinstance(verdict, bool | np.bool_):
            raise Invalid(f"{check} must return True or False, not {type(verdict).__name__}")
        if not verdict:
            raise Wrong(FailedCheck(check))

    def _compare_on_host(self, reference: Reference, poison: int) -> None:
        results = self._finished(self._placement.read_outputs())
        reference.check_covers({name: result.shape for name, result in results.items()})
        deviations, complaints = [], []
        for name, result in results.items():
            got, target = result.reshape(-1), self._target(reference, name, result.dtype)
            figures, mismatch = compare(got, target)
            deviations.append(figures)
            if mismatch:
                original = self._inputs.array(name) if name in self._inputs.keys else None
                cause = None if self._plan.finish else likely_cause(got, mismatch, poison, original)
                at = mismatch.first
                complaints.append(Differs(name, result.shape, mismatch, got[at], target.values[at], cause))
        if complaints:
            self.deviation = combined(deviations)
            raise Wrong(*complaints)
        self._record(deviations)
