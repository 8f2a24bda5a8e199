"""Comparisons and selections."""

from collections.abc import Callable

from runner.backends.emulator.ptx.declarations import WIDTHS
from runner.backends.emulator.ptx.instructions.floats import KINDS, is_narrow, values_of
from runner.backends.emulator.ptx.operands import Op

_TESTS = {
    "eq": "a == b",
    "ne": "a < b || a > b",
    "lt": "a < b",
    "le": "a <= b",
    "gt": "a > b",
    "ge": "a >= b",
    "lo": "a < b",
    "ls": "a <= b",
    "hi": "a > b",
    "hs": "a >= b",
    "num": "a == a && b == b",
    "equ": "!(a < b || a > b)",
    "neu": "a != b",
    "ltu": "!(a >= b)",
    "leu": "!(a > b)",
    "gtu": "!(a <= b)",
    "geu": "!(a < b)",
    "nan": "a != a || b != b",
}
_CLASSES = {
    "finite": "__builtin_isfinite({0})",
    "infinite": "!!__builtin_isinf({0})",
    "number": "{0} == {0}",
    "notanumber": "{0} != {0}",
    "normal": "__builtin_isnormal({0}) || {0} == 0",
    "subnormal": "__builtin_isfinite({0}) && !__builtin_isnormal({0}) && {0} != 0",
}
_ONES = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}


def _outcomes(op: Op, kind: str) -> tuple[str, Callable[[str], str]]:
    """Statements that set `low` and, for a pair, `high`; and what joins one to the last operand."""
    test, flushes = op.need(_TESTS), bool(op.take("ftz"))
    spelled = "a != b" if test == "ne" and kind not in KINDS else _TESTS[test]
    a, b = (values_of(op.read(at, kind), kind, flushes) if kind in KINDS else [op.read(at, kind)] for at in (1, 2))
    statements = (
        f"u32 {name}; {{ __auto_type a = {x}; __auto_type b = {y}; {name} = {spelled}; }}"
        for name, x, y in zip(("low", "high"), a, b, strict=False)
    )
    if not (logic := op.take("and or xor")):
        return "".join(statements), str
    sign = {"and": "&", "or": "|", "xor": "^"}[logic]
    return f"u32 other = {op.read(3, 'pred')};" + "".join(statements), lambda outcome: f"({outcome} {sign} other)"


def _set_predicates(op: Op) -> str:
    statements, joined = _outcomes(op, kind := op.need(WIDTHS))
    outcomes = zip(op.parts(0), ("low", "high" if kind.endswith("x2") else "!low"), strict=False)
    return statements + "".join(op.write(result, "pred", joined(outcome)) for result, outcome in outcomes)


def _set(op: Op) -> str:
    result, kind = op.need(WIDTHS), op.need(WIDTHS)
    statements, joined = _outcomes(op, kind)
    is_pair = kind.endswith("x2")
    true = _ONES.get(result.removesuffix("x2"), 0xFFFF if is_pair and is_narrow(kind) else 0xFFFFFFFF)
    value = f"{joined('low')} * {true}u" + (f" | {joined('high')} * {true}u << 16" if is_pair else "")
    return statements + op.write(0, f"b{WIDTHS[result]}", value)


def _select(op: Op) -> str:
    kind = op.need(WIDTHS)
    if op.name == "selp":
        condition = op.read(3, "pred")
    else:
        condition = values_of(op.read(3, op.need("s32 f32")), "f32", bool(op.take("ftz")))[0] + " >= 0"
    return op.write(0, kind, f"{condition} ? {op.read(1, kind)} : {op.read(2, kind)}")


def _classify(op: Op) -> str:
    return op.write(0, "pred", _CLASSES[op.need(_CLASSES)].format(*op.sources(op.need("f32 f64"), 1)))


TABLE: dict[str, Callable[[Op], str]] = {"setp": _set_predicates, "set": _set, "selp slct": _select, "testp": _classify}
