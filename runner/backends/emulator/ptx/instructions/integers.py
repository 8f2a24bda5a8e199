"""Arithmetic on integers."""

from collections.abc import Callable

from runner.backends.emulator.ptx.declarations import WIDTHS
from runner.backends.emulator.ptx.operands import Op

INTEGERS = "u16 s16 u32 s32 u64 s64"
_PAIRS = "u16x2 s16x2"


def limits(kind: str) -> tuple[str, str]:
    width, is_signed = int(kind[1:]), kind[0] == "s"
    return (
        (f"-(s128){1 << width - 1}ull", f"{(1 << width - 1) - 1}ll") if is_signed else ("0", f"{(1 << width) - 1}ull")
    )


def clamped(value: str, kind: str) -> str:
    return f"clamped({value}, {', '.join(limits(kind))})"


def _each_half(op: Op, kind: str, combine: Callable[[str, str], str]) -> str:
    a, b = op.sources(kind, 2)
    if kind not in _PAIRS.split():
        return op.write(0, kind, combine(a, b))
    low, high = (combine(f"({kind[:3]})({a} >> {shift})", f"({kind[:3]})({b} >> {shift})") for shift in (0, 16))
    return op.write(0, kind, f"(u16)({low}) | (u32)({high}) << 16")


def _with_carry(op: Op, kind: str, a: str, sign: str, b: str) -> str:
    """`carry` is the borrow too."""
    unsigned, width = f"u{kind[1:]}", WIDTHS[kind]
    total = f"u128 total = (u128)({unsigned})({a}) {sign} ({unsigned})({b}){f' {sign} carry' * op.name.endswith('c')};"
    return total + op.write(0, kind, "total") + (f"carry = total >> {width} & 1;" if op.take("cc") else "")


def _add(op: Op) -> str:
    kind, sign = op.need(f"{INTEGERS} {_PAIRS}"), "+" if op.name.startswith("add") else "-"
    if op.name.endswith("c") or "cc" in op.untaken:
        a, b = op.sources(kind, 2)
        return _with_carry(op, kind, a, sign, b)
    if op.take("sat"):
        return _each_half(op, kind, lambda a, b: clamped(f"(s64){a} {sign} {b}", kind))
    return _each_half(op, kind, lambda a, b: f"{a} {sign} {b}")


def _multiply(op: Op) -> str:
    kind, part = op.need(INTEGERS), op.need("lo hi wide")
    a, b, width = op.read(1, kind), op.read(2, kind), WIDTHS[kind]
    wide = f"{kind[0]}{max(2 * width, 64)}"
    if op.name.endswith("24"):
        a, b, width = f"(({kind})({a} << 8) >> 8)", f"(({kind})({b} << 8) >> 8)", 16
    product = {"lo": f"{a} * {b}", "hi": f"({kind})(({wide}){a} * {b} >> {width})", "wide": f"({wide}){a} * {b}"}[part]
    kind = f"{kind[0]}{2 * width}" if part == "wide" else kind
    if op.name.startswith("mul"):
        return op.write(0, kind, product)
    addend = op.read(3, kind)
    if op.name == "madc" or "cc" in op.untaken:
        return _with_carry(op, kind, product, "+", addend)
    return op.write(0, kind, clamped(f"(s64){product} + {addend}", kind) if op.take("sat") else f"{product} + {addend}")


def _divide(op: Op) -> str:
    """The host would trap where a GPU goes on."""
    kind = op.need(INTEGERS)
    a, b = op.sources(kind, 2)
    value, by_minus_one = (f"{a} / {b}", f"-{a}") if op.name == "div" else (f"{a} % {b}", "0")
    return op.write(0, kind, f"!{b} ? -1 : " + (f"{b} == -1 ? {by_minus_one} : {value}" if kind[0] == "s" else value))


def _extreme(op: Op) -> str:
    order, floor = "<" if op.name == "min" else ">", op.take("relu")

    def combine(a: str, b: str) -> str:
        value = f"({a} {order} {b} ? {a} : {b})"
        return f"{value} < 0 ? 0 : {value}" if floor else value

    return _each_half(op, op.need(f"{INTEGERS} {_PAIRS}"), combine)


def _sign(op: Op) -> str:
    [a] = op.sources(kind := op.need("s16 s32 s64"), 1)
    return op.write(0, kind, f"-{a}" if op.name == "neg" else f"{a} < 0 ? -{a} : {a}")


def _distance(a: str, b: str) -> str:
    return f"({a} < {b} ? {b} - {a} : {a} - {b})"


def _add_distance(op: Op) -> str:
    a, b, c = op.sources(kind := op.need(INTEGERS), 3)
    return op.write(0, kind, f"{_distance(a, b)} + {c}")


def _fields(word: str, kind: str, width: int) -> list[str]:
    return [f"({kind[0]}{width})({word} >> {shift})" for shift in range(0, 32, width)]


def _dot(op: Op) -> str:
    a, b, c = op.sources("u32", 3)
    left, right = _fields(a, op.need("u32 s32"), 8 if op.name == "dp4a" else 16), _fields(b, op.need("u32 s32"), 8)
    pairs = zip(left, right[2:] if op.take("lo hi") == "hi" else right, strict=False)
    return op.write(0, "u32", " + ".join([c, *(f"{x} * {y}" for x, y in pairs)]))


def _packed_distances(op: Op) -> str:
    (a, b, c), width = op.sources("u32", 3), 32 // int(op.name[-1])
    _, left, right = (op.need("u32 s32") for _ in range(3))
    distances = [_distance(x, y) for x, y in zip(_fields(a, left, width), _fields(b, right, width), strict=True)]
    packed = (f"(u32)(u{width}){distance} << {width * at}" for at, distance in enumerate(distances))
    return op.write(0, "u32", " + ".join([c, *distances]) if op.take("add") else " | ".join(packed))


TABLE: dict[str, Callable[[Op], str]] = {
    "add addc sub subc": _add,
    "mul mad madc mul24 mad24": _multiply,
    "div rem": _divide,
    "min max": _extreme,
    "abs neg": _sign,
    "sad": _add_distance,
    "dp4a dp2a": _dot,
    "vabsdiff2 vabsdiff4": _packed_distances,
}
