"""What threads do together: barriers, shuffles and votes."""

from collections.abc import Callable

from runner.backends.emulator.ptx.operands import Op

# `outcome` holds who took part, above who voted.
_TAKING_PART, _VOTES = "(u32)(outcome >> 32)", "(u32)outcome"
_VERDICTS = {
    "all": f"{_VOTES} == {_TAKING_PART}",
    "any": f"{_VOTES} != 0",
    "uni": f"!{_VOTES} || {_VOTES} == {_TAKING_PART}",
}


def _barrier(op: Op) -> str:
    is_aligned = bool(op.take("aligned")) or op.name == "bar"
    op.take("cta")
    if op.take("warp"):
        op.need("sync")
        return f"emu_vote({op.site}, {op.read(0, 'u32')}, VOTE_SYNC, 0);"
    if op.take("cluster"):
        op.ignore("release|acquire|relaxed")
        return "emu_cluster_arrive();" if op.need("arrive wait") == "arrive" else f"emu_cluster_wait({op.site});"
    action = op.need("sync arrive red")
    name, *count = (op.read(operand, "u32") for operand in (op.operands[1:-1] if action == "red" else op.operands))
    where = f"{op.site}, {name}, {count[0] if count else 0}"
    if action == "arrive":
        return f"emu_barrier_arrive({where});"
    vote = op.read(op.operands[-1], "pred") if action == "red" else 0
    meeting = f"u64 outcome = emu_barrier({where}, {vote}, {int(is_aligned and not count)});"
    if action == "sync":
        return meeting
    value = {"popc": _VOTES, "and": _VERDICTS["all"], "or": _VERDICTS["any"]}[op.need("popc and or")]
    return meeting + op.write(0, op.need("u32 pred"), value)


def _with_predicate(op: Op, value: str, predicate: str) -> str:
    results = zip(op.parts(0), ("b32", "pred"), (value, predicate), strict=False)
    return "".join(op.write(*result) for result in results)


def _shuffle(op: Op) -> str:
    op.need("sync")
    value, operand, bounds, mask = op.sources(op.need("b32"), 4)
    mode = f"SHUFFLE_{op.need('up down bfly idx').upper()}"
    meeting = f"u64 outcome = emu_shuffle({op.site}, {mask}, {mode}, {value}, {operand}, {bounds});"
    return meeting + _with_predicate(op, "outcome", "outcome >> 32")


def _vote(op: Op) -> str:
    op.need("sync")
    mode = op.need("all any uni ballot")
    meeting = f"u64 outcome = emu_vote({op.site}, {op.read(2, 'u32')}, VOTE_{mode.upper()}, {op.read(1, 'pred')});"
    return meeting + op.write(0, op.need("pred b32"), _VERDICTS.get(mode, _VOTES))


def _match(op: Op) -> str:
    op.need("sync")
    meeting = f"u64 outcome = emu_match({op.site}, {op.read(2, 'u32')}, {op.read(1, op.need('b32 b64'))});"
    if op.need("any all") == "any":
        return meeting + op.write(0, "b32", _VOTES)
    return meeting + _with_predicate(op, f"{_VERDICTS['all']} ? {_VOTES} : 0", _VERDICTS["all"])


def _reduce(op: Op) -> str:
    op.need("sync")
    kind, operation = op.need("u32 s32 b32"), op.need("add min max and or xor").upper()
    return op.write(0, kind, f"emu_reduce({op.site}, {op.read(2, 'u32')}, REDUCE_{operation}, {op.read(1, kind)})")


def _elect(op: Op) -> str:
    op.need("sync")
    leader = f"u32 leader = __builtin_ctz(emu_vote({op.site}, {op.read(1, 'u32')}, VOTE_BALLOT, 1));"
    return leader + _with_predicate(op, "leader", "leader == emu_special(THREAD_RANK) % 32")


def _active_lanes(op: Op) -> str:
    return op.write(0, op.need("b32"), f"emu_active_lanes({op.site})")


TABLE: dict[str, Callable[[Op], str]] = {
    "bar barrier": _barrier,
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "elect": _elect,
    "activemask": _active_lanes,
}
