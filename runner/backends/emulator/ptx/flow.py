"""What the translation must know of how values and control flow through a function."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from runner.backends.emulator.ptx.body import Instruction, Line
from runner.backends.emulator.ptx.declarations import NAME

T = TypeVar("T")
# An instruction's results and inputs.
_Effect = tuple[list[str], list[str]]

_NAMES = re.compile(NAME)
_OF_A_LANE = re.compile("%tid|%lane")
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
        effects = []
        for op in instructions:
            has_result = op.opcode not in _NO_RESULT and op.operands and op.operands[0][0] != "["
            is_sync = op.opcode in ("bar", "barrier") and ".red" not in op.spelling
            split = int(bool(has_result and not is_sync))
            results, inputs = _registers(op, op.operands[:split]), _registers(op, op.operands[split:])
            effects.append((results, inputs))
            self.read.update(inputs)
            deciding.update(_registers(op, (operand for operand in op.operands if operand[0] == "[")))
            deciding.update(inputs if op.opcode in _DECIDING or op.spelling.startswith("st.param") else ())
            for result in results if op.opcode not in _FROM_MEMORY else ():
                sources[result] += inputs
            if op.spelling == "mov.f32" and results:
                copied[results[0]] += inputs
            elif not (op.opcode in _IGNORING_PAYLOADS and op.spelling.endswith(".f32")):
                shown.update(inputs)
        back_edges = ((target, at) for at, op in enumerate(instructions) for target in op.targets if target <= at)
        self.in_loops = {op for first, last in back_edges for op in instructions[first:last]}
        # Those that lead to a comparison or an address: a load into one may be waiting for a flag.
        self.deciding = _closure(deciding, sources)
        # Those in which one NaN could be told from another.
        self.shown = _closure(shown, copied)
        # Those that some threads drop whatever the data, as they do a value from a clamped index.
        by_position, by_data = _droppable(instructions, effects)
        self.dropped_by_position = _closure(by_position, sources) - _closure(by_data, sources)
        self._effects = list(zip(instructions, effects, strict=True))

    @cached_property
    def varying(self) -> set[str]:
        """Those that may differ between a warp's lanes."""
        uses, first = defaultdict[str, list[str]](list), list[str]()
        for op, (results, inputs) in self._effects:
            first += results if op.opcode == "atom" or _OF_A_LANE.search(" ".join(op.operands)) else []
            for register in inputs:
                uses[register] += results
        return _closure(first, uses)


def _droppable(instructions: Sequence[Instruction], effects: Sequence[_Effect]) -> tuple[set[str], set[str]]:
    """The registers that go unused under some condition: one that no loaded value decides, and one that some does."""
    uses, defined_at, loaded = defaultdict[str, list[str]](list), dict[str, int](), list[str]()
    for at, (op, (results, inputs)) in enumerate(zip(instructions, effects, strict=True)):
        for result in results:
            defined_at.setdefault(result, at)
        if op.opcode in _FROM_MEMORY:
            loaded += results if ".param" not in op.spelling else []
            continue
        for register in inputs:
            uses[register] += results
    data, by_position, by_data = _closure(loaded, uses), set[str](), set[str]()
    for at, (op, (_, inputs)) in enumerate(zip(instructions, effects, strict=True)):
        if op.opcode == "selp":
            conditions, values = inputs[-1:], inputs[:-1]
        elif op.guard:
            skipped = effects[at : max([at + 1, *op.targets])]
            conditions = _registers(op, [op.guard])
            values = [used for _, inputs in skipped for used in inputs if defined_at.get(used, at) < at]
        else:
            # Of a shuffle's sources, some lanes' are not asked for.
            conditions, values = [], inputs[:1] if op.opcode == "shfl" else []
        (by_data if data.intersection(conditions) else by_position).update(values)
    return by_position, by_data


def _registers(instruction: Instruction, operands: Iterable[str]) -> list[str]:
    found = (instruction.scope.find(name) for operand in operands for name in _NAMES.findall(operand))
    return [local.c_name for local in found if local]


def _edges(instructions: Sequence[Instruction]) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
    """For each instruction, those that may run just after it, and just before it."""
    following: dict[int, list[int]] = {}
    preceding: dict[int, list[int]] = defaultdict(list)
    for index, op in enumerate(instructions):
        goes_on = op.guard or op.opcode not in ("bra", "brx", "ret", "exit", "trap")
        following[index] = [*op.targets, *([index + 1] if goes_on else [])]
        for target in following[index]:
            preceding[target].append(index)
    return following, preceding


def loops_of(instructions: Sequence[Instruction]) -> dict[int, set[int]]:
    """Each loop's instructions, by the one at which it is entered. A loop comes before those within it."""
    following, preceding = _edges(instructions)
    loops, regions = dict[int, set[int]](), [set(following)]
    for region in regions:
        forward, backward = (
            {at: region.intersection(own.get(at, ())) for at in region} for own in (following, preceding)
        )
        left = {target for at in region for target in forward[at] if target <= at}
        while left:
            start = left.pop()
            if members := _closure(forward[start], forward) & _closure(backward[start], backward):
                head = min((at for at in members if not members.issuperset(preceding[at])), default=min(members))
                loops[head] = members
                left -= members
                regions.append(members - {head})
    return loops


def stores_after_barriers(instructions: Sequence[Instruction]) -> Iterator[tuple[Line, Line]]:
    """The line of a barrier and that of a store which can follow it, and which cannot come before it."""
    barriers, stores = defaultdict(list), defaultdict(list)
    following, preceding = _edges(instructions)
    for index, op in enumerate(instructions):
        if op.line and op.opcode == "bar" and ".warp" not in op.spelling:
            barriers[op.line].append(index)
        elif op.line and op.opcode == "st":
            stores[op.line].append(index)
    for barrier, places in barriers.items():
        only_after = _closure(places, following) - _closure(places, preceding)
        yield from ((barrier, store) for store, indices in stores.items() if only_after.issuperset(indices))
