"""What the translation must know of how values and control flow through a function."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from runner.backends.emulator.ptx.body import Instruction, Line
from runner.backends.emulator.ptx.declarations import NAME

T = TypeVar("T")

_NAMES = re.compile(NAME)
_NO_RESULT = {"st", "red", "bra", "brx", "call", "cp", "nanosleep", "stmatrix", "prefetch"}
_DECIDING = {"setp", "set", "slct", "brx", "vote", "match"}
_FROM_MEMORY = {"ld", "ldu", "atom"}
_IGNORING_PAYLOADS = {"add", "sub", "mul", "fma", "mad", "div", "setp"}


def _closure(start: Iterable[T], edges: Mapping[T, Iterable[T]]) -> set[T]:
    reached = set(pending := list(start))
    while pending:
        new = set(edges.get(pending.pop(), ())) - reached
        reached |= new
        pending += new
    return reached


class Flow:
    """Registers go by their C names. Sets of them ignore the order of instructions, and so err towards too many."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self.read: set[str] = set()
        sources: dict[str, list[str]] = defaultdict(list)
        copied: dict[str, list[str]] = defaultdict(list)
        deciding, shown = set[str](), set[str]()
        for each in instructions:
            has_result = each.opcode not in _NO_RESULT and each.operands and each.operands[0][0] != "["
            is_sync = each.opcode in ("bar", "barrier") and ".red" not in each.spelling
            split = int(bool(has_result and not is_sync))
            results, inputs = _registers(each, each.operands[:split]), _registers(each, each.operands[split:])
            self.read.update(inputs)
            deciding.update(_registers(each, (operand for operand in each.operands if operand[0] == "[")))
            deciding.update(inputs if each.opcode in _DECIDING else ())
            for result in results if each.opcode not in _FROM_MEMORY else ():
                sources[result] += inputs
            if each.spelling == "mov.f32" and results:
                copied[results[0]] += inputs
            elif not (each.opcode in _IGNORING_PAYLOADS and each.spelling.endswith(".f32")):
                shown.update(inputs)
        back_edges = ((target, at) for at, each in enumerate(instructions) for target in each.targets if target <= at)
        self.in_loops = {each for first, last in back_edges for each in instructions[first:last]}
        # Those that lead to a comparison or an address: a load into one may be waiting for a flag.
        self.deciding = _closure(deciding, sources)
        # Those in which one NaN could be told from another.
        self.shown = _closure(shown, copied)


def _registers(instruction: Instruction, operands: Iterable[str]) -> list[str]:
    found = (instruction.scope.find(name) for operand in operands for name in _NAMES.findall(operand))
    return [local.c_name for local in found if local]


def stores_after_barriers(instructions: Sequence[Instruction]) -> Iterator[tuple[Line, Line]]:
    """The line of a barrier and that of a store which can follow it, and which cannot come before it."""
    barriers, stores = defaultdict(list), defaultdict(list)
    following: dict[int, list[int]] = {}
    preceding: dict[int, list[int]] = defaultdict(list)
    for index, each in enumerate(instructions):
        goes_on = each.guard or each.opcode not in ("bra", "brx", "ret", "exit", "trap")
        following[index] = [*each.targets, *([index + 1] if goes_on else [])]
        for target in following[index]:
            preceding[target].append(index)
        if each.line and each.opcode == "bar" and ".warp" not in each.spelling:
            barriers[each.line].append(index)
        elif each.line and each.opcode == "st":
            stores[each.line].append(index)
    for barrier, places in barriers.items():
        only_after = _closure(places, following) - _closure(places, preceding)
        yield from ((barrier, store) for store, indices in stores.items() if only_after.issuperset(indices))
