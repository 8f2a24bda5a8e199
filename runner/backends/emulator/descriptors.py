"""Tensor maps and textures, as the runtime's tensor_copies.cpp and textures.cpp read them."""

import struct

from runner.backends.descriptors import TENSOR_MAP_BYTES, TensorMap, Texture
from runner.spec.language.arguments import ADDRESS_MODES
from runner.spec.units import Shape


def _filled(values: Shape, count: int, filler: int) -> Shape:
    return (*values, *[filler] * count)[:count]


def encoded_tensor_map(described: TensorMap) -> bytes:
    encoded = struct.pack(
        "8sQ4Q5I5I3I",
        b"tensor",
        described.address,
        *_filled(described.strides, 4, 0),
        *(extent - 1 for extent in _filled(described.extents, 5, 1)),
        *_filled(described.box, 5, 1),
        len(described.extents),
        described.dtype.itemsize,
        described.swizzle,
    )
    return encoded.ljust(TENSOR_MAP_BYTES, b"\0")


def encoded_texture(described: Texture, texels: int) -> bytes:
    return struct.pack(
        "8sQ3I3I3Ic4?0Q",
        b"texture",
        texels,
        *_filled(described.extents, 3, 1),
        *_filled(tuple(map(ADDRESS_MODES.index, described.address_modes)), 3, 0),
        len(described.extents),
        described.channels,
        described.dtype.itemsize,
        described.dtype.kind.encode(),
        described.is_linear,
        described.has_normalized_coordinates,
        described.reads_fractions,
        described.is_fetched,
    )
