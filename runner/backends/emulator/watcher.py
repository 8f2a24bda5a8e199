"""Decides how much of a point the runtime watches, and puts what it reports into words."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from runner.backends.emulator.interface import Failure, core
from runner.backends.emulator.memory import expose
from runner.backends.protocol import Region, Thoroughness
from runner.spec.errors import Crashed, Finding, PointFailure, Reported, Skipped, Wrong

# About half a second of a pass, and 400 MiB of records.
_QUICK_CHECKS, _QUICK_CELLS = 2**25, 2**23
# Past this, the watch would run out before it had seen much.
_MOST_WATCHED_BYTES = 2**26
# Later passes add little to the first, and are watched only if that is cheap.
_CHEAP_CHECKS = 2**21
_UNLIMITED = 2**62
_MOST_SUSPICIONS = 3
_SITE = re.compile(r"\x1f(\d+)\x1f")


def _in_words(message: bytes, places: Sequence[str]) -> str:
    return _SITE.sub(lambda site: places[int(site[1])], message.decode(errors="replace"))


def failure_of(kind: int, step: str, message: bytes, places: Sequence[str] = ()) -> PointFailure:
    text = _in_words(message, places)
    if kind == Failure.UNSUPPORTED:
        return Skipped(f"the emulator lacks {text}; this needs a GPU")
    return (Wrong if kind == Failure.WRONG else Crashed)(Reported(step, text))


class EmulatedWatcher:
    def __init__(self) -> None:
        self._allowance = 0
        self._is_corrupting = self._is_slow = False
        self.races: list[Finding] = []
        self.unwritten_reads: list[Finding] = []
        core().emu_reverse_threads(False)

    def watch(self, buffers: Mapping[str, Region], constant: Collection[str], thoroughness: Thoroughness) -> None:
        for name, region in buffers.items():
            expose(name, region, is_watched=name not in constant)
        is_small = sum(region.nbytes for name, region in buffers.items() if name not in constant) <= _MOST_WATCHED_BYTES
        if thoroughness is Thoroughness.AT_ANY_SIZE:
            self._allowance = _UNLIMITED
        elif thoroughness is Thoroughness.WHILE_QUICK and is_small:
            self._allowance = _QUICK_CHECKS
        core().emu_allow_cells(_UNLIMITED if self._allowance == _UNLIMITED else _QUICK_CELLS)

    def begin_pass(self, unwritten: Sequence[Region], filler: int) -> None:
        core().emu_set_poison(filler)
        for region in unwritten:
            core().emu_mark_unwritten(region.address)
        if not self._is_corrupting:
            self.races, self.unwritten_reads = [], []
        core().emu_corrupt_suspected_reads(self._is_corrupting)
        # A racing read is recognised only by watching again.
        core().emu_allow_checks(self._allowance if (self.races if self._is_corrupting else self.is_watching) else 0)

    @contextmanager
    def corrupting_reads(self) -> Iterator[None]:
        self._is_corrupting = True
        try:
            yield
        finally:
            self._is_corrupting = False

    @property
    def is_watching(self) -> bool:
        return self._allowance > 0 and not self._is_slow

    def reverse_threads(self) -> None:
        core().emu_reverse_threads(True)

    def note_launch(self, step: str, places: Sequence[str]) -> None:
        for kind, known in enumerate((self.races, self.unwritten_reads)):
            lines = _in_words(core().emu_take_suspicions(kind), places).splitlines()
            known += [Reported(step, line) for line in lines[: _MOST_SUSPICIONS - len(known)]]

    def review_pass(self) -> bool:
        left = core().emu_checks_left()
        self._is_slow = self._allowance == _QUICK_CHECKS and left < _QUICK_CHECKS - _CHEAP_CHECKS
        return bool(left > 0)
