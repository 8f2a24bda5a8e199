"""The runtime's functions and structs, as ctypes sees them."""

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from functools import cache
from typing import Any

from runner.backends.emulator.building import runtime_part


class Failure(IntEnum):
    NONE = 0
    WRONG = 1
    CRASHED = 2
    UNSUPPORTED = 3


class SharedVariable(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("address", c_uint64), ("bytes", c_uint64))


class Launch(ctypes.Structure):
    _fields_ = (
        ("kernel", c_void_p),
        ("parameters", c_char_p),
        ("variables", POINTER(c_uint64)),
        ("shared", POINTER(SharedVariable)),
        ("stores_after_barriers", POINTER(c_uint32)),
        *((name, c_uint32) for name in ("parameter_bytes", "shared_count", "pair_count", "sm_count", "is_cooperative")),
        *((name, c_uint32 * 3) for name in ("grid", "block", "cluster")),
    )


# The result's type, then the parameters'.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "emu_launch": (c_int, POINTER(Launch)),
    "emu_call": (c_int, c_void_p, c_void_p, POINTER(c_int64)),
    "emu_message": (c_char_p,),
    "emu_reverse_threads": (None, c_bool),
    "emu_add_buffer": (None, c_char_p, c_uint64, c_uint64, c_void_p, c_bool),
    "emu_host_bytes": (c_void_p, c_uint64, c_uint64, c_bool),
    "emu_mark_unwritten": (None, c_uint64),
    "emu_set_poison": (None, c_int),
    "emu_remove_all_regions": (None,),
    "emu_restart_watch": (None,),
    "emu_allow_cells": (None, c_int64),
    "emu_allow_checks": (None, c_int64),
    "emu_checks_left": (c_int64,),
    "emu_take_suspicions": (c_char_p, c_int),
    "emu_spoil_suspected_reads": (None, c_bool),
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
