"""Lists the kernels that host code and libraries launch, by CUPTI's callbacks. Without CUPTI the list stays empty."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_uint32, c_void_p
from functools import cache
from typing import Any

from runner.backends.cuda.driver import library
from runner.backends.occupancy import resources_of
from runner.backends.protocol import Launched
from runner.spec.hardware.device import Device, Target
from runner.toolchain.binary import Usage
from runner.toolchain.toolkits import choose_toolkit

_DRIVER_API, _ON_EXIT = 1, 1
# CUPTI's numbers for cuLaunchKernel and cuLaunchCooperativeKernel, then for cuLaunchKernelEx. Each has two forms.
_PLAIN, _EXTENDED = (307, 442, 477, 478), (652, 653)
_SHARED_BYTES, _LOCAL_BYTES, _REGISTERS = 1, 3, 4


class _Call(ctypes.Structure):
    """The start of CUpti_CallbackData."""

    _fields_ = (
        ("site", c_int),
        ("function_name", c_char_p),
        ("parameters", POINTER(c_void_p)),
        ("returned", POINTER(c_int)),
        ("symbol", c_char_p),
    )


_Callback = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_uint32, POINTER(_Call))


@cache
def _cupti(target: Target) -> ctypes.CDLL | None:
    """PyTorch's, if it has loaded one: a process can have only one at work."""
    toolkit = choose_toolkit(target)
    names = [f"libcupti.so.{major}" for major in range(target.driver_major or toolkit.major, 11, -1)]
    files = [
        toolkit.library_file("cupti"),
        *toolkit.nvcc.path.resolve().parents[1].glob("extras/CUPTI/lib*/libcupti.so"),
    ]
    for name, mode in [*((name, os.RTLD_NOLOAD) for name in names), *((str(file), 0) for file in files if file)]:
        with suppress(OSError):
            return ctypes.CDLL(name, mode)
    return None


def _attribute(function: int, which: int, index: int) -> int:
    """The runtime launches a CUkernel where others launch a CUfunction."""
    value, driver = c_int(), library()
    if driver.cuFuncGetAttribute(byref(value), which, c_void_p(function)):
        driver.cuKernelGetAttribute(byref(value), which, c_void_p(function), index)
    return value.value


@contextmanager
def recording_launches(device: Device, index: int) -> Iterator[list[Launched]]:
    seen: list[tuple[str, int, list[int]]] = []

    def note(_: object, domain: int, number: int, call: Any) -> None:
        if (call := call.contents).site == _ON_EXIT and not call.returned[0]:
            # Either way the grid, the block and the shared bytes lie side by side.
            at = call.parameters[0] if number in _EXTENDED else ctypes.addressof(call.parameters.contents) + 8
            extents = ctypes.cast(at, POINTER(c_uint))[:7]
            seen.append(((call.symbol or b"").decode(), call.parameters[number in _EXTENDED], extents))

    launches, subscriber, callback = list[Launched](), c_void_p(), _Callback(note)
    if not (cupti := _cupti(device.target)) or cupti.cuptiSubscribe(byref(subscriber), callback, None):
        yield launches
        return
    try:
        for number in (*_PLAIN, *_EXTENDED):
            cupti.cuptiEnableCallback(1, subscriber, _DRIVER_API, number)
        yield launches
    finally:
        cupti.cuptiUnsubscribe(subscriber)
    headers = choose_toolkit(device.target).headers
    for name, function, extents in seen:
        usage = Usage(*(_attribute(function, which, index) for which in (_REGISTERS, _SHARED_BYTES, _LOCAL_BYTES)))
        grid, block = tuple(extents[:3]), tuple(extents[3:6])
        launches.append(Launched(name, grid, block, resources_of(device, headers, usage, block, extents[6])))
