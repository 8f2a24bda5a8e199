"""Decides how much of a point the runtime watches, and puts what it reports into words."""

import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from runner.backends.emulator.interface import Failure, Suspicion, core
from runner.backends.emulator.memory import expose
from runner.backends.protocol import Region, Thoroughness
from runner.spec.errors import Crashed, Finding, PointFailure, Reported, Skipped, Wrong

# The checks that a pass may have. 2**25 take about half a second, and at most 600 MiB of records.
_ALLOWANCES = {
    Thoroughness.BOUNDS_ONLY: 0,
    Thoroughness.SOME_BLOCKS: 2**24,
    Thoroughness.WHILE_QUICK: 2**25,
    Thoroughness.AT_ANY_SIZE: 2**62,
}
# Later passes add little to the first, and are watched only if that is cheap.
_CHEAP_CHECKS = 2**21
_MOST_SUSPICIONS = 3
_SITE = re.compile(r"\x1f(\d+)\x1f")
# As in core.h and streams.cpp.
_LAUNCHES_AGO_SHIFT, _LAUNCHES_KEPT = 16, 257


class EmulatedWatcher:
    def __init__(self) -> None:
        self._thoroughness, self._allows_races = Thoroughness.BOUNDS_ONLY, False
        self._is_corrupting = self._is_slow = False
        self._suspicions: dict[Suspicion, list[Finding]] = {kind: [] for kind in Suspicion}
        # For each of the latest launches, the file and the line of each site.
        self._places: deque[Sequence[str]] = deque(maxlen=_LAUNCHES_KEPT)
        core().emu_reverse_threads(False)

    @property
    def races(self) -> list[Finding]:
        return self.undropped_races + self._suspicions[Suspicion.DROPPED_RACES]

    @property
    def undropped_races(self) -> list[Finding]:
        return self._suspicions[Suspicion.RACES]

    @property
    def unwritten_reads(self) -> list[Finding]:
        return self._suspicions[Suspicion.UNWRITTEN_READS]

    @property
    def broken_rules(self) -> list[Finding]:
        return self._suspicions[Suspicion.FORGIVEN]

    def watch(
        self, buffers: Mapping[str, Region], constant: Collection[str], thoroughness: Thoroughness, allows_races: bool
    ) -> None:
        for name, region in buffers.items():
            expose(name, region, is_watched=name not in constant)
        self._thoroughness, self._allows_races = thoroughness, allows_races

    def begin_pass(self, unwritten: Sequence[Region], filler: int, is_setup: bool = False) -> None:
        core().emu_set_poison(filler)
        for region in unwritten:
            core().emu_mark_unwritten(region.address)
        if not self._is_corrupting:
            self._suspicions = {kind: [] for kind in Suspicion}
        core().emu_corrupt_suspected_reads(self._is_corrupting)
        # What setup leaves must be whole, as every pass rests on it.
        skips = self.skips_blocks and not is_setup
        # A racing read is recognised only by watching again.
        watches = skips or (self.races if self._is_corrupting else self.is_watching)
        core().emu_begin_pass(_ALLOWANCES[self._thoroughness] if watches else 0, skips, self._allows_races)

    @contextmanager
    def corrupting_reads(self) -> Iterator[None]:
        self._is_corrupting = True
        try:
            yield
        finally:
            self._is_corrupting = False

    @property
    def is_watching(self) -> bool:
        return self._thoroughness is not Thoroughness.BOUNDS_ONLY and not self._is_slow

    @property
    def skips_blocks(self) -> bool:
        return self._thoroughness is Thoroughness.SOME_BLOCKS

    def watch_again(self) -> None:
        self._is_slow = False

    def reverse_threads(self) -> None:
        core().emu_reverse_threads(True)

    def note_launch(self, step: str, places: Sequence[str]) -> None:
        self._places.append(places)
        for kind, known in self._suspicions.items():
            lines = self._in_words(core().emu_take_suspicions(kind)).splitlines()
            known += [Reported(step, line) for line in lines[: _MOST_SUSPICIONS - len(known)]]

    def review_pass(self) -> bool:
        spent = core().emu_checks_spent()
        self._is_slow = self._thoroughness is not Thoroughness.AT_ANY_SIZE and not 0 <= spent <= _CHEAP_CHECKS
        return bool(spent >= 0)

    def failure_of(self, kind: int, step: str, message: bytes) -> PointFailure:
        text = self._in_words(message)
        if kind == Failure.UNSUPPORTED:
            return Skipped(f"the emulator lacks {text}; this needs a GPU")
        return (Wrong if kind == Failure.WRONG else Crashed)(Reported(step, text))

    def _in_words(self, message: bytes) -> str:
        def place(site: re.Match[str]) -> str:
            launches_ago, index = divmod(int(site[1]), 2**_LAUNCHES_AGO_SHIFT)
            return str(self._places[-1 - launches_ago][index])

        return _SITE.sub(place, message.decode(errors="replace"))
