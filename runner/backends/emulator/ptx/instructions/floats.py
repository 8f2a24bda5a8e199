"""Arithmetic on floats. Those of 16 bits are computed as doubles, and rounded once."""

from collections.abc import Callable, Sequence

from runner.backends.emulator.ptx.declarations import Untranslated
from runner.backends.emulator.ptx.operands import Op

KINDS = ("f16", "f16x2", "bf16", "bf16x2", "f32", "f64")
ROUNDINGS = "rn rz rm rp"
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_FUNCTIONS = {"ex2": "exp2", "tanh": "tanh"}

# From the operands' values to the result's.
Formula = Callable[..., str]


def is_narrow(kind: str) -> bool:
    return "16" in kind


def format_of(kind: str) -> str:
    return kind.removesuffix("x2").upper()


def values_of(bits: str, kind: str, flushes: bool) -> list[str]:
    """An operand's value, or those of its two halves."""
    if is_narrow(kind):
        halves = [f"(u16){bits}", f"{bits} >> 16"] if kind.endswith("x2") else [bits]
        return [f"arithmetic_widen({half}, {format_of(kind)}, {'FTZ' if flushes else 0})" for half in halves]
    return [f"flushed{'_f64' * (kind == 'f64')}({bits})" if flushes else bits]


def narrowed(values: Sequence[str], kind: str, flags: Sequence[str], width: int = 16) -> str:
    """The first value goes to the low bits."""
    spelled = " | ".join(flag.upper() for flag in flags if flag) or "RN"
    parts = (
        f"arithmetic_narrow({value}, {format_of(kind)}, {spelled}) << {width * at}" for at, value in enumerate(values)
    )
    return " | ".join(parts)


def _computed(op: Op, count: int, formula: Formula, keeps_nans: bool = False) -> str:
    kind, flush, limit = op.need(KINDS), op.take("ftz"), op.take("sat relu" if is_narrow(op.kind) else "sat")
    operands = [values_of(source, kind, bool(flush)) for source in op.sources(kind, count)]
    values = [formula(*(f"({value})" for value in alike)) for alike in zip(*operands, strict=True)]
    if is_narrow(kind):
        return op.write(0, kind, narrowed(values, kind, [flush, limit]))
    [value] = values_of(values[0], kind, bool(flush))
    if limit:
        return op.write(0, kind, f"saturated({value})")
    # A GPU has a single float32 NaN. Making it costs time, and matters only where its bits can be seen.
    is_seen = kind == "f32" and not keeps_nans and op.is_in(op.around.flow.shown, 0)
    return op.write(0, kind, f"canonical({value})" if is_seen else value)


def _builtin(op: Op, name: str) -> str:
    return f"__builtin_{name}{'f' * (op.kind == 'f32')}"


def _rounded(op: Op, operation: str, nearest: Formula) -> Formula:
    rounding = op.take("rn" if is_narrow(op.kind) else ROUNDINGS)
    if rounding in ("", "rn"):
        return nearest
    return lambda a, b="0", c="0": f"arithmetic_{op.kind}({operation}, {rounding.upper()}, {a}, {b}, {c})"


def _binary(op: Op) -> str:
    if op.take("full approx") == "approx":
        # It multiplies by a reciprocal, which is zero for the largest divisors.
        huge = "__builtin_fabsf({1}) > 0x1p126f ? {0} * __builtin_copysignf(0, {1}) : {0} / {1}"
        return _computed(op, 2, huge.format)
    return _computed(op, 2, _rounded(op, op.name.upper(), lambda a, b: f"{a} {_SIGNS[op.name]} {b}"))


def _fused(op: Op) -> str:
    function = "arithmetic_odd_fma" if is_narrow(op.kind) else _builtin(op, "fma")
    return _computed(op, 3, _rounded(op, "FMA", lambda a, b, c: f"{function}({a}, {b}, {c})"))


def _root(op: Op) -> str:
    if op.take("approx") and op.kind == "f64" and "ftz" in op.untaken:
        root = "__builtin_sqrt" if op.name == "rsqrt" else ""
        return _computed(op, 1, lambda a: f"upper_word(1 / {root}(upper_word({a}, 0)), 1u << 31)")
    if op.name == "rsqrt":
        return _computed(op, 1, lambda a: f"1 / __builtin_sqrt({a})")
    if op.name == "sqrt":
        return _computed(op, 1, _rounded(op, "SQRT", lambda a: f"{_builtin(op, 'sqrt')}({a})"))
    divide = _rounded(op, "DIV", lambda a, b: f"{a} / {b}")
    return _computed(op, 1, lambda a: divide("1", a))


def _transcendental(op: Op) -> str:
    op.need("approx")
    if op.kind == "f32" and op.name != "ex2":
        return _computed(op, 1, lambda a: f"approximate_{op.name}({a})")
    return _computed(op, 1, lambda a: f"{_builtin(op, _FUNCTIONS[op.name])}({a})")


def _sign(op: Op) -> str:
    """It leaves a float64 NaN as it is."""
    changed = "-{0}" if op.name == "neg" else _builtin(op, "fabs") + "({0})"
    return _computed(op, 1, ("{0} != {0} ? {0} + {0} : " + changed if op.kind == "f64" else changed).format)


def _copy_sign(op: Op) -> str:
    return _computed(op, 2, lambda a, b: f"{_builtin(op, 'copysign')}({b}, {a})", keeps_nans=True)


def _extreme(op: Op) -> str:
    passes_nans, by_magnitude = op.take("NaN"), op.take("xorsign")
    if bool(by_magnitude) != bool(op.take("abs")):
        raise Untranslated
    function = f"{op.name}_{'f32' if op.kind == 'f32' else 'f64'}"

    def formula(a: str, b: str) -> str:
        value = f"{function}({a}, {b})"
        if by_magnitude:
            sign = f"(!__builtin_signbit({a}) == !__builtin_signbit({b}) ? 1 : -1)"
            value = f"{sign} * {function}(__builtin_fabs({a}), __builtin_fabs({b}))"
        return f"{a} != {a} || {b} != {b} ? {a} + {b} : {value}" if passes_nans else value

    return _computed(op, 2, formula)


TABLE: dict[str, Callable[[Op], str]] = {
    "add sub mul div": _binary,
    "fma mad": _fused,
    "rcp sqrt rsqrt": _root,
    "sin cos lg2 ex2 tanh": _transcendental,
    "abs neg": _sign,
    "copysign": _copy_sign,
    "min max": _extreme,
}
