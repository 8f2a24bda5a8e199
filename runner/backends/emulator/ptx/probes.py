"""Puts a probe before each access to memory, in a translation that counts transactions.

The lanes of a warp part at a branch, and join again where its paths do. So those that run an instruction together are
those that come to it in the same turn of every loop around it, from the same calls. A probe is told a hash of those.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from runner.backends.emulator.ptx.body import Instruction
from runner.backends.emulator.ptx.declarations import WIDTHS
from runner.backends.emulator.ptx.flow import loops_of
from runner.backends.emulator.ptx.instructions.copies import source_bytes
from runner.backends.emulator.ptx.instructions.matrices import shape_of
from runner.backends.emulator.ptx.instructions.memory import vector_length
from runner.backends.emulator.ptx.merging import merged_accesses
from runner.backends.emulator.ptx.operands import Op

_KINDS = {"ld": "load", "ldu": "load", "st": "store", "atom": "atomic", "red": "atomic"}
_LANE = "emu_special(THREAD_RANK) % 32"
_MATRIX_ROWS, _ROW_BYTES = 8, 16
# Of a wgmma's tiles, along k, whatever their type.
_DEPTH_BYTES = 32


@dataclass(frozen=True)
class Probe:
    """`doubt` is why its count cannot be trusted, if it cannot."""

    site: int
    kind: str
    lane_bytes: int
    doubt: str = ""


@dataclass(frozen=True)
class _Probed:
    """In C, as emu_count takes them. `condition` is whether the lane takes part."""

    probe: Probe
    address: str
    space: str
    manner: str
    condition: str = "1"
    other: str = "0"


class Probes:
    """Of one function. Each is added to `probes`, which are the whole kernel's."""

    def __init__(self, instructions: Sequence[Instruction], op_of: Callable[[Instruction], Op], probes: list[Probe]):
        self._instructions, self._op_of, self._probes = instructions, op_of, probes
        self._loops, self._merged = loops_of(instructions), merged_accesses(instructions, op_of)

    def declarations(self, is_kernel: bool) -> str:
        called_in = "0" if is_kernel else "emu_callers_turn"
        return f"const u64 called_in = {called_in};" + "".join(f"u64 turn{head} = 0;" for head in self._loops)

    def at_label(self, at: int) -> str:
        """A new turn of a loop starts those within it afresh."""
        within = (head for head in self._loops if head != at and head in self._loops.get(at, ()))
        return f"++turn{at};" * (at in self._loops) + "".join(f"turn{head} = 0;" for head in within)

    def before(self, at: int) -> str:
        op, turn = self._op_of(self._instructions[at]), "called_in"
        for head in (head for head, members in self._loops.items() if at in members):
            turn = f"next_turn({turn}, turn{head})"
        if op.name == "call":
            return f"emu_callers_turn = next_turn({turn}, {at});"
        statements = []
        for own in self._accesses(op):
            access = f"{own.space} | {own.probe.lane_bytes}, AS_{own.manner}, {own.other}"
            statements.append(f"if ({own.condition}) emu_count({len(self._probes)}, {turn}, {own.address}, {access});")
            self._probes.append(own.probe)
        return "".join(statements)

    def _accesses(self, op: Op) -> Iterator[_Probed]:
        words, space = op.untaken.copy(), op.take_space()
        if space in ("PARAM", "LOCAL") or "const" in words:
            return
        if kind := _KINDS.get(op.name):
            at = int(op.name not in ("st", "red"))
            offset, nbytes = self._merged.get(op.instruction, (0, vector_length(op) * WIDTHS[op.need(WIDTHS)] // 8))
            manner = "STORE" if kind == "atomic" and _is_combined(op, at, words) else kind.upper()
            if nbytes:
                probe = Probe(op.site, kind, nbytes, _doubt(op, space, words))
                yield _Probed(probe, f"{op.address(at, space)} + {offset}", space, manner)
        elif op.name in ("ldmatrix", "stmatrix"):
            loads, rows = op.name == "ldmatrix", _MATRIX_ROWS * int(op.need("x1 x2 x4")[1])
            probe, gives_a_row = Probe(op.site, "load" if loads else "store", _ROW_BYTES), f"{_LANE} < {rows}"
            yield _Probed(probe, op.address(int(loads), space), space, "STORE", gives_a_row)
        elif op.name == "cp" and (level := op.take("ca cg")):
            nbytes, manner = op.constant(2), "COPY" if level == "ca" else "COPY_PAST_L1"
            target, source = op.address(0, space), op.address(1, "GLOBAL")
            or_zeros = f"{manner} | (({source_bytes(op)}) ? 0 : ZEROS)"
            yield _Probed(Probe(op.site, "store", nbytes), target, "SHARED", or_zeros, other=source)
            yield _Probed(Probe(op.site, "load", nbytes), source, "GLOBAL", manner, source_bytes(op), target)
        elif op.name == "wgmma" and op.take("mma_async"):
            m, n, _ = shape_of(op)
            rows = n if op.operands[1][0] == "{" else m + n
            yield _Probed(Probe(op.site, "load", _ROW_BYTES), "0", "SHARED", "WGMMA", other=str(rows * _DEPTH_BYTES))
        elif op.name == "wmma" and (direction := op.take("load store")):
            probe = Probe(op.site, direction, 4, "the compiler chooses how wmma moves a fragment")
            yield _Probed(probe, op.address(int(direction == "load"), space), space, "LOAD")


def _is_combined(op: Op, at: int, words: list[str]) -> bool:
    """Whether a warp's atomics on one word become one: those that count, and those on an address that all share."""
    flow = op.around.flow
    counts = "add" in words and op.operands[-1] == "1" and not (at and op.is_in(flow.read, 0))
    address = re.split("[-+]", op.operands[at].strip("[]"))[0]
    return counts or not ({"cas", "exch"} & {*words} or op.is_in(flow.varying, address))


def _doubt(op: Op, space: str, words: list[str]) -> str:
    in_loop, flow = op.instruction in op.around.flow.in_loops, op.around.flow
    polls = "cas" in words or (op.name == "ld" and space != "SHARED" and {"volatile", "relaxed", "acquire"} & {*words})
    if in_loop and polls and op.is_in(flow.deciding, 0):
        return "it waits for other threads, for as long as they happen to take"
    if _KINDS[op.name] == "atomic" and space == "SHARED" and not op.kind.endswith(("b32", "u32", "s32")):
        return "a GPU repeats such an atomic until it succeeds"
    return ""
