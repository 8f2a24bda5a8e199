"""Checks a load's passes against a draw, and finds out why one that follows a right one is wrong."""

from functools import partial
from typing import NoReturn

from runner.backends.protocol import Array, Pending
from runner.measure.data.keeping import save_arrays
from runner.measure.draws import Draw, Draws
from runner.measure.loading import Load
from runner.measure.messages import Job
from runner.measure.refill import LATER_GUARDS
from runner.measure.verify.findings import DependsOnPoison, OnlyLater, OnlyOnSecondDraw, Replayed
from runner.measure.verify.poisons import Poison
from runner.results.cautions import Caution, Concern
from runner.spec.errors import Finding, Wrong
from runner.spec.plan import Plan


class Judge:
    """`blamed` is the draw whose deviation and arrays are the point's: the first, unless only the second is wrong."""

    def __init__(self, job: Job, draws: Draws, first_poison: Poison) -> None:
        self._job, self._draws, self._first_poison = job, draws, first_poison
        self.blamed = draws.first
        self.threads_reversed = False
        self.cautions: list[Caution] = []

    def keep(self, load: Load) -> None:
        self._blame(self._draws.first, self._copied_outputs(load))

    def _copied_outputs(self, load: Load) -> dict[str, Array]:
        outputs = load.placement.read_outputs() if self._job.keep_in else {}
        return {name: array.copy() for name, array in outputs.items()}

    def _blame(self, draw: Draw, outputs: dict[str, Array]) -> None:
        self.blamed = draw
        if self._job.keep_in:
            reference = self._draws.verifier(draw).reference
            save_arrays(self._job.keep_in, outputs, reference.arrays if reference else {})

    def check(self, load: Load, poison: Poison | None = None, trespass: bool = True) -> None:
        """Of a pass on the first draw."""
        if trespass:
            self._keeping_if_wrong(load, load.check_trespass)
        self._keeping_if_wrong(load, self._draws.verifier(self._draws.first).begin_check(load.placement, poison))

    def begin_quick_check(self, load: Load) -> Pending[None]:
        """Of a pass on the first draw that is still queued. It checks nothing unless the device can."""
        verifier = self._draws.verifier(self._draws.first)
        if not verifier.is_quick:
            return lambda: None
        return partial(self._keeping_if_wrong, load, verifier.begin_check(load.placement))

    def _keeping_if_wrong(self, load: Load, check: Pending[None]) -> None:
        try:
            check()
        except Wrong:
            self.keep(load)
            raise

    def later(self, load: Load, wrong: Wrong) -> Wrong:
        return Wrong(*wrong.findings, OnlyLater(self.threads_reversed, any(each.fence for each in load.steps)))

    def run_and_check(self, load: Load, poison: Poison, trespass: bool = False) -> None:
        """A later pass on the first draw."""
        self._draws.hold(self._draws.first)
        load.refill.poison = poison
        try:
            load.run()
            self.check(load, trespass=trespass)
        except Wrong as wrong:
            first = self._draws.first
            if self._passes(load, first, self._first_poison) and not self._passes(load, first, poison):
                raise Wrong(*wrong.findings, DependsOnPoison(self._first_poison, poison)) from None
            raise self.later(load, wrong) from None

    def check_second(self, load: Load, second: Draw) -> bool:
        """Just after its pass. Whether it was right with nothing done again."""
        poison = load.refill.poison
        try:
            load.check_trespass()
            self._draws.verifier(second).check(load.placement)
        except Wrong as wrong:
            findings = wrong.findings
        else:
            return True
        kept = self._copied_outputs(load)
        is_replay = self._is_replay(load, second, findings)
        if not (is_replay or second.is_binding):
            return False
        rests_on_setup = not is_replay and _setup_sees_inputs(load.plan) and not self._passes(load, second, poison)
        if rests_on_setup and self._passes_after_setup(load, second):
            self.cautions.append(Caution(Concern.SETUP_WORKS, _SETUP_REMEDY))
            return False
        self._blame(second, kept)
        if is_replay:
            raise Wrong(Replayed())
        if rests_on_setup:
            raise Wrong(*findings, self.on_second_draw(second))
        return self.blame_second(load, second, findings)

    def blame_second(self, load: Load, second: Draw, findings: tuple[Finding, ...]) -> NoReturn:
        """Unless the first draw fails too: the pass had a new poison as well, and perhaps a new order of threads."""
        self._draws.hold(self._draws.first)
        load.refill.take(self._draws.first.inputs)
        load.refill.fill_guards(LATER_GUARDS)
        self.run_and_check(load, load.refill.poison, trespass=True)
        raise Wrong(*findings, self.on_second_draw(second))

    def _is_replay(self, load: Load, second: Draw, findings: tuple[Finding, ...]) -> bool:
        if self._draws.verifier(second).accepts(load.placement):
            return False
        if not self._draws.verifier(self._draws.first).accepts(load.placement):
            return False
        # At a made-up point the true answer may be a constant, of which the reference gives only its own noise.
        return not (self._job.is_made_up and self._draws.verifier(second).is_rounding(load.placement, findings))

    def on_second_draw(self, second: Draw) -> Finding:
        same_generators = all(each.redraw in (None, each.init) for each in self._job.plan.inputs)
        return OnlyOnSecondDraw(f"seed={second.seed}" + ("" if same_generators else ", without init="))

    def _passes_after_setup(self, load: Load, second: Draw) -> bool:
        load.tear_down()
        load.set_up()
        load.run()
        try:
            load.check_trespass()
            self._draws.verifier(second).check(load.placement)
        except Wrong:
            return False
        return True

    def _passes(self, load: Load, draw: Draw, poison: Poison) -> bool:
        self._draws.hold(draw)
        load.refill.take(draw.inputs)
        load.refill.poison = poison
        try:
            load.run()
        except Wrong:
            return False
        return self._draws.verifier(draw).accepts(load.placement)


_SETUP_REMEDY = (
    "the steps rely on what it made of them, and that work is not in the time; "
    "move it to steps, or mark such a buffer redraw: false"
)


def _setup_sees_inputs(plan: Plan) -> bool:
    return any(each.symbol or each.name in step.given_buffers for step in plan.setup for each in plan.inputs)
