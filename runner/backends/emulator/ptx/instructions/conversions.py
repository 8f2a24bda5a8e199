"""cvt, between any two types."""

from collections.abc import Callable

from runner.backends.emulator.ptx.declarations import WIDTHS, Untranslated
from runner.backends.emulator.ptx.instructions.floats import ROUNDINGS, format_of, narrowed, values_of
from runner.backends.emulator.ptx.instructions.integers import clamped, limits
from runner.backends.emulator.ptx.operands import Op

_TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


def _is_integer(kind: str) -> bool:
    return kind[0] in "us"


def _convert(op: Op) -> str:
    if op.take("pack"):
        return _pack(op)
    target, source = op.need(WIDTHS), op.need(WIDTHS)
    if _is_integer(source):
        [value] = op.sources(source, 1)
        if _is_integer(target):
            return op.write(0, target, clamped(value, target) if op.take("sat") else value)
        return _from_integer(op, target, source, value)
    flushes = bool(op.take("ftz"))
    values = _float_values(op, source, flushes and source == "f32")
    if whole := op.take(_TO_WHOLE):
        values = [f"__builtin_{_TO_WHOLE[whole]}{'f' * (source == 'f32')}({values[0]})"]
    if _is_integer(target):
        return _to_integer(op, target, source, values[0])
    if target == "tf32" and op.take("rna"):
        return op.write(0, "b32", f"tf32_of({op.read(1, 'b32')}, {int(bool(op.take('satfinite')))})")
    if (target, source) == ("f32", "bf16") and not flushes:
        return op.write(0, "b32", f"(u32){op.read(1, 'b16')} << 16")
    return _to_float(op, target, source, values, flushes)


def _float_values(op: Op, source: str, flushes: bool) -> list[str]:
    """From the low end of the result up."""
    if source in ("e4m3x2", "e5m2x2"):
        [pair] = op.sources(source, 1)
        return [f"arithmetic_widen((u8)({pair} >> {shift}), {format_of(source)}, 0)" for shift in (0, 8)]
    if len(op.operands) > 3:
        raise Untranslated
    return [value for operand in op.operands[:0:-1] for value in values_of(op.read(operand, source), source, flushes)]


def _from_integer(op: Op, target: str, source: str, value: str) -> str:
    if target == "f64":
        if (rounding := op.need(ROUNDINGS)) != "rn" and WIDTHS[source] == 64:
            value = f"arithmetic_f64(ADD, {rounding.upper()}, (f64)({value} - (u32){value}), (u32){value}, 0)"
        return op.write(0, target, value)
    if target == "f32" and op.take("rn"):
        op.take("ftz")
        return op.write(0, target, f"saturated({value})" if op.take("sat") else value)
    return _to_float(op, target, source, [f"arithmetic_odd_integer({value})"], bool(op.take("ftz")))


def _to_integer(op: Op, target: str, source: str, value: str) -> str:
    """It always saturates."""
    op.take("sat")
    (low, high), top_bit = limits(target), f"1ull << {WIDTHS[target] - 1}"
    for_nan = top_bit if source == "f64" or WIDTHS[target] == 64 else "0"
    limited = f"x <= (f64)({low}) ? ({target})({low}) : x >= (f64){high} ? ({target}){high} : ({target})x"
    return f"f64 x = {value};" + op.write(0, target, f"x != x ? ({target})({for_nan}) : {limited}")


def _to_float(op: Op, target: str, source: str, values: list[str], flushes: bool) -> str:
    """A NaN keeps its payload only to or from float64."""
    rounding, limit = op.take(ROUNDINGS), op.take("sat")
    if target == "f64":
        value = f"canonical({values[0]})" if flushes else values[0]
        return op.write(0, target, f"saturated({value})" if limit else value)
    if target == "f32" and rounding in ("", "rn") and not (limit or flushes or _is_integer(source)):
        return op.write(0, target, values[0] if source == "f64" else f"canonical({values[0]})")
    flags = [rounding, limit, op.take("relu"), op.take("satfinite"), "ftz" * (flushes and target == "f32")]
    bits = narrowed(values, target, [*flags, "keep_nan" * (source == "f64")], WIDTHS[target] // 2)
    return op.write(0, f"b{WIDTHS[target]}", bits)


def _pack(op: Op) -> str:
    op.need("sat")
    target, source = op.need("u16 s16 u8 s8 u4 s4 u2 s2"), op.need("s32")
    width = int(target[1:])
    high, low = (f"((u32){clamped(op.read(at, source), target)} & {(1 << width) - 1})" for at in (1, 2))
    rest = f" | {op.read(3, 'b32')} << {2 * width}" if op.take("b32") else ""
    return op.write(0, "b32", f"{high} << {width} | {low}{rest}")


TABLE: dict[str, Callable[[Op], str]] = {"cvt": _convert}
