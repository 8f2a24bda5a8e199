"""atom and red. No other thread runs between the load and the store."""

from collections.abc import Callable

from runner.backends.emulator.ptx.declarations import WIDTHS
from runner.backends.emulator.ptx.instructions.floats import KINDS, is_narrow, narrowed, values_of
from runner.backends.emulator.ptx.instructions.memory import (
    CACHE_HINTS,
    SCOPES,
    acquire,
    located,
    release,
    vector_length,
)
from runner.backends.emulator.ptx.operands import Op, c_type

_UPDATES = {
    "add": "old + given",
    "inc": "old >= given ? 0 : old + 1",
    "dec": "!old || old > given ? given : old - 1",
    "xor": "old ^ given",
    "and": "old & given",
    "or": "old | given",
    "min": "old < given ? old : given",
    "max": "old > given ? old : given",
    "exch": "given",
    "cas": "old == given ? other : old",
}
_ACCUMULATING = ("add", "inc", "dec", "xor")


def _float_sum(op: Op, kind: str, space: str) -> str:
    if is_narrow(kind):
        op.need("noftz")
        halves = zip(values_of("old", kind, False), values_of("given", kind, False), strict=True)
        return narrowed([f"{a} + {b}" for a, b in halves], kind, [])
    if kind == "f64":
        return "old + given"
    # Only global memory's adder flushes subnormals.
    is_shared = "emu_space_of(at) == SHARED" if space == "GENERIC" else int(space == "SHARED")
    return f"canonical({is_shared} ? old + given : flushed(flushed(old) + flushed(given)))"


def _update(op: Op) -> str:
    op.ignore(CACHE_HINTS)
    order, scope = op.take("relaxed acquire release acq_rel"), op.take(SCOPES)
    space, kind, length = op.take_space(), op.need(WIDTHS), vector_length(op)
    operation, at = op.need("add" if kind in KINDS else _UPDATES), int(op.name == "atom")
    new = _float_sum(op, kind, space) if kind in KINDS else _UPDATES[operation]
    manner = "ACCUMULATE" if operation in _ACCUMULATING else "SETTLE"
    manner += " | POLLS" * bool(at and op.is_in(op.around.flow.read, 0)) + " | BLOCK_SCOPE" * (scope == "cta")
    manner += " | LOCKS" * (operation == "cas")
    held, givens = c_type(kind), ", ".join(op.read(part, kind) for part in op.parts(at + 1))
    statements = [
        release(order, scope),
        f"u64 at = {op.address(at, space)};",
        f"{held} givens[] = {{{givens}}}, other = {op.read(3, kind) if operation == 'cas' else 0}, old, given;",
        f"{held}* place = {located(op, 'at', space, manner, length * WIDTHS[kind] // 8)};",
    ]
    for index in range(length):
        statements.append(f"old = place[{index}], given = givens[{index}], place[{index}] = {new};")
        statements.append(op.write(op.parts(0)[index], kind, "old") if at else "")
    return "".join(statements) + acquire(order, scope)


TABLE: dict[str, Callable[[Op], str]] = {"atom red": _update}
