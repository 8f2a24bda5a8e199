"""What `check` does not hold against a kernel at a point that it has made up. This runs in the worker.

Made-up inputs may have no right answer, as when the reference overflows on them. And a tolerance is written for the
kernel's usual inputs and size: other ones may cancel, or outgrow its atol, whatever the kernel.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from runner.backends.protocol import Array
from runner.measure.cases import Case, Cases
from runner.measure.verify import sensitivity
from runner.measure.verify.compare import Expected, gaps, widened
from runner.measure.verify.findings import SmallValuesDiffer
from runner.measure.verify.reference import NotWrittenYet, Reference
from runner.measure.verify.tolerance import ErrorBound, dtype_of
from runner.measure.verify.verifier import Outputs, Verifier
from runner.spec.dtypes import DType
from runner.spec.errors import Finding, Invalid, Reason, Skipped
from runner.spec.plan import Generator, Plan


@dataclass(frozen=True)
class NotJudged(Finding):
    why: str

    def __str__(self) -> str:
        return self.why


REFUSED = NotJudged("the kernel's Python refuses it")
NOT_FINITE = NotJudged("the reference is not finite, or does not fit the output's type")
ROUNDING = NotJudged("rounding alone could exceed the tolerance")
# Their errors are on another scale than those of the usual inputs: a sum of equal values rounds one way.
_RESCALED = ("large", "large_negative", "tiny", "equal")


class MadeUpPoint:
    def check_cases(self, cases: Cases) -> None:
        _check_answerable(cases, cases.plan)

    def for_mismatch(self, verifier: Verifier, outputs: Outputs, findings: tuple[Finding, ...]) -> Finding | None:
        return ROUNDING if _is_rounding(verifier, outputs.read_outputs(), findings) else None


def _is_rounding(verifier: Verifier, outputs: dict[str, Array], findings: tuple[Finding, ...]) -> bool:
    plan, reference = verifier.plan, verifier.reference
    if plan.check:
        results, expected = verifier.finishing.results(outputs), reference.arrays if reference else {}
        got, wanted = ({name: array.shape for name, array in side.items()} for side in (results, expected))
        if got != wanted:
            # With nothing to measure by: the function's own bounds may suit only values near 1.
            floats = [widened(array) for array in results.values() if not dtype_of(array).is_integer]
            return (
                bool(floats) and plan.settings.init in _RESCALED and all(np.isfinite(array).all() for array in floats)
            )
    assert reference
    small = {finding.differs.name for finding in findings if isinstance(finding, SmallValuesDiffer)}
    return all(
        _rounding_explains(
            result.reshape(-1), name, bound, bound.strict if name in small else bound.wide, reference, plan
        )
        for name, result, bound in verifier.with_bounds(outputs)
    )


def _check_answerable(cases: Cases, plan: Plan) -> None:
    try:
        answers = [_answer(cases, cases.first, plan)]
    except NotWrittenYet:
        raise
    except Invalid as refusal:
        raise Skipped(REFUSED, Reason(str(refusal))) from None
    if cases.second and cases.second.is_binding and cases.can_draw(cases.second):
        answers.append(_answer(cases, cases.second, plan))
    cases.hold(cases.first)
    dtypes = {} if plan.finish else {buffer.name: buffer.dtype for buffer in plan.outputs}
    for name, values in (item for answer in answers for item in answer.items()):
        if not _is_within_reach(values, dtypes.get(name), is_own=plan.settings.init is None):
            raise Skipped(NOT_FINITE)


def _answer(cases: Cases, case: Case, plan: Plan) -> dict[str, Array]:
    cases.verifier(case)
    for name in case.inputs.keys:
        case.inputs.array(name)
    if not case.reference:
        return {}
    answer = dict(case.reference.arrays)
    hides_infinities = plan.settings.init and all(buffer.dtype.is_integer for buffer in plan.outputs)
    if hides_infinities and not case.reference.kept("stays finite", case.reference.stays_finite):
        raise Skipped(NOT_FINITE)
    return answer


def _is_within_reach(values: Array, dtype: DType | None, is_own: bool) -> bool:
    """On the kernel's own inputs, some infinities are meant: a mask's, say."""
    if dtype and dtype.is_integer:
        low, high = dtype.bounds
        return bool(low <= values.real.min().item() and values.real.max().item() <= high)
    held = np.abs(widened(values)) <= float((dtype or DType.FLOAT64).floats.max)
    return bool(held.all() or (is_own and held.any()))


_FEW_ROUNDINGS = 16
_LONGER_STEP = 16
# Beyond this share of a value, an error is never put down to rounding.
_MOST_SHARE = 0.01
# Their sums round the same way time after time, so the error grows with the length and not with its root.
_REPETITIVE = ("equal", "extremes", "ones", "skewed")


def _rounding_explains(
    got: Array, name: str, bound: ErrorBound, target: Expected, reference: Reference, plan: Plan
) -> bool:
    """`got` is flat, and `target` the one of the bound's that it misses."""
    places, excess = _misses(got, target)
    if not np.isfinite(excess).all():
        return False
    left, excess = _beyond(places, excess, _leeways(name, bound, reference, plan))
    # A plain fault is spared the further runs of the reference.
    is_close = 2 * len(left) < len(places) or (excess <= _MOST_SHARE * _finite_sizes(target.values[left])).all()
    if is_close and not (bound.dtype.is_integer or bound.rule.tolerance.exact):
        left, _ = _beyond(left, excess, _near_jumps(name, bound, reference))
    return not len(left)


def _beyond(places: Array, excess: Array, leeways: Iterator[Array]) -> tuple[Array, Array]:
    """The misses that none of the leeways covers. Each may take a run of the reference."""
    while len(places) and (leeway := next(leeways, None)) is not None:
        is_left = excess > leeway[places]
        places, excess = places[is_left], excess[is_left]
    return places, excess


def _misses(got: Array, target: Expected) -> tuple[Array, Array]:
    """Where a value is beyond its allowance, and by how much."""
    places, excess = [np.empty(0, np.int64)], [np.empty(0)]
    for chunk in gaps(got, target):
        beyond = np.flatnonzero(chunk.too_wide)
        places.append(chunk.start + beyond)
        excess.append(chunk.distances[beyond] - chunk.allowed[beyond])
    return np.concatenate(places), np.concatenate(excess)


def _leeways(name: str, bound: ErrorBound, reference: Reference, plan: Plan) -> Iterator[Array]:
    """Ever wider bounds on each value's unavoidable error."""
    dtype, tolerance = bound.dtype, bound.rule.tolerance
    floats = {key: array for key, array in reference.input_arrays().items() if not dtype_of(array).is_integer}
    if not floats or (tolerance.exact and not dtype.is_integer):
        return
    expected = widened(reference.arrays[name].reshape(-1))
    # A reference that works in its inputs' type has errors of its own.
    precise = reference.answer_to(name, {key: widened(array) for key, array in floats.items()})
    leeway = np.zeros(len(expected)) if precise is None else 2 * _finite_sizes(widened(precise) - expected)
    if dtype.is_integer:
        # Only a near tie can move an index or a count. An exact one is for the kernel to break as the reference does.
        share, keeps_ties = (
            _FEW_ROUNDINGS * max(sensitivity.roundoff(dtype_of(array)) for array in floats.values()),
            True,
        )
    else:
        lost = min(_roundings(plan, len(expected)) * sensitivity.roundoff(dtype), _MOST_SHARE)
        share, keeps_ties = max(sensitivity.perturbation_size(bound), min(tolerance.atol, _MOST_SHARE), lost), False
        # What the terms would add up to, were none to cancel.
        uncancelled = reference.answer_to(
            name, {key: np.abs(array).astype(array.dtype) for key, array in floats.items()}
        )
        leeway += sensitivity.flushed(dtype) + lost * _finite_sizes(expected if uncancelled is None else uncancelled)
        # A zero that no perturbation moves may be 1 less what rounds to nearly 1, as a cosine distance is.
        leeway += lost * (np.abs(expected) <= sensitivity.REFERENCES_ROUNDING)
    yield leeway
    for moved in reference.sensitivities(name, share, keeps_ties):
        yield leeway + 2 * moved


def _near_jumps(name: str, bound: ErrorBound, reference: Reference) -> Iterator[Array]:
    """For what lies near a jump, as the z-scores of two almost equal values do. Random perturbations may all miss that.

    They are turned round, and then lengthened. Scaled back, neither gives a smooth function more than it had.
    """
    for factor in (-1, _LONGER_STEP, -_LONGER_STEP):
        yield from (
            move / abs(factor) for move in reference.sensitivities(name, factor * sensitivity.perturbation_size(bound))
        )


def _roundings(plan: Plan, results: int) -> float:
    if not any(isinstance(buffer.init, Generator) and buffer.init.name in _REPETITIVE for buffer in plan.inputs):
        return _FEW_ROUNDINGS
    longest_sum = max(max(*buffer.shape, buffer.count // results) for buffer in plan.inputs)
    return max(longest_sum / 2, _FEW_ROUNDINGS)


def _finite_sizes(values: Array) -> Array:
    sizes: Array = np.nan_to_num(np.abs(widened(values)), posinf=0)
    return sizes
