"""Foresees which accesses to shared memory ptxas merges into vectors.

It merges those at fixed offsets from one address, within straight code, where it can tell the address's alignment.
Stores must fill a vector. Loads need only fill more than half of it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import gcd

from runner.backends.emulator.ptx.body import Instruction
from runner.backends.emulator.ptx.declarations import WIDTHS, literal_bits
from runner.backends.emulator.ptx.instructions.memory import vector_length
from runner.backends.emulator.ptx.operands import Op

_WIDEST = 16
_ADDRESS = re.compile(r"\[([^-+]+)\+?(-?\d+)?\]")
_PLAIN = re.compile(r"(ld|st)\.shared(::cta)?(\.v\d)?\.\w+")
_IN_THE_WAY = {"bra", "brx", "call", "ret", "bar", "barrier", "fence", "membar", "mbarrier", "atom", "red", "shfl"}


@dataclass(frozen=True)
class _Known:
    """A value is `remainder` plus a multiple of `step`, which divides 16."""

    step: int = 1
    remainder: int = 0

    def __add__(self, other: "_Known") -> "_Known":
        return _known(gcd(self.step, other.step), self.remainder + other.remainder)

    def __mul__(self, other: "_Known") -> "_Known":
        step = gcd(self.step * other.step, self.step * other.remainder, other.step * self.remainder)
        return _known(step, self.remainder * other.remainder)

    def either(self, other: "_Known") -> "_Known":
        return _known(gcd(self.step, other.step, self.remainder - other.remainder), self.remainder)

    @property
    def zeros(self) -> int:
        """The largest power of two that surely divides it."""
        return gcd(self.step, self.remainder)


def _known(step: int, remainder: int) -> _Known:
    return _Known(step := gcd(step, _WIDEST), remainder % step)


def _result(op: Instruction, given: list[_Known]) -> _Known:
    if re.search(r"\.(hi|f16|f32|f64|pred)", op.spelling):
        return _Known()
    match op.opcode, given:
        case "mov" | "cvt" | "cvta", [a]:
            return a
        case "add", [a, b]:
            return a + b
        case "sub", [a, b]:
            return a + b * _known(_WIDEST, -1)
        case "mul", [a, b]:
            return a * b
        case "mad", [a, b, c]:
            return a * b + c
        case "shl", [a, _]:
            return (
                a * _known(_WIDEST, 1 << min(shift, 4)) if (shift := _literal(op.operands[2])) else _known(a.zeros, 0)
            )
        case "and", [a, b]:
            return _known(max(a.zeros, b.zeros), 0)
        case "or", [a, b]:
            return _known(min(a.step, b.step), a.remainder | b.remainder)
        case "xor", [a, b]:
            return _known(min(a.step, b.step), a.remainder ^ b.remainder)
        case "selp", [a, b, _]:
            return a.either(b)
    return _Known()


def _literal(text: str) -> int | None:
    return literal_bits(text, "u64") if text.lstrip("-")[0].isdigit() else None


class _Alignments:
    """What holds for a register wherever it is used. A variable is taken to start on a vector's boundary."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self._registers: dict[str, _Known] = {}
        is_changing = True
        while is_changing:
            before = dict(self._registers)
            for op in instructions:
                if op.operands and (local := op.scope.find(op.operands[0])):
                    result = _result(op, [self.of(text, op) for text in op.operands[1:]])
                    self._registers[local.c_name] = self._registers.get(local.c_name, result).either(result)
            is_changing = before != self._registers

    def of(self, text: str, op: Instruction) -> _Known:
        if (number := _literal(text)) is not None:
            return _known(_WIDEST, number)
        if (local := op.scope.find(text)) and local.variable.space == "reg":
            return self._registers.get(local.c_name, _Known())
        return _Known() if text[0] in "%[{" else _known(_WIDEST, 0)


@dataclass(frozen=True)
class _Piece:
    instruction: Instruction
    offset: int
    nbytes: int


def _runs(
    instructions: Sequence[Instruction], op_of: Callable[[Instruction], Op]
) -> Iterator[tuple[str, list[_Piece]]]:
    """The loads, or the stores, from one address that may be moved next to each other."""
    labels = {target for op in instructions for target in op.targets}
    runs = defaultdict[tuple[str, str, str | None], list[_Piece]](list)
    for at, op in enumerate(instructions):
        match = _PLAIN.fullmatch(op.spelling) and _ADDRESS.fullmatch(op.operands[op.opcode == "ld"])
        for opcode, base, guard in list(runs):
            may_alias = match and "st" in (opcode, op.opcode) and opcode != op.opcode and base == match[1]
            if at in labels or op.opcode in _IN_THE_WAY or may_alias or op.operands[:1] == [base]:
                yield base, runs.pop((opcode, base, guard))
        if match:
            nbytes = vector_length(own := op_of(op)) * WIDTHS[own.kind] // 8
            runs[op.opcode, match[1], op.guard].append(_Piece(op, int(match[2] or 0), nbytes))
    yield from ((base, run) for (_, base, _), run in runs.items())


def merged_accesses(
    instructions: Sequence[Instruction], op_of: Callable[[Instruction], Op]
) -> dict[Instruction, tuple[int, int]]:
    """For the first of each vector, where the vector starts from its own address, and its bytes. For the rest, 0."""
    merged, alignments = dict[Instruction, tuple[int, int]](), _Alignments(instructions)
    for base, run in _runs(instructions, op_of):
        known, loads = alignments.of(base, run[0].instruction), run[0].instruction.opcode == "ld"
        for nbytes in (size for size in (16, 8, 4, 2) if size <= known.step):
            vectors = defaultdict[int, list[_Piece]](list)
            for piece in run:
                if piece.instruction not in merged and piece.nbytes <= nbytes:
                    vectors[piece.offset - (piece.offset + known.remainder) % nbytes].append(piece)
            for start, pieces in vectors.items():
                filled = len({piece.offset + byte for piece in pieces for byte in range(piece.nbytes)})
                if filled == nbytes or (loads and 2 * filled > nbytes):
                    merged |= dict.fromkeys((piece.instruction for piece in pieces), (0, 0))
                    merged[pieces[0].instruction] = start - pieces[0].offset, nbytes
    return merged
