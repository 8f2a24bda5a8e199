"""A point's cases: each is a set of inputs and the outputs expected. second_draw.py says why there are several."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from runner.backends.protocol import Backend, Deviation
from runner.measure.buffers import memory_key, transfers_key
from runner.measure.datasets import Dataset
from runner.measure.generators import range_of, second_seed
from runner.measure.inputs import Inputs, Origin
from runner.measure.verify.reference import Reference
from runner.measure.verify.verifier import Verdict, Verifier
from runner.measure.workspace import Workspace
from runner.spec.errors import Finding, Invalid
from runner.spec.limits import has_room_for_more_cases
from runner.spec.plan import Buffer, Generator, Init, Plan, Scaled, Spread
from runner.spec.settings import SIGNED
from runner.usercode.calls import UserCode


@dataclass(eq=False)
class Case:
    seed: int
    inputs: Inputs
    reference: Reference | None
    # False if the kernel or its reference may not be meant for it. Only a replay is then held against the kernel.
    is_binding: bool = True
    # The worst of its passes'.
    deviation: Deviation | None = None
    doubts: dict[Finding, None] = field(default_factory=dict)

    def record(self, verdict: Verdict) -> None:
        self.doubts |= dict.fromkeys(verdict.doubts)
        new, old = verdict.deviation, self.deviation
        if new and old and not verdict.findings:
            new = replace(new if new.max_abs > old.max_abs else old, used=max(new.used, old.used))
        self.deviation = new or old

    @property
    def keys(self) -> list[Hashable]:
        return [*self.inputs.keys.values(), self.reference and self.reference.key]


def _varies(buffer: Buffer) -> bool:
    if isinstance(buffer.redraw, Generator):
        return buffer.redraw.is_random
    return not isinstance(buffer.redraw, Scaled | None)


def _stand_in(buffer: Buffer) -> Init | None:
    """For a constant. Integers may be indices, which nothing else could safely replace."""
    if isinstance(buffer.redraw, Scaled):
        return buffer.redraw
    if isinstance(buffer.redraw, Generator) and not buffer.dtype.is_integer:
        return Generator("uniform", buffer.redraw.span)
    return None


def _narrowed(buffer: Buffer) -> Generator | None:
    """A lopsided part of its range, which has another mean, least and greatest value."""
    own = buffer.redraw
    if not (isinstance(own, Generator) and own.is_random):
        return None
    low, high = range_of(buffer.dtype, own)
    eighth = (high - low) // 8 if buffer.dtype.is_integer else high / 8 - low / 8
    name = "skewed" if own.name == "skewed" else "uniform"
    return Generator(name, (low + eighth, low + 4 * eighth), own.is_sorted) if eighth else None


class Cases:
    """`second` is None if nothing can be drawn again, or nothing could judge the outputs.

    `narrow` is for when the two have the same answer within the tolerance, as the means of many values do. `signed`
    has the inputs that init=signed8 gives, if the YAML leaves any open.
    """

    def __init__(
        self, plan: Plan, code: UserCode, dataset: Dataset | None, backend: Backend, workspace: Workspace
    ) -> None:
        self._dataset = dataset
        self.plan, self._code, self._backend, self._workspace = plan, code, backend, workspace
        self._own: dict[str, Origin] = {buffer.name: (buffer.init, plan.settings.seed) for buffer in plan.initialised}
        self.first = self._case(plan.settings.seed, self._own, is_timed=True)
        self.second = self._second() if plan.settings.verify and (plan.reference or plan.check) else None
        self.signed = self._signed() if self.second else None
        self._holds_all = has_room_for_more_cases(plan, backend.device, 1 + bool(self.signed))
        self.narrow = self._narrow(self.second) if self.second and self._holds_all else None
        self._verifiers: dict[Case, Verifier] = {}
        self._held: Case | None = None
        self.hold(self.first)

    def _case(self, seed: int, origins: dict[str, Origin], is_timed: bool) -> Case:
        plan = self.plan
        inputs = Inputs(plan, origins, self._code, self._dataset, self._workspace, self._backend.memory)
        verified = plan.reference and plan.settings.verify
        has_gpu = self._backend.device.is_gpu
        return Case(seed, inputs, Reference(plan, inputs, self._workspace, is_timed, has_gpu) if verified else None)

    def _second(self) -> Case | None:
        seed = second_seed(self.plan.settings.seed)
        changed = {buffer.name: buffer.redraw for buffer in self.plan.inputs if _varies(buffer)}
        stand_ins = {buffer.name: _stand_in(buffer) for buffer in self.plan.inputs if _stand_in(buffer)}
        if not (changed or stand_ins):
            return None
        gradients = {buffer.name: buffer.redraw for buffer in self.plan.initialised if buffer.role == "scratch"}
        drawn = {name: (init, seed) for name, init in ((changed or stand_ins) | gradients).items() if init}
        case = self._case(seed, self._own | drawn, False)
        case.is_binding = bool(changed) and not self._has_a_stored_answer(case)
        return case

    def _has_a_stored_answer(self, case: Case) -> bool:
        """A reference that asks for none of the new inputs may be a stored answer to the first ones."""
        is_the_same = case.reference and self.first.reference and case.reference.key == self.first.reference.key
        return bool(is_the_same) and not (self.plan.finish or self.plan.check)

    def _signed(self) -> Case | None:
        seed = self.plan.settings.seed
        init = Spread() if self.plan.is_bench else Generator(SIGNED)
        signed = {buffer.name: (init, seed) for buffer in self.plan.inputs if buffer.tries_signed}
        case = self._case(seed, self._own | signed, is_timed=False) if signed else None
        return None if not case or self._has_a_stored_answer(case) else case

    def _narrow(self, second: Case) -> Case | None:
        narrowed = {buffer.name: (init, second.seed) for buffer in self.plan.inputs if (init := _narrowed(buffer))}
        if not narrowed:
            return None
        return replace(self._case(second.seed, self._own | narrowed, is_timed=False), is_binding=False)

    def hold(self, wanted: Case) -> None:
        """Before a case's arrays are used. Where memory is short, this frees the others'."""
        if self._held and (self._holds_all or self._held is wanted):
            return
        self._held, self._verifiers = wanted, {}
        cases = [self.first, self.second, self.narrow, self.signed] if self._holds_all else [wanted]
        shared = [*map(memory_key, self.plan.buffers.values()), transfers_key(self.plan)]
        self._workspace.retain([*shared, *(key for case in cases if case for key in case.keys)])

    def verifier(self, case: Case) -> Verifier:
        """It holds on to the case's arrays, so ask again rather than keep it."""
        self.hold(case)
        if case not in self._verifiers:
            self._verifiers[case] = Verifier(self.plan, self._backend, case.inputs, case.reference)
        return self._verifiers[case]

    def can_draw(self, case: Case) -> bool:
        """A user's function may serve only the seeds that it has files for."""
        try:
            self.verifier(case)
            for name in case.inputs.keys:
                case.inputs.on_device(name)
            if case.reference:
                _ = case.reference.held
        except Invalid:
            return False
        return True
