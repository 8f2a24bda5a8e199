"""What `check` does not hold against a kernel at a point that it has made up. This runs in the worker.

Made-up inputs may have no right answer, as when the reference overflows on them. And a tolerance is written for the
kernel's usual inputs and size: other ones may cancel, or outgrow its atol, whatever the kernel.
"""

from dataclasses import dataclass, replace

import numpy as np

from runner.backends.protocol import Array
from runner.measure.cases import Case, Cases
from runner.measure.verify.chunks import widened
from runner.measure.verify.compare import matches
from runner.measure.verify.judge import ALIKE
from runner.measure.verify.reference import NotWrittenYet
from runner.measure.verify.tolerance import dtype_of, roundoff, rule_of_output, scale_of
from runner.measure.verify.verifier import Outputs, Verifier
from runner.spec.dtypes import DType
from runner.spec.errors import Finding, Invalid, Reason, Skipped, Wrong
from runner.spec.plan import Generator, Plan
from runner.spec.settings import SIGNED
from runner.usercode.function_calls import GRADIENT


@dataclass(frozen=True)
class NotJudged(Finding):
    why: str

    def __str__(self) -> str:
        return self.why


REFUSED = NotJudged("the kernel's Python refuses it")
NOT_FINITE = NotJudged("the reference is not finite, or does not fit the output's type")
OTHER_SHAPES = NotJudged("the results have other shapes on these values")
ROUNDING = NotJudged("rounding alone could exceed the tolerance")
# Their errors are on another scale than those of the usual inputs: a sum of equal values rounds one way.
_RESCALED = ("large", "large_negative", "tiny", "equal", "huge", "offset", SIGNED, "masked")
# Their sums round the same way time after time, so the error grows with the length and not with its root.
_REPETITIVE = ("equal", "extremes", "ones", "skewed")


@dataclass(frozen=True)
class MadeUpPoint:
    """`has_own_values`: the kernel or the user chose the inputs, so some infinities or NaN may be meant."""

    has_own_values: bool

    def check_cases(self, cases: Cases) -> None:
        try:
            self._check(cases, cases.first)
        except NotWrittenYet:
            raise
        except Invalid as refusal:
            raise Skipped(REFUSED, Reason(str(refusal))) from None
        except Wrong:
            # A function's outputs were learnt on its own values, and their shapes may depend on those.
            if self.has_own_values:
                raise
            raise Skipped(OTHER_SHAPES) from None
        if cases.second and cases.second.is_binding and cases.can_draw(cases.second):
            self._check(cases, cases.second)

    def _check(self, cases: Cases, case: Case) -> None:
        cases.verifier(case)
        for name in case.inputs.keys:
            case.inputs.array(name)
        if not case.reference:
            return
        integers = {buffer.name for buffer in cases.plan.outputs if buffer.dtype.is_integer}
        for name, unfit in case.reference.unfit_values().items():
            if unfit.all() or (unfit.any() and (name in integers or not self.has_own_values)):
                raise Skipped(NOT_FINITE)
        if cases.plan.settings.init and case.reference.hides_an_infinity():
            raise Skipped(NOT_FINITE)

    def for_mismatch(self, verifier: Verifier, outputs: Outputs) -> Finding | None:
        plan = verifier.plan
        if (is_rounding := verifier.is_rounding(outputs, _roundings(plan))) is None:
            # With nothing to measure by: the check function's own bounds may suit only values near 1.
            results = verifier.finishing.results(outputs.read_outputs()).values()
            floats = [widened(result) for result in results if not dtype_of(result).is_integer]
            is_finite = plan.settings.init == "masked" or all(np.isfinite(result).all() for result in floats)
            is_rounding = bool(floats) and plan.settings.init in _RESCALED and is_finite
        return ROUNDING if is_rounding or _gradients_cancel(verifier, outputs) else None


def _gradients_cancel(verifier: Verifier, outputs: Outputs) -> bool:
    """A derivative may be the small difference of large terms whatever the inputs, as that of a norm of one value is.

    Such terms are about as large as the incoming gradient times the result, over the input.
    """
    plan, inputs, reference = verifier.plan, verifier.inputs, verifier.reference
    if not (plan.input_shapes and plan.input_shapes.gradients and reference):
        return False

    def size(array: Array) -> float:
        return scale_of(array.reshape(-1)).rms

    incoming = plan.input_shapes.gradients
    terms = max(size(inputs.array(name)) * size(reference.arrays[name.removeprefix(GRADIENT)]) for name in incoming)
    for name, got in outputs.read_outputs().items():
        buffer, source = plan.buffers[name], name.removeprefix(GRADIENT)
        bound = reference.bound(name, buffer.dtype, rule_of_output(plan, buffer)).strict
        if source != name and source in inputs.keys and (own := size(inputs.array(source))):
            lost = ALIKE * roundoff(DType.FLOAT64 if buffer.dtype is DType.FLOAT64 else DType.FLOAT32) * terms / own
            bound = replace(bound, widen=lambda chunk, lost=lost: chunk.allowed + lost)  # type: ignore[misc]
        if not matches(got.reshape(-1), bound):
            return False
    return True


def _roundings(plan: Plan) -> float:
    if not any(isinstance(buffer.init, Generator) and buffer.init.name in _REPETITIVE for buffer in plan.inputs):
        return ALIKE
    results = min(buffer.count for buffer in plan.outputs)
    longest_sum = max(max(*buffer.shape, buffer.count // results) for buffer in plan.inputs)
    return max(longest_sum / 2, ALIKE)
