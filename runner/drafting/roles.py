"""Guesses what a kernel does with a pointer that is not const, from how its body indexes it."""

import re

from runner.drafting.declarations import end_of

_FIELD = r"\s*(?:\.\s*\w+\s*)?"
_ASSIGNED, _UPDATED = re.compile(rf"{_FIELD}=(?!=)"), re.compile(rf"{_FIELD}(?:(?:[-+*/%&|^]|<<|>>)=|\+\+|--)")
_FROM_ZERO = ("Add", "Sub", "Inc", "Or", "Xor", "Max")
_ATOMIC = re.compile(r"\batomic([A-Z][A-Za-z]+)\w*\s*\(\s*&?\s*\(?\s*$")
_ADDRESSED = re.compile(r"(?<!&)&\s*\(?\s*$")


def uses_of(pointer: str, body: str) -> set[str]:
    """Of reads, writes, accumulates, and escapes: it is handed on, so anything may become of it."""
    uses = set()
    for mention in re.finditer(rf"(?<![\w.]){re.escape(pointer)}\b\s*", body):
        before, end = body[max(mention.start() - 40, 0) : mention.start()].rstrip(), mention.end()
        while body[end : end + 1] == "[":
            end = end_of(body, end)
        if atomic := _ATOMIC.search(before):
            uses |= {"accumulates"} if atomic[1].startswith(_FROM_ZERO) else {"reads", "writes"}
        elif (end == mention.end() and not before.endswith("*")) or _ADDRESSED.search(before):
            uses.add("escapes")
        elif _ASSIGNED.match(body, end):
            uses.add("writes")
        else:
            uses |= {"reads", "writes"} if _UPDATED.match(body, end) or before.endswith(("++", "--")) else {"reads"}
    return uses


def extent_of(pointer: str, body: str) -> str | None:
    """Of a result that is not one for each element: a total, or one for each block."""
    name = rf"(?<![\w.]){re.escape(pointer)}\b"
    for extent, mention in (
        ("1", rf"{name}\s*\[\s*0\s*\]|\*\s*{name}(?!\s*\[)|\batomic\w+\s*\(\s*{name}\s*,"),
        ("grid", rf"{name}\s*\[\s*blockIdx\s*\.\s*x\s*\]"),
    ):
        if len(re.findall(mention, body)) == len(re.findall(name, body)) > 0:
            return extent
    return None


def role_of(uses: set[str]) -> tuple[str, str]:
    """And the reason."""
    if uses == {"reads"}:
        return "in", "it is not const, but is only read"
    if "reads" in uses and "accumulates" not in uses:
        return "inout", "it is read and written"
    return "out", "it is not const"
