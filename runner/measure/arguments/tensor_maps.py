"""Checks a tensor map against the rules of cuTensorMapEncodeTiled, which itself says only "invalid argument"."""

import math

from runner.backends.descriptors import TensorMap
from runner.measure.arguments.options import Misfit, Options
from runner.spec.units import format_shape

_MOST_DIMS, _MOST_IN_A_BOX, _MOST_IN_A_DIM, _UNIT_BYTES = 5, 256, 2**32, 16


def tensor_map_of(options: Options, address: int) -> TensorMap:
    options.allow("box", "swizzle", "shape", "strides")
    buffer, itemsize = options.buffer, options.buffer.dtype.itemsize
    shape, box = options.extents("shape", buffer.shape), options.extents("box", ())
    strides = options.extents("strides", tuple(math.prod(shape[at + 1 :]) for at in range(len(shape))))
    swizzle = options.one_of("swizzle", (0, 32, 64, 128), 0)
    viewed = f"{buffer.name} as {format_shape(shape)}"
    if len(shape) > _MOST_DIMS or itemsize > 8:
        raise Misfit(f"maps {viewed}, but a tensor map takes up to {_MOST_DIMS} dims, of elements of up to 8 bytes")
    if len(box) != len(shape):
        raise Misfit(f"maps {viewed}, so its box needs {len(shape)} extents, not {len(box)}")
    if len(strides) != len(shape) or strides[-1] != 1:
        raise Misfit(f"maps {viewed}, so it needs {len(shape)} strides, in elements, and the last is 1")
    last = options.pointer.offset + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    if last >= buffer.count:
        raise Misfit(f"maps {viewed}, which reaches element {last:,} of {buffer.count:,}")

    stride_bytes, row_bytes = tuple(stride * itemsize for stride in reversed(strides[:-1])), box[-1] * itemsize
    if max(box) > _MOST_IN_A_BOX or max(shape) > _MOST_IN_A_DIM:
        raise _limit(f"a box of {format_shape(box)} on {viewed}", f"{_MOST_IN_A_BOX} a side, and 2**32 a dim")
    if odd := [each for each in stride_bytes if each % _UNIT_BYTES]:
        raise _limit(f"a stride of {odd[0]:,} bytes on {viewed}", f"multiples of {_UNIT_BYTES}")
    if address % _UNIT_BYTES:
        raise _limit(f"an offset of {options.pointer.offset * itemsize} bytes", f"multiples of {_UNIT_BYTES}")
    if row_bytes % _UNIT_BYTES:
        raise _limit(f"a box whose rows have {row_bytes} bytes", f"multiples of {_UNIT_BYTES}")
    if 0 < swizzle < row_bytes:
        raise _limit(f"a box whose rows have {row_bytes} bytes", f"no more than its swizzle, {swizzle}")
    return TensorMap(address, buffer.dtype, shape[::-1], stride_bytes, box[::-1], int(swizzle))


def _limit(what: str, allowed: str) -> Misfit:
    return Misfit(f"has {what}, but a tensor map takes {allowed}", is_a_limit=True)
