"""Puts a row's profile into words: which lines waste the most, why, and what to try."""

from collections.abc import Iterator
from math import gcd

from runner.analysis.wording import figure
from runner.results.row import Row

UNITS = {"global": "sectors", "shared": "wavefronts"}
_MOST_LINES, _MOST_STALLS = 5, 3
# Of the ideal, and of all the kernel's transactions in that space. Less is not worth a change.
_LEAST_EXCESS, _LEAST_SHARE = 0.1, 0.02
_AT_THE_LIMIT = 0.8
_BANKS, _WORD, _LARGEST_STRUCT = 32, 4, 64


def _in_global_memory(access: Row) -> tuple[str, str]:
    stride, ratio = abs(access["stride_bytes"] or 0), access["transactions"] / access["ideal_transactions"]
    if stride == access["lane_bytes"] and ratio > 2:
        return "a warp touches several short runs", "Let a warp take one longer run"
    if stride == access["lane_bytes"]:
        return "a warp's run starts or ends within a sector", "Start each run on a multiple of 32 bytes"
    if stride < access["lane_bytes"]:
        return "the lanes' addresses are scattered", "Let neighbouring lanes touch neighbouring elements"
    cause = f"neighbouring lanes are {stride:,.0f} bytes apart"
    if stride <= _LARGEST_STRUCT:
        return cause, "Let them take neighbouring elements, or move each lane's values as one vector"
    return cause, "Let threadIdx.x run along the array's rows, through a tile in shared memory if need be"


def _in_shared_memory(access: Row) -> tuple[str, str]:
    stride, width = int(abs(access["stride_bytes"] or 0)), max(access["lane_bytes"], _WORD)
    array = (access["array"] or "").removeprefix("shared ") or "the array"
    if access["kind"] == "atomic" and stride <= width:
        return "lanes update the same word or bank", "Give each lane its own copy, or combine their values first"
    if stride % (2 * width) or not stride:
        # Padding would not help: the rows have an odd length, or the lanes do not go down a column.
        return "several lanes meet in a bank", "Let a warp stay within one row or one column, or swizzle"
    banks = _BANKS // gcd(stride // _WORD, _BANKS) * width // _WORD
    cause = f"the lanes are {stride // _WORD:,} words apart, in {'one bank' if banks == 1 else f'{banks} banks'}"
    return cause, f"Pad the rows of {array}" if stride > 4 * width else "Let them take neighbouring elements"


def limit_of(row: Row) -> str:
    """What the kernel is at the limit of, if anything."""
    if (share := row.get("peak_fraction") or 0) >= _AT_THE_LIMIT:
        return f"it is at the GPU's limit, with {share:.0%} of the peak"
    is_coalesced = (row.get("global_sectors") or 0) <= (1 + _LEAST_EXCESS) * (row.get("global_sectors_ideal") or 0)
    if is_coalesced and (share := row.get("dram_throughput") or 0) >= _AT_THE_LIMIT:
        return f"it is at the limit of the GPU's memory, which is {share:.0%} busy"
    return ""


def wasteful(line: Row, row: Row) -> list[Row]:
    """Those of its accesses that are worth a change."""
    in_space = sum(other["transactions"] or 0 for other in row["lines"] if other["space"] == line["space"])
    return [
        access
        for access in line["accesses"]
        if access["transactions"]
        and access["transactions"] - access["ideal_transactions"]
        > max(_LEAST_EXCESS * access["ideal_transactions"], _LEAST_SHARE * in_space)
    ]


def cost_of(access: Row, space: str) -> str:
    if access["doubt"]:
        return f"not counted, as {access['doubt']}"
    each, ideal = (_short(access[name] / access["requests"]) for name in ("transactions", "ideal_transactions"))
    return f"{each} {UNITS[space]} a request, {ideal} would do"


def _short(number: float) -> str:
    return f"{number:.0f}" if number == round(number) else figure(number, 2)


def advice_on(access: Row, space: str) -> str:
    """Nothing, unless the emulator has seen the addresses."""
    if access["doubt"] or not access["array"]:
        return ""
    return ". ".join((_in_global_memory if space == "global" else _in_shared_memory)(access))


def place_of(line: Row) -> str:
    return f"{line['file'].rpartition('/')[2]}:{line['line']}" if line["line"] else f"{line['step']}, with no lines"


def in_words(row: Row) -> Iterator[str]:
    if row.get("lines") is None:
        return
    if limit := limit_of(row):
        yield limit
        return
    found: dict[str, list[str]] = {}
    for line in row["lines"]:
        stalls = f"   ({line['stall_share']:.0%} of stalls)" if line["stall_share"] is not None else ""
        for access in (*wasteful(line, row), *(access for access in line["accesses"] if access["doubt"])):
            said = ": ".join(filter(None, [cost_of(access, line["space"]), advice_on(access, line["space"])]))
            listed = found.setdefault(f"{place_of(line)}   {line['text']}{stalls}", [])
            listed.append(f"  {line['space'] + ' ' + access['kind']:<15}{said}")
    for heading in list(found)[:_MOST_LINES]:
        yield from (heading, *found[heading])
    if not any(wasteful(line, row) for line in row["lines"]):
        yield f"no {'other ' * bool(found)}line wastes memory transactions"
    for line in (row.get("stalls") or [])[:_MOST_STALLS]:
        if not any(heading.startswith(f"{place_of(line)} ") for heading in found):
            yield f"{place_of(line)}   {line['text']}   ({line['stall_share']:.0%} of stalls)"
