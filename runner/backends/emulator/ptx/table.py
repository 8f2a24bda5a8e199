"""Which translator each opcode has."""

from collections.abc import Callable

from runner.backends.emulator.ptx.instructions import (
    atomics,
    bits,
    comparisons,
    control,
    conversions,
    copies,
    floats,
    integers,
    matrices,
    memory,
    textures,
    warps,
)
from runner.backends.emulator.ptx.operands import Op

Translator = Callable[[Op], str]


def _by_opcode(*tables: dict[str, Translator]) -> dict[str, Translator]:
    return {
        opcode: translator for table in tables for opcodes, translator in table.items() for opcode in opcodes.split()
    }


_FOR_FLOATS = _by_opcode(floats.TABLE)
_OTHERS = (atomics, bits, comparisons, control, conversions, copies, integers, matrices, memory, textures, warps)
_FOR_OTHERS = _by_opcode(*(group.TABLE for group in _OTHERS))
OPCODES = {*_FOR_FLOATS, *_FOR_OTHERS}


def translator_of(op: Op) -> Translator | None:
    return (_FOR_FLOATS.get(op.name) if op.kind in floats.KINDS else None) or _FOR_OTHERS.get(op.name)
