"""Loads, stores, addresses and fences."""

from collections.abc import Callable

from runner.backends.emulator.ptx.declarations import WIDTHS, Untranslated
from runner.backends.emulator.ptx.operands import Op, bits_of, c_type

CACHE_HINTS = r"L[12]::\w+"
SCOPES = "cta cluster gpu sys"
_WIDEST_ACCESS = 16


def vector_length(op: Op) -> int:
    return int(op.take("v2 v4 v8")[1:] or 1)


def _fenced(scope: str, acquires: bool, releases: bool) -> str:
    return f"emu_fence({int(scope not in ('cta', 'cluster'))}, {int(acquires)}, {int(releases)});"


def release(order: str, scope: str) -> str:
    """What comes before an access of this order."""
    return _fenced(scope, False, True) if order in ("release", "acq_rel") else ""


def acquire(order: str, scope: str) -> str:
    """What comes after it."""
    return _fenced(scope, True, False) if order in ("acquire", "acq_rel") else ""


def _pieces(op: Op, values: int, kind: str) -> list[tuple[int, int, list[str]]]:
    """The offset, the bytes and the operands of each access."""
    parts, width = op.parts(values), WIDTHS[kind] // 8
    if len(parts) != vector_length(op):
        raise Untranslated
    step = _WIDEST_ACCESS // width
    return [
        (at * width, len(parts[at : at + step]) * width, parts[at : at + step]) for at in range(0, len(parts), step)
    ]


def located(op: Op, address: str, space: str, manner: str, nbytes: int) -> str:
    """A pointer to what a load or an atomic works on."""
    if space == "PARAM":
        return f"(void*)({address})"
    access = op.access(space, manner, nbytes)
    if "POLLS" not in manner and space in ("SHARED", "GLOBAL") and op.instruction in op.around.flow.in_loops:
        return f"read_quickly({address}, {access}, {nbytes}, {int(space == 'SHARED')})"
    return f"emu_read({address}, {access})"


def _load(op: Op) -> str:
    op.ignore(f"{CACHE_HINTS}|ca|cs|lu|nc|weak|mmio")
    space, kind, order = op.take_space(), op.need(WIDTHS), op.take("volatile relaxed acquire cg cv")
    scope, decides = op.take(SCOPES), op.is_in(op.around.flow.deciding, 0)
    if order in ("relaxed", "acquire") or (order and decides):
        manner = "VOLATILE_READ | POLLS" + " | BLOCK_SCOPE" * (scope == "cta")
    else:
        is_dropped = order != "volatile" and op.is_in(op.around.flow.dropped_by_position, 0)
        manner = ("VOLATILE_READ" if order else "READ") + " | DECIDES" * decides + " | DROPPED" * is_dropped
    statements = [f"u64 at = {op.address(1, space)}; {c_type(kind)}* from;"]
    for offset, nbytes, parts in _pieces(op, 0, kind):
        statements.append(f"from = {located(op, f'at + {offset}', space, manner, nbytes)};")
        statements += [op.write(part, kind, f"from[{index}]") for index, part in enumerate(parts)]
    return "".join(statements) + acquire(order, scope)


def _words(values: list[str], kind: str) -> str:
    """The low and the high 64 bits of a vector."""
    width, words = WIDTHS[kind], list[list[str]]([[], []])
    if width == 128:
        return f"{values[0]}, {values[0]} >> 64"
    for at, value in enumerate(values):
        words[at * width // 64].append(f"(u64)(u{width}){bits_of(kind, value)} << {at * width % 64}")
    return ", ".join(" | ".join(terms) or "0" for terms in words)


def _store(op: Op) -> str:
    op.ignore(f"{CACHE_HINTS}|wb|cg|cs|wt|weak|mmio")
    space, kind, order, scope = op.take_space(), op.need(WIDTHS), op.take("volatile relaxed release"), op.take(SCOPES)
    is_counted = op.take("mbarrier::complete_tx::bytes") and op.need("async")
    manner = "BEHIND_MBARRIER" if is_counted else "STRONG_WRITE" if order else "WRITE"
    manner += " | ATOMIC" * (order in ("relaxed", "release")) + " | BLOCK_SCOPE" * (scope == "cta")
    statements = [release(order, scope)]
    for offset, nbytes, parts in _pieces(op, 1, kind):
        address, values = f"{op.address(0, space)} + {offset}", [op.read(part, kind) for part in parts]
        if space == "PARAM":
            statements += [f"(({c_type(kind)}*)({address}))[{at}] = {value};" for at, value in enumerate(values)]
        else:
            statements.append(f"emu_write({address}, {op.access(space, manner, nbytes)}, {_words(values, kind)});")
        if is_counted:
            statements.append(f"emu_mbarrier_expect({op.site}, {op.generic_address(2, space)}, -{nbytes});")
    return "".join(statements)


def _convert_address(op: Op) -> str:
    """Only shared memory has addresses of its own. A parameter's is the host's."""
    leaves_generic, space, kind = op.take("to"), op.take_space(), op.need("u32 u64")
    [address] = op.sources(kind, 1)
    if space == "SHARED":
        address = f"(u32){address}" if leaves_generic else f"SHARED_WINDOW + (u32){address}"
    if space == "PARAM" and not leaves_generic:
        # It may have passed through 32 bits, as it can on a GPU.
        address = f"emu_parameter_at({address})"
    return op.write(0, kind, address)


def _is_in_space(op: Op) -> str:
    is_own_block = "shared::cluster" not in op.untaken
    if op.untaken[0] in ("const", "param"):
        raise Untranslated
    space, address = op.take_space(), op.read(1, "u64")
    is_own = f" && {_rank_of(address)} == emu_special(CLUSTER_RANK)" if space == "SHARED" and is_own_block else ""
    return op.write(0, "pred", f"emu_space_of({address}) == {space}{is_own}")


def _rank_of(address: str) -> str:
    return f"((u32){address} >> RANK_SHIFT ?: emu_special(CLUSTER_RANK) + 1) - 1"


def _map_to_block(op: Op) -> str:
    space, kind = op.take_space(), op.need("u32 u64")
    address = op.read(1, kind)
    if op.name == "getctarank":
        return op.write(0, "u32", _rank_of(address))
    rank = op.read(2, "u32")
    mapped = f"{address} % (1u << RANK_SHIFT) + (({rank} < 31 ? {rank} + 1 : 31) << RANK_SHIFT)"
    return op.write(0, kind, mapped if space == "SHARED" else f"SHARED_WINDOW + {mapped}")


def _fence(op: Op) -> str:
    """Nothing is reordered here, so it only tells the watch what flags stand for."""
    is_special, order, scope = op.take("proxy mbarrier_init"), op.take("acquire release"), op.take(f"{SCOPES} gl")
    op.ignore(r"sc|acq_rel|release|acquire|alias|async.*|tensormap.*|global|shared::\w+|sync_restrict::.*")
    return "" if is_special else _fenced(scope, order != "release", order != "acquire")


def _hint(op: Op) -> str:
    op.ignore(".*")
    return op.write(0, "b64", "0") if op.name == "createpolicy" else ""


TABLE: dict[str, Callable[[Op], str]] = {
    "ld ldu": _load,
    "st": _store,
    "cvta": _convert_address,
    "isspacep": _is_in_space,
    "mapa getctarank": _map_to_block,
    "fence membar": _fence,
    "prefetch prefetchu applypriority discard createpolicy": _hint,
}
