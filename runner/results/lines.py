"""What a profile says of each line of the source, and the columns that hold it."""

import linecache
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from runner.files.paths import seen_from_here
from runner.results.row import Row

TOTALS = {"global": "global_sectors", "shared": "shared_wavefronts"}
_FIGURES = ("requests", "transactions", "ideal_transactions")
_DETAILS = ("kind", "lane_bytes", "stride_bytes", "array", "doubt")
_LONGEST_TEXT = 200
_LEAST_STALL_SHARE = 0.05


@dataclass(frozen=True, order=True)
class SourceLine:
    step: str
    file: str
    line: int


@dataclass(frozen=True)
class Access:
    """The loads, the stores or the atomics of one line, in one space. `doubt` is why they could not be counted.

    `array` and `stride_bytes`, from one lane to the next, are of the most wasteful request. The emulator sees them.
    """

    place: SourceLine
    space: str
    kind: str
    requests: float
    transactions: float
    ideal_transactions: float
    lane_bytes: int
    stride_bytes: int | None = None
    array: str | None = None
    doubt: str | None = None

    @property
    def waste(self) -> float:
        return self.transactions - self.ideal_transactions


def summed(accesses: Iterable[Access]) -> list[Access]:
    groups = defaultdict[tuple[SourceLine, str, str], list[Access]](list)
    for access in accesses:
        groups[access.place, access.space, access.kind].append(access)
    return [
        replace(
            max(group, key=lambda access: (bool(access.doubt), access.waste)),
            requests=sum(access.requests for access in group),
            transactions=sum(access.transactions for access in group),
            ideal_transactions=sum(access.ideal_transactions for access in group),
        )
        for _, group in sorted(groups.items())
    ]


def _described(place: SourceLine) -> Row:
    linecache.checkcache(place.file)
    text = linecache.getline(place.file, place.line).strip()[:_LONGEST_TEXT]
    return asdict(place) | {"file": place.file and seen_from_here(Path(place.file)), "text": text}


def _figures(accesses: list[Access]) -> Row:
    is_trusted = not any(access.doubt for access in accesses)
    return {name: round(sum(getattr(own, name) for own in accesses)) if is_trusted else None for name in _FIGURES}


def columns(accesses: list[Access], stalls: Mapping[SourceLine, float] | None) -> Row:
    """The line that wastes the most comes first. `stalls` are each line's share, which only Nsight Compute gives."""
    by_line = defaultdict[tuple[SourceLine, str], list[Access]](list)
    for access in accesses:
        by_line[access.place, access.space].append(access)
    row: Row = {"profiled_by": "emulator" if stalls is None else "nsight", "lines": []}
    for (place, space), own in sorted(by_line.items(), key=lambda item: -sum(a.waste for a in item[1] if not a.doubt)):
        kinds = [{name: getattr(access, name) for name in _DETAILS} | _figures([access]) for access in own]
        share = None if stalls is None else stalls.get(place, 0)
        row["lines"].append(
            _described(place) | _figures(own) | {"space": space, "stall_share": share, "accesses": kinds}
        )
    for space, column in TOTALS.items():
        total = _figures([access for access in accesses if access.space == space])
        row |= {column: total["transactions"], f"{column}_ideal": total["ideal_transactions"]}
    if stalls:
        most = sorted((place for place in stalls if stalls[place] >= _LEAST_STALL_SHARE), key=lambda own: -stalls[own])
        row["stalls"] = [_described(place) | {"stall_share": stalls[place]} for place in most]
    return row
