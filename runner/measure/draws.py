"""A point's sets of inputs: the one that it is timed on, and those that the kernel meets only at the end."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from runner.backends.protocol import Backend
from runner.measure.data.datasets import Dataset
from runner.measure.data.generators import range_of, second_seed
from runner.measure.data.inputs import Inputs, Origin
from runner.measure.data.user_code import UserCode
from runner.measure.data.workspace import Workspace
from runner.measure.placement import memory_key
from runner.measure.timing.transfers import transfers_key
from runner.measure.verify.reference import Reference
from runner.measure.verify.verifier import Evidence, Verifier
from runner.spec.errors import Invalid
from runner.spec.limits import has_room_for_two_draws
from runner.spec.plan import Buffer, Generator, Init, Plan, Supplied


@dataclass(eq=False)
class Draw:
    seed: int
    inputs: Inputs
    reference: Reference | None
    # False if the kernel or its reference may not be meant for it. Only a replay is then held against the kernel.
    is_binding: bool = True
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def keys(self) -> list[Hashable]:
        return [*self.inputs.keys.values(), self.reference and self.reference.key]


def _varies(buffer: Buffer) -> bool:
    if isinstance(buffer.redraw, Supplied):
        return buffer.redraw == buffer.init
    return buffer.redraw is not None and (not isinstance(buffer.redraw, Generator) or buffer.redraw.is_random)


def _stand_in(buffer: Buffer) -> Init | None:
    """For a constant. Integers may be indices, which nothing else could safely replace."""
    if isinstance(buffer.redraw, Supplied):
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


class Draws:
    """`second` is None if nothing can be drawn again, or nothing could judge the outputs.

    `probe` is for when the two have the same answer within the tolerance, as the means of many values do.
    """

    def __init__(
        self,
        plan: Plan,
        code: UserCode,
        dataset: Dataset | None,
        backend: Backend,
        workspace: Workspace,
        excuses_rounding: bool,
    ) -> None:
        self._dataset, self._excuses_rounding = dataset, excuses_rounding
        self._plan, self._code, self._backend, self._workspace = plan, code, backend, workspace
        self._own: dict[str, Origin] = {buffer.name: (buffer.init, plan.settings.seed) for buffer in plan.initialised}
        self.first = self._draw(plan.settings.seed, self._own, is_timed=True)
        self.second = self._second() if plan.settings.verify and (plan.reference or plan.check) else None
        self._holds_both = has_room_for_two_draws(plan, backend.device)
        self.probe = self._probe(self.second) if self.second and self._holds_both else None
        self._verifiers: dict[Draw, Verifier] = {}
        self._held: Draw | None = None
        self.hold(self.first)

    def _draw(self, seed: int, origins: dict[str, Origin], is_timed: bool) -> Draw:
        plan = self._plan
        inputs = Inputs(plan, origins, self._code, self._dataset, self._workspace, self._backend.memory)
        verified = plan.reference and plan.settings.verify
        has_gpu = self._backend.device.is_gpu
        return Draw(seed, inputs, Reference(plan, inputs, self._workspace, is_timed, has_gpu) if verified else None)

    def _second(self) -> Draw | None:
        seed = second_seed(self._plan.settings.seed)
        changed = {each.name: each.redraw for each in self._plan.inputs if _varies(each)}
        stand_ins = {each.name: _stand_in(each) for each in self._plan.inputs if _stand_in(each)}
        if not (changed or stand_ins):
            return None
        draw = self._draw(
            seed, self._own | {name: (init, seed) for name, init in (changed or stand_ins).items()}, False
        )
        # A reference that asks for none of the new inputs may be a stored answer to the first ones.
        is_stored = draw.reference and self.first.reference and draw.reference.key == self.first.reference.key
        draw.is_binding = bool(changed) and not (is_stored and not (self._plan.finish or self._plan.check))
        return draw

    def _probe(self, second: Draw) -> Draw | None:
        narrowed = {each.name: (init, second.seed) for each in self._plan.inputs if (init := _narrowed(each))}
        if not narrowed:
            return None
        return replace(self._draw(second.seed, self._own | narrowed, is_timed=False), is_binding=False)

    def hold(self, wanted: Draw) -> None:
        """Before a draw's arrays are used. Where memory is short, this frees the other's."""
        if self._held and (self._holds_both or self._held is wanted):
            return
        self._held, self._verifiers = wanted, {}
        draws = [self.first, self.second, self.probe] if self._holds_both else [wanted]
        shared = [*map(memory_key, self._plan.buffers.values()), transfers_key(self._plan)]
        self._workspace.retain([*shared, *(key for draw in draws if draw for key in draw.keys)])

    def verifier(self, draw: Draw) -> Verifier:
        """It holds on to the draw's arrays, so ask again rather than keep it."""
        self.hold(draw)
        if draw not in self._verifiers:
            excuses = self._excuses_rounding and draw.is_binding
            self._verifiers[draw] = Verifier(
                self._plan, self._backend, draw.inputs, draw.reference, draw.evidence, excuses
            )
        return self._verifiers[draw]

    def can_draw(self, draw: Draw) -> bool:
        """A user's function may serve only the seeds that it has files for."""
        try:
            self.verifier(draw)
            for name in draw.inputs.keys:
                draw.inputs.on_device(name)
            if draw.reference:
                _ = draw.reference.arrays
        except Invalid:
            return False
        return True
