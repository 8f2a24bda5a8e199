"""Reads Nsight Compute's source page: each instruction's counters, under the line that it was compiled from."""

import csv
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from runner.results.lines import Access, SourceLine, summed

OPTIONS = "--page source --print-source cuda,sass --csv --print-units base --print-kernel-base mangled"
_COLUMNS = {"global": "L2 Theoretical Sectors Global", "shared": "L1 Wavefronts Shared"}
_OPCODE = re.compile(r"\s*(?:@\S+\s+)?(\w+)")
_LIBRARIES = re.compile(r"/(targets/[^/]+/include|nvidia/\w+/include|cuda[^/]*/include|triton/language)/")


@dataclass(frozen=True)
class _Instruction:
    function: str
    # How many launches of the function came before.
    launch: int
    file: str
    line: int
    cells: dict[str, str]

    def number(self, column: str) -> int:
        return int(re.sub(r"\D", "", self.cells.get(column, "")) or 0)

    def kind(self, space: str) -> str:
        opcode = match[1] if (match := _OPCODE.match(self.cells["Source"])) else ""
        if opcode.startswith(("ATOM", "RED")):
            return "atomic"
        return "store" if opcode.startswith("ST") or (opcode == "LDGSTS" and space == "shared") else "load"


def _listed(page: str) -> Iterator[_Instruction]:
    file, function, line, header, launches = "", "", 0, list[str](), Counter[tuple[str, str]]()
    # A line of source may have quotes that are not escaped, so each row is read alone.
    for text in page.splitlines():
        match cells := next(csv.reader([text]), []):
            case ["File Path", file, *_]:
                pass
            case ["Function Name", function, *_]:
                launches[function, file] += 1
            case ["Line No", *_]:
                header = cells
            case [number, *_] if number.isdecimal():
                line = int(number)
            case ["", "", address, *_] if address.startswith("0x"):
                own = dict(zip(header, cells, strict=False))
                yield _Instruction(function, launches[function, file] - 1, file, line, own)


def read_source_page(page: str, step_of: Callable[[str, int], str]) -> tuple[list[Access], dict[SourceLine, float]]:
    """With each line's share of the stalls. `step_of` names a function's launch, given how many came before it."""
    instructions: dict[tuple[str, int, str], _Instruction] = {}
    for own in sorted(_listed(page), key=lambda own: bool(_LIBRARIES.search(own.file))):
        instructions.setdefault((own.function, own.launch, own.cells["Address"]), own)
    accesses, stalls = [], defaultdict[SourceLine, int](int)
    users: _Instruction | None = None
    for _, own in sorted(instructions.items()):
        # ptxas may forget where a library's function was inlined. The last line of the user's own before it tells.
        users = users if _LIBRARIES.search(own.file) else own
        latest = users if users and users.function == own.function else own
        place = SourceLine(step_of(own.function, own.launch), os.path.normpath(latest.file), latest.line)
        stalls[place] += own.number("Warp Stall Sampling (All Samples)")
        for space, column in _COLUMNS.items():
            if own.number(column):
                requests, spent, ideal = map(own.number, ["Instructions Executed", column, f"{column} Ideal"])
                lane_bytes = own.number("Access Size") // 8
                accesses.append(Access(place, space, own.kind(space), requests, spent, ideal, lane_bytes))
    total = sum(stalls.values())
    return summed(accesses), {place: samples / total for place, samples in stalls.items() if samples}
