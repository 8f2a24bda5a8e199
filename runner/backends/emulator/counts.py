"""What runtime/core/transactions.cpp counts in a launch, by line."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from runner.backends.emulator.interface import Count, core
from runner.backends.emulator.ptx.translate import Tables
from runner.results.lines import Access, SourceLine

# As in core.h.
_NO_STRIDE = 2**62
_GIVEN_UP = "the emulator runs only some blocks, and what this launch does depends on the rest"
_GUESSED = "no exact rule is known for a copy in which only some lanes get zeros"
_MOST_GUESSED = 0.1


@contextmanager
def counting(step: str, tables: Tables, accesses: list[Access]) -> Iterator[None]:
    """Adds those of the launch within it."""
    counts = (Count * (2 * len(tables.probes) + 1))()
    core().emu_count_into(counts)
    try:
        yield
    finally:
        core().emu_count_into(None)
    is_given_up = core().emu_was_given_up()
    for index, (site, kind, lane_bytes, doubt) in enumerate(tables.probes):
        file, _, line = tables.places[site].rpartition(":")
        for space, count in zip(("global", "shared"), counts[2 * index : 2 * index + 2], strict=True):
            # Of a launch that was given up, it is not known which lines would have run.
            if count.requests or (is_given_up and space == "global"):
                place = SourceLine(step, file and os.path.normpath(file), int(line) if file else 0)
                stride = count.stride if count.most_wasted and count.stride != _NO_STRIDE else None
                figures = count.requests, count.transactions, count.ideal
                array = count.array and count.array.decode(errors="replace")
                is_guessed = count.guessed > _MOST_GUESSED * count.transactions
                reason = _GIVEN_UP if is_given_up else _GUESSED if is_guessed else doubt or None
                accesses.append(Access(place, space, kind, *figures, lane_bytes, stride, array, reason))
