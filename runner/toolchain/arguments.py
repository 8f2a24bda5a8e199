"""Gives each argument of a step the type of its parameter, or says why it cannot have it."""

from collections.abc import Mapping, Sequence

from runner.spec.dtypes import DType
from runner.spec.errors import Invalid
from runner.spec.plan import Argument, Buffer, Pointer
from runner.toolchain.signatures import Parameter

# A buffer's address, which is not known yet, or the bytes of a value.
Typed = Pointer | bytes

_NULL = bytes(8)


def type_arguments(
    entry: str, args: Sequence[Argument], parameters: Sequence[Parameter], buffers: Mapping[str, Buffer], first: int = 0
) -> list[Typed]:
    """One value for each parameter from the `first` on."""
    wanted = parameters[first:]
    if len(args) != len(wanted):
        missing = [_label(parameters[at], at) for at in range(first + len(args), len(parameters))]
        declared = ", ".join(f"{parameter.c_type} {parameter.name}".strip() for parameter in wanted)
        raise Invalid(
            f"{entry}({declared}) takes {len(wanted)} arguments but args has {len(args)}"
            + (f": nothing for {', '.join(missing)}" if missing else "")
        )
    typed = []
    for position, (argument, parameter) in enumerate(zip(args, wanted, strict=True), first):
        try:
            typed.append(_typed(argument, parameter, buffers))
        except ValueError as error:
            raise Invalid(f"{entry}: {_label(parameter, position)} {error}") from None
    return typed


def _label(parameter: Parameter, position: int) -> str:
    name = f"'{parameter.name}'" if parameter.name else position + 1
    return f"parameter {name} ({parameter.c_type})"


def _typed(argument: Argument, parameter: Parameter, buffers: Mapping[str, Buffer]) -> Typed:
    if parameter.is_pointer:
        if argument is None:
            return _NULL
        if not isinstance(argument, Pointer):
            raise ValueError(f"needs a buffer or null, but gets the number {argument}")
        dtype = buffers[argument.buffer].dtype
        if not _may_point_at(parameter.element, dtype):
            raise ValueError(f"gets the buffer {argument.buffer}, which is {dtype}")
        return argument
    if parameter.scalar is None:
        raise ValueError("is a struct passed by value, which args cannot build: pass its fields, or use a call step")
    if argument is None or isinstance(argument, Pointer):
        raise ValueError(f"needs a number, but gets {f'the buffer {argument.buffer}' if argument else 'null'}")
    return _packed(argument, parameter.scalar)


def _may_point_at(element: DType | None, dtype: DType) -> bool:
    if element is None or element == dtype.real:
        return True
    # CUDA's own storage type for a float8 is a byte.
    return element.is_integer and (dtype.is_integer or dtype.is_float8) and element.itemsize == dtype.itemsize


def _packed(value: float, dtype: DType) -> bytes:
    try:
        return dtype.bytes_of(value)
    except ValueError as error:
        raise ValueError(f"gets {value:,}, which {error}") from None
