"""The runtime's functions and structs as ctypes sees them, and its own layout of tensor maps and textures."""

import ctypes
import struct
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from functools import cache
from typing import Any

from runner.backends.descriptors import TENSOR_MAP_BYTES, TensorMap, Texture
from runner.backends.emulator.building import runtime_part
from runner.spec.language.fields import ADDRESS_MODES
from runner.spec.units import Shape


class Failure(IntEnum):
    NONE = 0
    WRONG = 1
    CRASHED = 2
    UNSUPPORTED = 3


class Suspicion(IntEnum):
    RACES = 0
    UNWRITTEN_READS = 1
    DROPPED_RACES = 2
    FORGIVEN = 3


class SharedVariable(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("address", c_uint64), ("bytes", c_uint64))


class Count(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_double) for name in ("requests", "transactions", "ideal", "guessed")),
        ("most_wasted", c_uint64),
        ("stride", c_int64),
        ("array", c_char_p),
    )


class LaunchRecord(ctypes.Structure):
    _fields_ = (
        ("kernel", c_void_p),
        ("parameters", c_char_p),
        ("variables", POINTER(c_uint64)),
        ("shared", POINTER(SharedVariable)),
        ("stores_after_barriers", POINTER(c_uint32)),
        *((name, c_uint32) for name in ("parameter_bytes", "shared_count", "pair_count", "sm_count", "is_cooperative")),
        *((name, c_uint32) for name in ("registers", "watches_shared")),
        *((name, c_uint32 * 3) for name in ("grid", "block", "cluster")),
    )


# The result's type, then the parameters'.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "emu_launch": (c_int, POINTER(LaunchRecord)),
    "emu_call": (c_int, c_void_p, c_void_p, POINTER(c_int64)),
    "emu_message": (c_char_p,),
    "emu_reverse_threads": (None, c_bool),
    "emu_add_buffer": (None, c_char_p, c_uint64, c_uint64, c_void_p, c_bool, c_bool),
    "emu_name_tensor": (c_bool, c_uint64, c_char_p),
    "emu_fill_tensors_with": (None, c_int),
    "emu_host_bytes": (c_void_p, c_uint64, c_uint64, c_bool),
    "emu_mark_unwritten": (None, c_uint64),
    "emu_set_poison": (None, c_int),
    "emu_remove_all_regions": (None,),
    "emu_show_to_host": (None, c_bool),
    "emu_restart_watch": (None,),
    "emu_begin_pass": (None, c_int64, c_bool, c_bool),
    "emu_count_into": (None, POINTER(Count)),
    "emu_was_given_up": (c_bool,),
    "emu_checks_spent": (c_int64,),
    "emu_take_suspicions": (c_char_p, c_int),
    "emu_corrupt_suspected_reads": (None, c_bool),
}


@cache
def core() -> ctypes.CDLL:
    """One for the process."""
    library = ctypes.CDLL(str(runtime_part("core")), ctypes.RTLD_GLOBAL)
    for name, (result, *parameters) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


@cache
def load_arithmetic() -> None:
    core()
    ctypes.CDLL(str(runtime_part("arithmetic")), ctypes.RTLD_GLOBAL)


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
