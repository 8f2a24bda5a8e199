"""Passes over made-up inputs that have no right answer, before a kernel can come to grief on them."""

import numpy as np

from runner.backends.protocol import Array
from runner.measure.draws import Draw, Draws
from runner.measure.verify.compare import widened
from runner.measure.verify.findings import Unfair, Unfairness
from runner.measure.verify.reference import NotWrittenYet
from runner.spec.dtypes import DType
from runner.spec.errors import Invalid, Reason, Skipped
from runner.spec.plan import Plan


def screen(draws: Draws, plan: Plan) -> None:
    try:
        answers = [_answer(draws, draws.first, plan)]
    except NotWrittenYet:
        raise
    except Invalid as refusal:
        raise Skipped(Unfair(Unfairness.REFUSED), Reason(str(refusal))) from None
    if draws.second and draws.second.is_binding and draws.can_draw(draws.second):
        answers.append(_answer(draws, draws.second, plan))
    draws.hold(draws.first)
    dtypes = {} if plan.finish else {each.name: each.dtype for each in plan.outputs}
    for name, values in (each for answer in answers for each in answer.items()):
        if not _is_within_reach(values, dtypes.get(name), is_own=plan.settings.init is None):
            raise Skipped(Unfair(Unfairness.NOT_FINITE))


def _answer(draws: Draws, draw: Draw, plan: Plan) -> dict[str, Array]:
    draws.verifier(draw)
    for name in draw.inputs.keys:
        draw.inputs.array(name)
    if not draw.reference:
        return {}
    answer = dict(draw.reference.arrays)
    hides_infinities = plan.settings.init and all(each.dtype.is_integer for each in plan.outputs)
    if hides_infinities and not draw.reference.kept("stays finite", draw.reference.stays_finite):
        raise Skipped(Unfair(Unfairness.NOT_FINITE))
    return answer


def _is_within_reach(values: Array, dtype: DType | None, is_own: bool) -> bool:
    """On the kernel's own inputs, some infinities are meant: a mask's, say."""
    if dtype and dtype.is_integer:
        low, high = dtype.bounds
        return bool(low <= values.real.min().item() and values.real.max().item() <= high)
    held = np.abs(widened(values)) <= float((dtype or DType.FLOAT64).floats.max)
    return bool(held.all() or (is_own and held.any()))
