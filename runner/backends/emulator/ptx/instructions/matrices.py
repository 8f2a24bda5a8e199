"""Tensor cores: mma, wmma, wgmma, and the loads and stores that feed them."""

import re
from collections.abc import Callable

from runner.backends.emulator.ptx.declarations import Untranslated
from runner.backends.emulator.ptx.operands import Op

_FORMATS = "f16 bf16 tf32 f32 f64 e4m3 e5m2 s4 u4 s8 u8 s32"


def shape_of(op: Op) -> tuple[int, ...]:
    op.need("sync"), op.take("aligned")
    shape = op.need([word for word in op.untaken if re.fullmatch(r"m\d+n\d+k\d+", word)])
    return tuple(map(int, re.findall(r"\d+", shape)))


def _words(op: Op, name: str, operand: int, bits: str, is_result: bool) -> str:
    values = ("0" if is_result else op.read(part, bits) for part in op.parts(operand))
    return f"u64 {name}[] = {{{', '.join(values)}}};"


def _results(op: Op, name: str, bits: str) -> str:
    return "".join(op.write(part, bits, f"{name}[{at}]") for at, part in enumerate(op.parts(0)))


def _bits(kind: str) -> str:
    return "b64" if kind == "f64" else "b32"


def _fragment(op: Op, name: str, operand: int, kind: str, shape: tuple[int, ...], is_result: bool) -> str:
    m, n, k = shape
    rows, columns = {"a": (m, k), "b": (n, k)}.get(name, (m, n))
    fields = f"{kind.upper()}, {rows}, {columns}, {int(name in 'cd')}, {len(op.parts(operand))}, {name}_words"
    return _words(op, f"{name}_words", operand, _bits(kind), is_result) + f"Fragment {name} = {{{fields}}};"


def _product(op: Op, shape: tuple[int, ...]) -> str:
    kinds = list(iter(lambda: op.take(_FORMATS), ""))
    # wmma names only the sums' types if the factors are f16.
    kinds = [kinds[0], "f16", "f16", kinds[1]] if len(kinds) == 2 else kinds
    # Volta's m8n8k4 is four products, each in a quarter of the warp.
    if len(kinds) != 4 or (shape == (8, 8, 4) and kinds[1] != "f64"):
        raise Untranslated
    op.need("row col"), op.need("row col"), op.take("rn")
    fragments = (_fragment(op, name, at, kinds[at], shape, name == "d") for at, name in enumerate("dabc"))
    product = f"arithmetic_mma({op.site}, &a, &b, &c, &d, {int(bool(op.take('satfinite')))});"
    return "".join(fragments) + product + _results(op, "d_words", _bits(kinds[0]))


def _mma(op: Op) -> str:
    return _product(op, shape_of(op))


def _wmma(op: Op) -> str:
    action, shape = op.need("load store mma"), shape_of(op)
    if action == "mma":
        return _product(op, shape)
    name, space, kind = op.need("a b c d"), op.take_space(), op.need("f16 bf16 tf32 f32 f64 s8 u8 s32")
    # B is held transposed.
    is_by_rows, loads = (op.need("row col") == "row") != (name == "b"), action == "load"
    stride = op.read(2, "u32") if len(op.operands) > 2 else 0
    access = op.access(space, "READ" if loads else "WRITE")
    move = f"arithmetic_move_fragment({access}, &{name}, {op.address(int(loads), space)}, {stride}, {int(is_by_rows)});"
    fragment = _fragment(op, name, int(not loads), kind, shape, is_result=loads)
    return fragment + move + (_results(op, f"{name}_words", _bits(kind)) if loads else "")


def _wgmma(op: Op) -> str:
    action = op.need("mma_async fence commit_group wait_group")
    if action == "mma_async":
        return _warpgroup_product(op)
    op.need("sync"), op.need("aligned")
    if action == "wait_group":
        return f"arithmetic_wgmma_wait({op.site}, {op.read(0, 'u32')});"
    return f"arithmetic_wgmma_commit({op.site});" if action == "commit_group" else ""


def _warpgroup_product(op: Op) -> str:
    """Each warp computes its own 16 rows."""
    (_, n, k), saturates = shape_of(op), int(bool(op.take("satfinite")))
    total, *kinds = (op.need(_FORMATS) for _ in "dab")
    is_a_held = op.operands[1][0] == "{"
    options = [op.read(at, "s32") for at in range(4, len(op.operands))]
    signs, turns = options[:2] or ["1", "1"], ["0", "0", *options[2:]][-2:]
    descriptors = ["0" if is_a_held else op.read(1, "u64"), op.read(2, "u64")]
    factors = (
        f"Factor {name}_factor = {{{kind.upper()}, {sign}, {turn}, {descriptor}}};"
        for name, kind, sign, turn, descriptor in zip("ab", kinds, signs, turns, descriptors, strict=True)
    )
    held = _fragment(op, "a", 1, kinds[0], (16, n, k), False) if is_a_held else ""
    flags = f"{op.read(3, 'pred')}, {saturates}"
    product = f"arithmetic_wgmma({op.site}, {'&a' if held else 0}, &a_factor, &b_factor, &d, {flags});"
    sums = _fragment(op, "d", 0, total, (16, n, k), False)
    return "".join(factors) + held + sums + product + _results(op, "d_words", "b32")


def _move_8x8(op: Op) -> str:
    op.need("sync"), op.need("aligned"), op.need("m8n8"), op.need("b16")
    transposes, loads = int(bool(op.take("trans"))), op.name == "ldmatrix"
    if op.name == "movmatrix":
        return op.write(0, "b32", f"arithmetic_transpose_8x8({op.site}, {op.read(1, 'b32')})")
    count, space = op.need("x1 x2 x4")[1], op.take_space()
    access = op.access(space, "READ" if loads else "WRITE")
    move = f"arithmetic_move_8x8({access}, words, {count}, {op.address(int(loads), space)}, {transposes});"
    return _words(op, "words", int(not loads), "b32", loads) + move + (_results(op, "words", "b32") if loads else "")


TABLE: dict[str, Callable[[Op], str]] = {
    "mma": _mma,
    "wmma": _wmma,
    "wgmma": _wgmma,
    "ldmatrix stmatrix movmatrix": _move_8x8,
}
