"""Gives each argument of a step the type of its parameter, or says why it cannot have it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from runner.backends.protocol import Backend, Operation, Program
from runner.measure.buffers import Buffers
from runner.measure.descriptors import BadArgument, DescriptorFields, described, tensor_map_of, texture_of
from runner.spec.dtypes import DType
from runner.spec.errors import Invalid, Skipped, suggestion
from runner.spec.plan import Argument, Buffer, Pointer, Stream
from runner.toolchain.binary import Entry
from runner.toolchain.signatures import Layout, Member, Parameter


class Packer:
    """For one step. Its `restores` are to run before each pass, and its `copies` just before the step."""

    def __init__(
        self, entry: Entry, backend: Backend, program: Program, placed: Buffers, buffers: Mapping[str, Buffer]
    ) -> None:
        self._entry, self._backend, self._program = entry, backend, program
        self._placed, self._buffers = placed, buffers
        self.restores: list[Operation] = []
        self.copies: list[Operation] = []

    def pack(self, function: str, args: Sequence[Argument]) -> list[bytes]:
        parameters = self._entry.parameters
        if len(args) != len(parameters):
            missing = [_label(parameters[at], at) for at in range(len(args), len(parameters))]
            declared = ", ".join(f"{parameter.c_type} {parameter.name}".strip() for parameter in parameters)
            raise Invalid(
                f"{function}({declared}) takes {len(parameters)} arguments but is given {len(args)}"
                + (f": nothing for {', '.join(missing)}" if missing else "")
            )
        packed = []
        for position, (argument, parameter) in enumerate(zip(args, parameters, strict=True)):
            try:
                packed.append(self._value(argument, parameter))
            except BadArgument as bad:
                failure = Skipped if bad.is_a_limit else Invalid
                raise failure(f"{function}: {_label(parameter, position)}{bad}") from None
        return packed

    def _value(self, argument: Argument, parameter: Parameter) -> bytes:
        if parameter.is_pointer:
            return self._address(argument, parameter).to_bytes(8, "little")
        if parameter.is_tensor_map:
            return self._tensor_map(argument)
        if parameter.scalar is None:
            return packed_struct(argument, parameter, self._value)
        if parameter.scalar is DType.UINT64 and isinstance(argument, dict):
            return self._texture(argument).to_bytes(8, "little")
        if not isinstance(argument, int | float):
            hint = f"; a texture is written {{texture: {argument.buffer}}}" if isinstance(argument, Pointer) else ""
            raise BadArgument(
                f"needs a number, but gets {described(argument)}{hint * (parameter.scalar is DType.UINT64)}"
            )
        try:
            return parameter.scalar.bytes_of(argument)
        except ValueError as error:
            raise BadArgument(f"gets {argument:,}, which {error}") from None

    def _address(self, argument: Argument, parameter: Parameter) -> int:
        target = parameter.target
        if argument is None:
            return 0
        if parameter.is_stream and isinstance(argument, Stream):
            return self._backend.stream_handle
        if parameter.is_stream:
            raise BadArgument(f"needs stream or null, but gets {described(argument)}")
        if target.is_tensor_map and not self._may_hold_addresses(argument):
            return self._stored("a tensor map", self._tensor_map(argument))
        if target.is_pointer and not self._may_hold_addresses(argument):
            if not (isinstance(argument, tuple) and argument):
                raise BadArgument(f"needs a list of buffers, such as [x, y], but gets {described(argument)}")
            return self._stored("a table of pointers", b"".join(self._entries(argument, target)))
        if not isinstance(argument, Pointer):
            raise BadArgument(f"needs a buffer or null, but gets {described(argument)}")
        dtype = self._buffers[argument.buffer].dtype
        if not _may_point_at(parameter.element, dtype):
            raise BadArgument(f"gets the buffer {argument.buffer}, which is {dtype}")
        return self._placed.address(argument)

    def _entries(self, arguments: Sequence[Argument], pointer: Parameter) -> list[bytes]:
        packed = []
        for index, argument in enumerate(arguments):
            with BadArgument.within(f"[{index}]"):
                packed.append(self._value(argument, pointer))
        return packed

    def _may_hold_addresses(self, argument: Argument) -> bool:
        """An earlier step may build a table or a map in such a buffer."""
        if not isinstance(argument, Pointer):
            return False
        buffer = self._buffers[argument.buffer]
        is_wide = buffer.role != "in" and buffer.dtype.itemsize == 8
        return buffer.dtype.is_integer and (buffer.role == "scratch" or is_wide)

    def _stored(self, name: str, contents: bytes) -> int:
        """In device memory, which a kernel is free to change."""
        memory, region = self._backend.memory, self._program.allocate(name, len(contents))
        self.restores.append(partial(memory.copy, region, memory.mirror(np.frombuffer(contents, np.uint8))))
        return region.address

    def _tensor_map(self, argument: Argument) -> bytes:
        fields = DescriptorFields("tensor_map", argument, self._buffers)
        return self._program.tensor_map(tensor_map_of(fields, self._placed.address(fields.pointer)))

    def _texture(self, argument: Argument) -> int:
        fields = DescriptorFields("texture", argument, self._buffers)
        texture = texture_of(fields, self._placed.address(fields.pointer), self._entry.traits)
        handle, copy = self._program.texture(texture)
        if copy:
            # What an earlier step writes would have to be copied in any program, so that copy is in the time.
            (self.restores if fields.buffer.role == "in" else self.copies).append(copy)
        return handle


def _label(parameter: Parameter, position: int) -> str:
    name = f"'{parameter.name}'" if parameter.name else position + 1
    return f"parameter {name} ({parameter.c_type})"


def _may_point_at(element: DType | None, dtype: DType) -> bool:
    if element is None or element == dtype.real:
        return True
    # CUDA's own storage type for a float8 is a byte.
    return element.is_integer and (dtype.is_integer or dtype.is_float8) and element.itemsize == dtype.itemsize


Pack = Callable[[Argument, Parameter], bytes]
# Each member with its value, by its part of a path.
_Values = dict[str, tuple[Member, Argument]]


def packed_struct(argument: Argument, parameter: Parameter, pack: Pack) -> bytes:
    layout = parameter.layout
    if layout is None:
        raise BadArgument("is of a type that args cannot build")
    values = (
        _by_name(argument, layout) if layout.count is None else _elements(argument, layout.count, layout.members[0])
    )
    bits = 0
    for part, (member, value) in values.items():
        with BadArgument.within(part):
            bits |= _narrowed(pack(value, member.parameter), member) << member.offset
    return bits.to_bytes(layout.nbytes, "little")


def _elements(argument: Argument, count: int, first: Member) -> _Values:
    if not isinstance(argument, tuple) or len(argument) != count:
        raise BadArgument(f"needs a list of {count}, but gets {described(argument)}")
    return {f"[{at}]": (replace(first, offset=at * first.bits), value) for at, value in enumerate(argument)}


def _by_name(argument: Argument, layout: Layout) -> _Values:
    members = {member.parameter.name: member for member in layout.members}
    given = _in_order(argument, members) if isinstance(argument, tuple) else argument
    if not isinstance(given, dict):
        wanted = "{" + ", ".join(f"{name}: ..." for name in members) + "}"
        raise BadArgument(f"needs a mapping of its fields, {wanted}, but gets {described(argument)}")
    for name in given:
        if name not in members:
            raise BadArgument(f"has no field '{name}'; {suggestion(name, members)}")
    for name, member in members.items():
        # Only those of a union overlap.
        rivals = [other for other in given if other != name and _overlap(member, members[other])]
        if name in given and rivals:
            raise BadArgument(f"is given both '{name}' and '{rivals[0]}', which share their place in a union")
        if name not in given and not rivals and not _is_empty(member.parameter):
            raise BadArgument(f"is given nothing for its field '{name}' ({member.parameter.c_type})")
    return {f".{name}": (members[name], value) for name, value in given.items()}


def _in_order(values: tuple[Argument, ...], members: Mapping[str, Member]) -> dict[str, Argument]:
    """As between braces in C++, a wrapper such as std::array hands the list on to its only field."""
    if len(members) == 1 and (layout := next(iter(members.values())).parameter.layout) and layout.count:
        return dict.fromkeys(members, values)
    if len(values) > len(members):
        raise BadArgument(f"has {len(members)} fields ({', '.join(members)}), but gets a list of {len(values)}")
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
        raise BadArgument(f"gets {value:,}, which does not fit in {member.bits} bits")
    return value % span
