"""Checks what a pass left in device memory. A GPU compares first; any mismatch is then judged on the host."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from runner.backends.protocol import Array, Comparison, Errors
from runner.measure.data import user_code
from runner.measure.rig import Rig
from runner.measure.verify import diagnosis
from runner.measure.verify.compare import Target, combined, compare
from runner.measure.verify.reference import Reference, named_arrays
from runner.spec.dtypes import DTYPE_NAMES, DType
from runner.spec.errors import Invalid, Wrong
from runner.spec.plan import Function


class Verifier:
    def __init__(self, rig: Rig, reference: Reference | None) -> None:
        self._rig, self._plan, self._reference = rig, rig.plan, reference
        self.errors: Errors | None = None
        self._too_wide: dict[str, None] = {}
        if reference and not self._plan.finish and not self._plan.check:
            reference.check_covers({buffer.name: buffer.shape for buffer in self._plan.outputs})

    @property
    def doubt(self) -> str | None:
        """Why passing every check does not show that the kernel is right."""
        if not self._plan.settings.verify:
            return "verify=false"
        if not self._reference and not self._plan.check:
            return "the kernel has no reference"
        if self._too_wide:
            return f"the tolerance is so wide that zeros would pass for {', '.join(self._too_wide)}"
        return None

    def check_all(self) -> None:
        if self._plan.settings.verify:
            self._check_guards()
            self._check_inputs()
            self._check_outputs()

    def check_sample(self) -> None:
        """Checks the outputs if the device can, as that is cheap enough to do for every sample."""
        if self._device_comparisons:
            self._check_outputs()

    def _check_guards(self) -> None:
        for name, (before, after) in self._rig.guards.items():
            itemsize, byte = self._plan.buffers[name].dtype.itemsize, self._rig.guard_byte(name)
            for guard, start, side in ((before, -before.nbytes, "before the start"), (after, 0, "past the end")):
                if len(changed := np.flatnonzero(self._rig.backend.read(guard) != byte)):
                    offsets = np.unique((changed + start) // itemsize)
                    index = offsets[-1] if start else offsets[0] + self._plan.buffers[name].count
                    raise Wrong(f"{name}: written {side}, at index {index:,} ({len(offsets):,} values outside it)")

    def _check_inputs(self) -> None:
        rig = self._rig
        for buffer in self._plan.inputs:
            if buffer.role != "in":
                continue
            region, instruments = rig.regions[buffer.name], rig.backend.instruments
            same_bytes = Comparison(region, DType.UINT8, rig.original(buffer.name), DType.UINT8)
            if instruments and instruments.compare([same_bytes]):
                continue
            got, original = (
                rig.backend.read(region).view(buffer.dtype.numpy),
                rig.inputs.array(buffer.name).reshape(-1),
            )
            if mismatch := compare(got, Target(original))[1]:
                raise Wrong(
                    diagnosis.describe(buffer.name, buffer.shape, got, original, mismatch)
                    + f"\nthe kernel changed {buffer.name}, whose role is in: if it means to, make it inout"
                )

    @cached_property
    def _device_comparisons(self) -> list[Comparison]:
        """Empty unless the device can judge every output."""
        rig, reference = self._rig, self._reference
        if not (reference and rig.backend.instruments) or self._plan.finish or self._plan.check:
            return []
        comparisons = []
        for buffer in self._plan.outputs:
            target = self._target(reference, buffer.name, buffer.dtype.numpy)
            if buffer.dtype.is_integer and (target.values.dtype != buffer.dtype.numpy or target.rtol or target.atol):
                return []
            mirror = rig.workspace.get(
                reference.key, ("mirror", buffer.name, target.values.dtype), partial(rig.backend.mirror, target.values)
            )
            expected_dtype = DTYPE_NAMES[target.values.dtype.name]
            comparisons.append(
                Comparison(rig.result(buffer.name), buffer.dtype, mirror, expected_dtype, target.rtol, target.atol)
            )
        return comparisons

    def _target(self, reference: Reference, name: str, got_dtype: np.dtype) -> Target:
        target = reference.target(name, got_dtype)
        if target.passes_zeros:
            self._too_wide[name] = None
        return target

    def _check_outputs(self) -> None:
        instruments = self._rig.backend.instruments
        if self._device_comparisons and instruments and (errors := instruments.compare(self._device_comparisons)):
            self._record(errors)
        elif self._plan.check:
            self._ask(self._plan.check)
        elif self._reference:
            self._compare_on_host(self._reference)

    def _record(self, parts: list[Errors]) -> None:
        """Keeps the worst pass's errors."""
        errors = combined(parts)
        if self.errors is None or errors.max_abs > self.errors.max_abs:
            self.errors = errors

    def outputs(self) -> dict[str, Array]:
        return {
            buffer.name: self._rig.backend.read(self._rig.result(buffer.name))
            .view(buffer.dtype.numpy)
            .reshape(buffer.shape)
            for buffer in self._plan.outputs
        }

    def _call(self, function: Function, own: Mapping[str, Any]) -> Any:
        """`own` names win over the inputs, so the name of an inout buffer is its result."""
        inputs = self._rig.inputs
        own = {"inputs": {name: inputs.array(name) for name in inputs.keys}, **own}
        asked = user_code.asked_for(function, [*self._plan.names, *inputs.keys, *own])
        arguments = inputs.values([name for name in asked if name not in own])
        return user_code.call(function, arguments | {name: own[name] for name in asked if name in own})

    def _finished(self, outputs: dict[str, Array]) -> dict[str, Array]:
        finish = self._plan.finish
        return named_arrays(self._call(finish, outputs), finish, self._plan) if finish else outputs

    def _ask(self, check: Function) -> None:
        outputs = self.outputs()
        got = self._finished(outputs)
        expected = {name: array.copy() for name, array in self._reference.arrays.items()} if self._reference else {}
        verdict = self._call(check, {"got": got, "expected": expected, **outputs, **got})
        if not isinstance(verdict, bool | np.bool_):
            raise Invalid(f"{check} must return True or False, not {type(verdict).__name__}")
        if not verdict:
            raise Wrong(f"{check} returned False")

    def _compare_on_host(self, reference: Reference) -> None:
        results = self._finished(self.outputs())
        reference.check_covers({name: result.shape for name, result in results.items()})
        errors, complaints = [], []
        for name, result in results.items():
            got, target = result.reshape(-1), self._target(reference, name, result.dtype)
            figures, mismatch = compare(got, target)
            errors.append(figures)
            if mismatch:
                complaints.append(diagnosis.describe(name, result.shape, got, target.values, mismatch))
                original = self._rig.inputs.array(name) if name in self._rig.inputs.keys else None
                if not self._plan.finish and (
                    cause := diagnosis.likely_cause(got, mismatch, self._rig.poison, original)
                ):
                    complaints.append(cause)
        if complaints:
            self.errors = combined(errors)
            raise Wrong("\n".join(complaints))
        self._record(errors)
