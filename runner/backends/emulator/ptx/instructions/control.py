"""Branches, calls and the ends of threads."""

from collections.abc import Callable

from runner.backends.emulator.ptx.declarations import Untranslated
from runner.backends.emulator.ptx.operands import Op
from runner.toolchain.binary import GRID_SYNC_HINT

_SERVICES = {"vprintf": "emu_vprintf", "malloc": "emu_malloc", "free": "emu_free", "__assertfail": "emu_assertfail"}


def _branch(op: Op) -> str:
    op.ignore("uni|idx")
    targets = op.instruction.targets
    if op.name == "bra":
        return f"goto L{targets[0]};"
    cases = "".join(f"case {index}: goto L{target};" for index, target in enumerate(targets))
    return f'switch ({op.read(0, "u32")}) {{ {cases} }} emu_trap({op.site}, "branches beyond its table");'


def _call(op: Op) -> str:
    op.take("uni")
    has_result = op.operands[0][0] == "("
    name, *rest = op.operands[has_result:]
    results, arguments = op.parts(0) if has_result else [], op.parts(rest[0]) if rest and rest[0][0] == "(" else []
    if op.register(name):
        callee: str | None = f"function_at({op.site}, {op.read(name, 'u64')})"
    elif not (callee := op.around.callee(name) or _SERVICES.get(name)):
        raise Untranslated("launching a kernel from a kernel" if "cuda" in name else f"the device function {name}")
    if len(results) > 1 or any(map(op.register, [*results, *arguments])):
        raise Untranslated
    slots = [f"(void*)({op.address(operand, 'PARAM')})" for operand in (*results, *arguments)]
    return f"void* given[] = {{{', '.join(slots if results else ['0', *slots])}}}; {callee}({op.site}, given);"


def _end(op: Op) -> str:
    op.take("uni")
    return f"{op.around.epilogue} return;" if op.name == "ret" else "emu_exit();"


def _trap(op: Op) -> str:
    hint = f" ({GRID_SYNC_HINT})" * op.around.may_sync_grid
    return f'emu_trap({op.site}, "traps{hint}");'


def _sleep(op: Op) -> str:
    return f"emu_sleep({op.read(0, op.need('u32'))});"


def _set_registers(op: Op) -> str:
    op.ignore("inc|dec|sync|aligned")
    return f"emu_set_registers({op.site}, {op.read(0, op.need('u32'))});"


def _scheduling_hint(op: Op) -> str:
    """Launches never overlap here."""
    op.ignore(".*")
    return ""


TABLE: dict[str, Callable[[Op], str]] = {
    "bra brx": _branch,
    "call": _call,
    "ret exit": _end,
    "trap brkpt": _trap,
    "nanosleep": _sleep,
    "setmaxnreg": _set_registers,
    "griddepcontrol pmevent": _scheduling_hint,
}
