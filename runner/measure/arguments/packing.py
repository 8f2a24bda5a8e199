"""Gives each argument of a step the type of its parameter, or says why it cannot have it."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from runner.backends.protocol import Backend, Operation, Program
from runner.measure.arguments.options import Misfit, Options, described
from runner.measure.arguments.structs import packed_struct
from runner.measure.arguments.tensor_maps import tensor_map_of
from runner.measure.arguments.textures import texture_of
from runner.measure.placement import Placement
from runner.spec.dtypes import DType
from runner.spec.errors import Invalid, Skipped
from runner.spec.plan import Argument, Buffer, Pointer, Stream
from runner.toolchain.binary import Entry
from runner.toolchain.signatures import Parameter


class Packer:
    """For one step. Its `restores` are to run before each pass, and its `copies` just before the step."""

    def __init__(
        self, entry: Entry, backend: Backend, program: Program, placement: Placement, buffers: Mapping[str, Buffer]
    ) -> None:
        self._entry, self._backend, self._program = entry, backend, program
        self._placement, self._buffers = placement, buffers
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
            except Misfit as misfit:
                failure = Skipped if misfit.is_a_limit else Invalid
                raise failure(f"{function}: {_label(parameter, position)}{misfit}") from None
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
            raise Misfit(f"needs a number, but gets {described(argument)}{hint * (parameter.scalar is DType.UINT64)}")
        try:
            return parameter.scalar.bytes_of(argument)
        except ValueError as error:
            raise Misfit(f"gets {argument:,}, which {error}") from None

    def _address(self, argument: Argument, parameter: Parameter) -> int:
        target = parameter.target
        if argument is None:
            return 0
        if parameter.is_stream and isinstance(argument, Stream):
            return self._backend.stream_handle
        if parameter.is_stream:
            raise Misfit(f"needs stream or null, but gets {described(argument)}")
        if target.is_tensor_map and not self._may_hold_addresses(argument):
            return self._stored("a tensor map", self._tensor_map(argument))
        if target.is_pointer and not self._may_hold_addresses(argument):
            if not (isinstance(argument, tuple) and argument):
                raise Misfit(f"needs a list of buffers, such as [x, y], but gets {described(argument)}")
            return self._stored("a table of pointers", b"".join(self._entries(argument, target)))
        if not isinstance(argument, Pointer):
            raise Misfit(f"needs a buffer or null, but gets {described(argument)}")
        dtype = self._buffers[argument.buffer].dtype
        if not _may_point_at(parameter.element, dtype):
            raise Misfit(f"gets the buffer {argument.buffer}, which is {dtype}")
        return self._placement.address(argument)

    def _entries(self, arguments: Sequence[Argument], pointer: Parameter) -> list[bytes]:
        packed = []
        for index, argument in enumerate(arguments):
            with Misfit.within(f"[{index}]"):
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
        options = Options("tensor_map", argument, self._buffers)
        return self._program.tensor_map(tensor_map_of(options, self._placement.address(options.pointer)))

    def _texture(self, argument: Argument) -> int:
        options = Options("texture", argument, self._buffers)
        texture = texture_of(options, self._placement.address(options.pointer), self._entry.traits)
        handle, copy = self._program.texture(texture)
        if copy:
            # What an earlier step writes would have to be copied in any program, so that copy is in the time.
            (self.restores if options.buffer.role == "in" else self.copies).append(copy)
        return handle


def _label(parameter: Parameter, position: int) -> str:
    name = f"'{parameter.name}'" if parameter.name else position + 1
    return f"parameter {name} ({parameter.c_type})"


def _may_point_at(element: DType | None, dtype: DType) -> bool:
    if element is None or element == dtype.real:
        return True
    # CUDA's own storage type for a float8 is a byte.
    return element.is_integer and (dtype.is_integer or dtype.is_float8) and element.itemsize == dtype.itemsize
