"""Lays a mapping or a list out as the compiler lays out the struct, the array or the vector that it stands for."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from runner.measure.arguments.options import Misfit, described
from runner.spec.errors import suggestion
from runner.spec.plan import Argument
from runner.toolchain.signatures import Layout, Member, Parameter

Pack = Callable[[Argument, Parameter], bytes]
# Each member with its value, by its part of a path.
_Values = dict[str, tuple[Member, Argument]]


def packed_struct(argument: Argument, parameter: Parameter, pack: Pack) -> bytes:
    layout = parameter.layout
    if layout is None:
        raise Misfit("is of a type that args cannot build")
    values = (
        _by_name(argument, layout) if layout.count is None else _elements(argument, layout.count, layout.members[0])
    )
    bits = 0
    for part, (member, value) in values.items():
        with Misfit.within(part):
            bits |= _narrowed(pack(value, member.parameter), member) << member.offset
    return bits.to_bytes(layout.nbytes, "little")


def _elements(argument: Argument, count: int, first: Member) -> _Values:
    if not isinstance(argument, tuple) or len(argument) != count:
        raise Misfit(f"needs a list of {count}, but gets {described(argument)}")
    return {f"[{at}]": (replace(first, offset=at * first.bits), value) for at, value in enumerate(argument)}


def _by_name(argument: Argument, layout: Layout) -> _Values:
    members = {member.parameter.name: member for member in layout.members}
    given = _in_order(argument, members) if isinstance(argument, tuple) else argument
    if not isinstance(given, dict):
        wanted = "{" + ", ".join(f"{name}: ..." for name in members) + "}"
        raise Misfit(f"needs a mapping of its fields, {wanted}, but gets {described(argument)}")
    for name in given:
        if name not in members:
            raise Misfit(f"has no field '{name}'; {suggestion(name, members)}")
    for name, member in members.items():
        # Only those of a union overlap.
        rivals = [other for other in given if other != name and _overlap(member, members[other])]
        if name in given and rivals:
            raise Misfit(f"is given both '{name}' and '{rivals[0]}', which share their place in a union")
        if name not in given and not rivals and not _is_empty(member.parameter):
            raise Misfit(f"is given nothing for its field '{name}' ({member.parameter.c_type})")
    return {f".{name}": (members[name], value) for name, value in given.items()}


def _in_order(values: tuple[Argument, ...], members: Mapping[str, Member]) -> dict[str, Argument]:
    """As between braces in C++, a wrapper such as std::array hands the list on to its only field."""
    if len(members) == 1 and (layout := next(iter(members.values())).parameter.layout) and layout.count:
        return dict.fromkeys(members, values)
    if len(values) > len(members):
        raise Misfit(f"has {len(members)} fields ({', '.join(members)}), but gets a list of {len(values)}")
    return dict(zip(members, values, strict=False))


def _is_empty(parameter: Parameter) -> bool:
    return parameter.layout is not None and not parameter.layout.members


def _overlap(first: Member, second: Member) -> bool:
    if _is_empty(first.parameter) or _is_empty(second.parameter):
        return False
    return first.offset < second.offset + second.bits and second.offset < first.offset + first.bits


def _narrowed(packed: bytes, member: Member) -> int:
    """To a bit-field's width."""
    is_signed = bool(member.parameter.scalar and member.parameter.scalar.kind == "i")
    value, span = int.from_bytes(packed, "little", signed=is_signed), 1 << member.bits
    if not -span // 2 * is_signed <= value < (span // 2 if is_signed else span):
        raise Misfit(f"gets {value:,}, which does not fit in {member.bits} bits")
    return value % span
