"""Logic, shifts, bit fields and moves."""

from collections.abc import Callable

from runner.backends.emulator.ptx.declarations import WIDTHS
from runner.backends.emulator.ptx.instructions.integers import INTEGERS
from runner.backends.emulator.ptx.operands import Op, c_type

_BITS = "b16 b32 b64"
# For each mode, the selectors that the last two bits of the operand stand for.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _logic(op: Op) -> str:
    a, b = op.sources(kind := op.need(f"{_BITS} pred"), 2)
    return op.write(0, kind, f"{a} {dict(zip(('and', 'or', 'xor'), '&|^', strict=True))[op.name]} {b}")


def _not(op: Op) -> str:
    [a] = op.sources(kind := op.need(f"{_BITS} pred"), 1)
    return op.write(0, kind, f"!{a}" if kind == "pred" or op.name == "cnot" else f"~{a}")


def _truth_table(op: Op) -> str:
    *inputs, _ = op.sources(op.need("b32"), 4)
    rows = (row for row in range(8) if op.constant(4) >> row & 1)
    terms = (" & ".join(("" if row >> 2 - at & 1 else "~") + bit for at, bit in enumerate(inputs)) for row in rows)
    return op.write(0, "b32", " | ".join(f"({term})" for term in terms) or "0")


def _shift(op: Op) -> str:
    kind = op.need(f"{_BITS} {INTEGERS}")
    a, count, width = op.read(1, kind), op.read(2, "u32"), WIDTHS[kind]
    beyond = f"{a} >> {width - 1}" if kind[0] == "s" else "0"
    return op.write(0, kind, f"{count} < {width} ? {a} {'<<' if op.name == 'shl' else '>>'} {count} : {beyond}")


def _count(op: Op, value: str) -> str:
    return f"({value} & 31)" if op.need("wrap clamp") == "wrap" else f"({value} < 32 ? {value} : 32)"


def _funnel_shift(op: Op) -> str:
    low, high, count = op.sources(op.need("b32"), 3)
    pair, count = f"((u64){high} << 32 | {low})", _count(op, count)
    return op.write(0, "b32", f"{pair} << {count} >> 32" if op.need("l r") == "l" else f"{pair} >> {count}")


def _survey(op: Op) -> str:
    [a] = op.sources(kind := op.need("b32 b64"), 1)
    if op.name == "brev":
        return op.write(0, kind, f"reversed_bits({a}) >> {64 - WIDTHS[kind]}")
    zeros = f"({a} ? __builtin_clzll({a}) : 64) - {64 - WIDTHS[kind]}"
    return op.write(0, "u32", f"__builtin_popcountll({a})" if op.name == "popc" else zeros)


def _find_top_bit(op: Op) -> str:
    [a] = op.sources(kind := op.need("u32 s32 u64 s64"), 1)
    top = "63 - __builtin_clzll(bits)"
    found = f"{WIDTHS[kind] - 1} - ({top})" if op.take("shiftamt") else top
    return f"u64 bits = {a} < 0 ? ~{a} : {a};" + op.write(0, "u32", f"bits ? {found} : -1")


def _extract(op: Op) -> str:
    kind = op.need("u32 s32 u64 s64")
    return op.write(
        0, kind, f"extracted({op.read(1, kind)}, {op.read(2, 'u8')}, {op.read(3, 'u8')}, {int(kind[0] == 's')})"
    )


def _insert(op: Op) -> str:
    kind = op.need("b32 b64")
    return op.write(
        0, kind, f"inserted({op.read(1, kind)}, {op.read(2, kind)}, {op.read(3, 'u8')}, {op.read(4, 'u8')})"
    )


def _find_nth(op: Op) -> str:
    return op.write(0, "b32", f"nth_set_bit({', '.join(op.sources(op.need('b32'), 3))})")


def _mask(op: Op) -> str:
    start, length = op.sources(op.need("b32"), 2)
    limited = _count(op, "{0}")
    return op.write(0, "b32", f"low_bits({limited.format(length)}) << {limited.format(start)}")


def _extend(op: Op) -> str:
    kind = op.need("u32 s32")
    return op.write(
        0, kind, f"extracted({op.read(1, kind)}, 0, {_count(op, op.read(2, 'u32'))}, {int(kind[0] == 's')})"
    )


def _permute(op: Op) -> str:
    low, high, selectors = op.sources(op.need("b32"), 3)
    if mode := op.take(_PERMUTATIONS):
        table = sum(selector << 16 * at for at, selector in enumerate(_PERMUTATIONS[mode]))
        selectors = f"{table:#x}ull >> 16 * ({selectors} & 3)"
    return op.write(0, "b32", f"permuted((u64){high} << 32 | {low}, {selectors})")


def _move(op: Op) -> str:
    """It also packs a vector into a register, and unpacks one."""
    kind, results = op.need(WIDTHS), op.parts(0)
    sources = op.parts(1) if op.operands[1][0] == "{" else [op.operands[1]]
    if len(results) == len(sources) == 1:
        return op.write(results[0], kind, op.read(sources[0], kind))
    width = WIDTHS[kind] // max(len(results), len(sources))
    if len(sources) > 1:
        parts = (f"({c_type(kind)}){op.read(source, f'b{width}')} << {width * at}" for at, source in enumerate(sources))
        return op.write(0, kind, " | ".join(parts))
    writes = (op.write(result, f"b{width}", f"whole >> {width * at}") for at, result in enumerate(results))
    return f"{c_type(kind)} whole = {op.read(1, kind)};" + "".join(writes)


TABLE: dict[str, Callable[[Op], str]] = {
    "and or xor": _logic,
    "not cnot": _not,
    "lop3": _truth_table,
    "shl shr": _shift,
    "shf": _funnel_shift,
    "popc clz brev": _survey,
    "bfind": _find_top_bit,
    "bfe": _extract,
    "bfi": _insert,
    "fns": _find_nth,
    "bmsk": _mask,
    "szext": _extend,
    "prmt": _permute,
    "mov": _move,
}
