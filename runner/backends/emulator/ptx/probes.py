"""Puts a probe before each access to memory, in a translation that counts transactions.

The lanes of a warp part at a branch, and join again where its paths do. So those that run an instruction together are
those that come to it in the same turn of every loop around it, from the same calls. A probe is told a hash of those.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from runner.backends.emulator.ptx.body import Instruction
from runner.backends.emulator.ptx.declarations import WIDTHS
from runner.backends.emulator.ptx.flow import loops_of
from runner.backends.emulator.ptx.instructions.memory import vector_length
from runner.backends.emulator.ptx.merging import merged_accesses
from runner.backends.emulator.ptx.operands import Op

_KINDS = {"ld": "load", "ldu": "load", "st": "store", "atom": "atomic", "red": "atomic"}
# As transactions.cpp tells the hardware's rules apart.
_MANNERS = {"load": "READ", "store": "WRITE", "atomic": "ACCUMULATE"}
_MATRIX_ROWS, _ROW_BYTES = 8, 16


@dataclass(frozen=True)
class Probe:
    """`doubt` is why its count cannot be trusted, if it cannot."""

    site: int
    kind: str
    lane_bytes: int
    doubt: str = ""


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
        for probe, condition, address, access in self._accesses(op):
            count = f"emu_count({len(self._probes)}, {turn}, {address}, {access} | {probe.lane_bytes});"
            statements.append(f"if ({condition}) {count}")
            self._probes.append(probe)
        return "".join(statements)

    def _accesses(self, op: Op) -> Iterator[tuple[Probe, str, str, str]]:
        """With each, whether the lane takes part, its address, and how it goes there."""
        words = op.untaken.copy()
        space = op.take_space()
        if space in ("PARAM", "LOCAL") or "const" in words:
            return
        if kind := _KINDS.get(op.name):
            address = op.address(int(op.name not in ("st", "red")), space)
            offset, nbytes = self._merged.get(op.instruction, (0, vector_length(op) * WIDTHS[op.need(WIDTHS)] // 8))
            if nbytes:
                probe = Probe(op.site, kind, nbytes, _doubt(op, space, words))
                yield probe, "1", f"{address} + {offset}", f"{space} | {_MANNERS[kind]}"
        elif op.name in ("ldmatrix", "stmatrix"):
            loads, rows = op.name == "ldmatrix", _MATRIX_ROWS * int(op.need("x1 x2 x4")[1])
            probe = Probe(op.site, "load" if loads else "store", _ROW_BYTES)
            yield probe, f"emu_special(THREAD_RANK) % 32 < {rows}", op.address(int(loads), space), f"{space} | WRITE"
        elif op.name == "cp" and op.take("ca cg"):
            nbytes = op.constant(2)
            yield Probe(op.site, "store", nbytes), "1", op.address(0, space), "SHARED | IN_FLIGHT"
            yield Probe(op.site, "load", nbytes), "1", op.address(1, "GLOBAL"), "GLOBAL | IN_FLIGHT"
        elif op.name == "wmma" and (direction := op.take("load store")):
            probe = Probe(op.site, direction, 4, "the compiler chooses how wmma moves a fragment")
            yield probe, "1", op.address(int(direction == "load"), space), f"{space} | READ"


def _doubt(op: Op, space: str, words: list[str]) -> str:
    in_loop, flow = op.instruction in op.around.flow.in_loops, op.around.flow
    polls = "cas" in words or (op.name == "ld" and space != "SHARED" and {"volatile", "relaxed", "acquire"} & {*words})
    if in_loop and polls and op.is_in(flow.deciding, 0):
        return "it waits for other threads, for as long as they happen to take"
    if _KINDS[op.name] == "atomic" and space == "SHARED" and not op.kind.endswith(("b32", "u32", "s32")):
        return "a GPU repeats such an atomic until it succeeds"
    return ""
