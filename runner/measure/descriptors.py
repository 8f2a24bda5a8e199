"""Checks a tensor map or a texture as the YAML describes it.

cuTensorMapEncodeTiled itself says only "invalid argument", and a GPU reads zeros from many a bad texture.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from runner.backends.descriptors import TensorMap, Texture
from runner.spec.dtypes import DType
from runner.spec.errors import suggestion
from runner.spec.language.fields import ADDRESS_MODES, FILTERS
from runner.spec.plan import Argument, Buffer, Pointer
from runner.spec.units import Shape, format_shape
from runner.toolchain.binary import Traits


class BadArgument(Exception):
    """Its text goes on from a parameter's name. `is_a_limit`: the hardware's, which another size may stay within."""

    def __init__(self, reason: str, is_a_limit: bool = False) -> None:
        self.reason, self.is_a_limit, self.path = reason, is_a_limit, ""

    def __str__(self) -> str:
        return f", at {self.path.removeprefix('.')}, {self.reason}" if self.path else f" {self.reason}"

    @classmethod
    @contextmanager
    def within(cls, part: str) -> Iterator[None]:
        try:
            yield
        except cls as bad:
            bad.path = part + bad.path
            raise


def described(argument: Argument) -> str:
    if isinstance(argument, Pointer):
        return f"the buffer {argument.buffer}"
    if isinstance(argument, int | float | str):
        return f"the {'word' if isinstance(argument, str) else 'number'} {argument}"
    if isinstance(argument, tuple | dict):
        return f"a list of {len(argument)}" if isinstance(argument, tuple) else "a mapping"
    return "the stream" if argument else "null"


class DescriptorFields:
    """The field named `kind` gives the buffer."""

    def __init__(self, kind: str, argument: Argument, buffers: Mapping[str, Buffer]) -> None:
        if not (isinstance(argument, dict) and isinstance(pointer := argument.get(kind), Pointer)):
            raise BadArgument(f"needs {{{kind}: BUFFER, ...}}, but gets {described(argument)}")
        self._kind, self.pointer, self.buffer = kind, pointer, buffers[pointer.buffer]
        self._given = {field: value for field, value in argument.items() if value is not None and field != kind}

    def allow(self, *fields: str) -> None:
        for field in self._given:
            if field not in fields:
                raise BadArgument(f"gets a {self._kind} with the unknown field '{field}'; {suggestion(field, fields)}")

    def has(self, field: str) -> bool:
        return field in self._given

    def each_of(self, field: str, choices: Collection[Any], default: object) -> tuple[Any, ...]:
        """One value, or a list of them."""
        for value in (values := self._listed(field, (default,))):
            if isinstance(value, dict) or value not in choices:
                raise BadArgument(
                    f"has {field}: {described(value)}; choose from {', '.join(map(str, choices)).lower()}"
                )
        return values

    def one_of(self, field: str, choices: Collection[Any], default: object) -> Any:
        if len(values := self.each_of(field, choices, default)) != 1:
            raise BadArgument(f"has a list for {field}, which takes one value")
        return values[0]

    def extents(self, field: str, default: Shape) -> Shape:
        values = self._listed(field, default)
        if not values or not all(isinstance(value, int) and value > 0 for value in values):
            raise BadArgument(f"needs {field}: a list of whole numbers above 0, one for each dim")
        return values

    def _listed(self, field: str, default: tuple[Any, ...]) -> tuple[Any, ...]:
        value = self._given.get(field, default)
        return value if isinstance(value, tuple) else (value,)


_MOST_DIMS, _MOST_IN_A_BOX, _MOST_IN_A_DIM, _UNIT_BYTES = 5, 256, 2**32, 16


def tensor_map_of(fields: DescriptorFields, address: int) -> TensorMap:
    fields.allow("box", "swizzle", "shape", "strides")
    buffer, itemsize = fields.buffer, fields.buffer.dtype.itemsize
    shape, box = fields.extents("shape", buffer.shape), fields.extents("box", ())
    strides = fields.extents("strides", tuple(math.prod(shape[at + 1 :]) for at in range(len(shape))))
    swizzle = fields.one_of("swizzle", (0, 32, 64, 128), 0)
    viewed = f"{buffer.name} as {format_shape(shape)}"
    if len(shape) > _MOST_DIMS or itemsize > 8:
        raise BadArgument(
            f"maps {viewed}, but a tensor map takes up to {_MOST_DIMS} dims, of elements of up to 8 bytes"
        )
    if len(box) != len(shape):
        raise BadArgument(f"maps {viewed}, so its box needs {len(shape)} extents, not {len(box)}")
    if len(strides) != len(shape) or strides[-1] != 1:
        raise BadArgument(f"maps {viewed}, so it needs {len(shape)} strides, in elements, and the last is 1")
    last = fields.pointer.offset + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    if last >= buffer.count:
        raise BadArgument(f"maps {viewed}, which reaches element {last:,} of {buffer.count:,}")

    stride_bytes, row_bytes = tuple(stride * itemsize for stride in reversed(strides[:-1])), box[-1] * itemsize
    if max(box) > _MOST_IN_A_BOX or max(shape) > _MOST_IN_A_DIM:
        raise _limit(f"a box of {format_shape(box)} on {viewed}", f"{_MOST_IN_A_BOX} a side, and 2**32 a dim")
    if odd := [stride for stride in stride_bytes if stride % _UNIT_BYTES]:
        raise _limit(f"a stride of {odd[0]:,} bytes on {viewed}", f"multiples of {_UNIT_BYTES}")
    if address % _UNIT_BYTES:
        raise _limit(f"an offset of {fields.pointer.offset * itemsize} bytes", f"multiples of {_UNIT_BYTES}")
    if row_bytes % _UNIT_BYTES:
        raise _limit(f"a box whose rows have {row_bytes} bytes", f"multiples of {_UNIT_BYTES}")
    if 0 < swizzle < row_bytes:
        raise _limit(f"a box whose rows have {row_bytes} bytes", f"no more than its swizzle, {swizzle}")
    return TensorMap(address, buffer.dtype, shape[::-1], stride_bytes, box[::-1], int(swizzle))


def _limit(what: str, allowed: str) -> BadArgument:
    return BadArgument(f"has {what}, but a tensor map takes {allowed}", is_a_limit=True)


_SWITCH = (False, True)
# Width first, by the number of dims. They are the same from sm_75 on.
_LARGEST = {1: (2**17,), 2: (2**17, 2**16), 3: (2**14,) * 3}
_MOST_FETCHED = 2**28


def texture_of(fields: DescriptorFields, address: int, traits: Traits) -> Texture:
    fields.allow("filter", "address", "normalized", "channels", "fractions", "fetch")
    buffer, dtype = fields.buffer, fields.buffer.dtype.real
    if fields.pointer.offset:
        raise BadArgument(f"gets a texture of a part of {buffer.name}, but one takes a whole buffer")
    if dtype not in (DType.FLOAT16, DType.FLOAT32) and not (dtype.kind in "iu" and dtype.itemsize <= 4):
        raise BadArgument(f"gets a texture of {dtype}, but one holds float32, float16 or integers of up to 32 bits")
    channels, shape = _texels(fields)
    is_linear = fields.one_of("filter", FILTERS, "point") == "linear"
    is_normalized = bool(fields.one_of("normalized", _SWITCH, False))
    modes = fields.each_of("address", ADDRESS_MODES, "clamp")
    if len(modes) not in (1, len(shape)):
        raise BadArgument(f"has {len(modes)} address modes for a texture of {len(shape)} dims")
    if not is_normalized and {"wrap", "mirror"} & set(modes):
        raise BadArgument("has a texture that wraps or mirrors, which a GPU does only with 'normalized: true'")
    reads_fractions = bool(fields.one_of("fractions", _SWITCH, is_linear and dtype.is_integer))
    if reads_fractions != (dtype.is_integer and dtype.itemsize <= 2 and (reads_fractions or is_linear)):
        raise BadArgument(
            f"has a texture of {dtype}: integers are filtered only as fractions, and only those of 8 or 16 bits"
        )
    is_fetched = len(shape) == 1 and _is_fetched(fields, traits)
    if is_fetched and (is_linear or is_normalized or (fields.has("address") and modes != ("border",))):
        raise BadArgument(
            "has a texture that tex1Dfetch reads, which takes no filter, no address mode and only indices"
        )
    largest = (_MOST_FETCHED,) if is_fetched else _LARGEST[len(shape)][::-1]
    if any(extent > most for extent, most in zip(shape, largest, strict=True)):
        raise BadArgument(f"has a texture of {format_shape(shape)}, over the limit of {format_shape(largest)}", True)
    return Texture(
        name=buffer.name,
        address=address,
        dtype=dtype,
        channels=channels,
        extents=shape[::-1],
        address_modes=(modes * len(shape))[: len(shape)][::-1],
        is_linear=is_linear,
        has_normalized_coordinates=is_normalized,
        reads_fractions=reads_fractions,
        is_fetched=is_fetched,
    )


def _texels(fields: DescriptorFields) -> tuple[int, Shape]:
    """The channels of each, and the shape that they make."""
    buffer = fields.buffer
    shape = (*buffer.shape, 2) if buffer.dtype.kind == "c" else buffer.shape
    channels = int(fields.one_of("channels", (1, 2, 4), 2 if buffer.dtype.kind == "c" else 1))
    if channels > 1 and shape[-1] != channels:
        raise BadArgument(f"has {channels} channels, so that must be the last dim of {buffer.name}, not {shape[-1]}")
    if len(shape := shape[:-1] or (1,) if channels > 1 else shape) > 3:
        raise BadArgument(f"gets a texture of {format_shape(shape)}, but one has up to 3 dims, besides its channels")
    return channels, shape


def _is_fetched(fields: DescriptorFields, traits: Traits) -> bool:
    if traits.fetches and traits.samples and not any(map(fields.has, ("fetch", "filter", "address", "normalized"))):
        raise BadArgument(
            "is in code that uses both tex1Dfetch and tex1D: give its texture 'fetch: true' or 'fetch: false'"
        )
    return bool(fields.one_of("fetch", _SWITCH, traits.fetches and not traits.samples))
