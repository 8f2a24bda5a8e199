"""Decides whether the reads that a watcher suspects are faults: they are, if what they get can move a result."""

from runner.backends.protocol import Watcher
from runner.measure.judging import Judge
from runner.measure.loading import Load
from runner.measure.verify.poisons import FILLERS
from runner.results.cautions import Caution, Concern
from runner.spec.errors import Crashed, Finding, PointFailure, Reported, Wrong

_NOT_LOOKED_FOR = "races and reads of unwritten memory were not looked for throughout; sanitize=true does that"


class Suspicions:
    """The methods that try follow a pass on the first draw, whose results were right."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.watcher: Watcher | None = None
        self._harmless_races: list[Finding] = []
        # Another poison may yet show that they matter, in a pass that is not watched.
        self._first_unwritten_reads: list[Finding] = []

    def try_all(self, load: Load) -> None:
        if not (self.watcher and load.plan.settings.verify):
            return
        if not self.watcher.review_pass():
            self._judge.cautions.append(Caution(Concern.UNWATCHED, _NOT_LOOKED_FOR))
        self._first_unwritten_reads = self.watcher.unwritten_reads
        if self.watcher.races or self.watcher.unwritten_reads:
            self._spoil(load, self.watcher)

    def try_races(self, load: Load) -> None:
        if self.watcher and self.watcher.races:
            self._spoil(load, self.watcher)

    def added_to(self, failure: PointFailure) -> tuple[Finding, ...]:
        """A race is the likely cause of wrong values, so it comes first."""
        names_its_line = isinstance(failure, Wrong) and isinstance(failure.findings[0], Reported)
        if names_its_line or not self.watcher:
            return failure.findings
        races = [each for each in self.watcher.races if each not in self._harmless_races]
        unwritten = [] if races else self._first_unwritten_reads or self.watcher.unwritten_reads
        return *races, *failure.findings, *unwritten

    def _spoil(self, load: Load, watcher: Watcher) -> None:
        try:
            with watcher.spoiling():
                for filler in FILLERS:
                    load.refill.filler = filler
                    load.run()
                    self._judge.check(load, trespass=False)
        except (Wrong, Crashed):
            # What went wrong was the runner's own doing, and says nothing more.
            raise Wrong(*(watcher.races or watcher.unwritten_reads)) from None
        load.refill.filler = None
        self._harmless_races += watcher.races
