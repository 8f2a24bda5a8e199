"""A library of host code, and the Python side of the CUDA runtime's stand-in that is linked into it."""

import ctypes
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from runner.backends.emulator.interface import Failure, core
from runner.backends.emulator.kernels import Geometry, LoadedModule
from runner.backends.host import Library, plain_name, pointers_to, unload
from runner.backends.occupancy import resident_blocks
from runner.backends.protocol import Operation, Region
from runner.toolchain.binary import Module

_VENDORS = {"cublas": "cuBLAS", "cufft": "cuFFT", "curand": "cuRAND", "cusparse": "cuSPARSE", "cusolver": "cuSOLVER"}
# What a callback returns once it has kept an exception.
_ABANDON = -1
_INVALID_CLUSTER_SIZE = 912
_LIMITS = ("cc", "sm_count", "max_shared_bytes", "shared_bytes_per_sm", "max_threads_per_sm", "max_blocks_per_sm")


class _StaleValues(Exception):
    """Host code asks for values that blocks which were left out should have made. Its call ends there."""


class _Host(ctypes.Structure):
    """As in runtime/cudart/host.h."""

    _fields_ = (
        ("launch", CFUNCTYPE(c_int, c_char_p, POINTER(c_uint32), POINTER(c_void_p))),
        ("describe", CFUNCTYPE(c_int, c_char_p, c_int, c_uint64, POINTER(c_int))),
        ("locate", CFUNCTYPE(c_int, c_char_p, c_bool, POINTER(c_uint64))),
        ("fail", CFUNCTYPE(c_int, c_int, c_char_p)),
        ("memory_bytes", c_uint64),
        *((name, c_int) for name in (*_LIMITS, "ptx_cc")),
    )


class HostCode:
    """Serves one library, which is loaded within `loading`. `step` heads its findings, or else the kernel's name."""

    def __init__(self, kernels: LoadedModule) -> None:
        self._kernels, self._gpu, self.step = kernels, kernels.gpu, "loading"
        callbacks: list[Callable[..., int | None]] = [self._launch, self._describe, self._locate, self._fail]
        self._host = _Host(
            *(
                field[1](self._keeping_faults(callback))
                for field, callback in zip(_Host._fields_, callbacks, strict=False)
            ),
            kernels.device.memory_bytes,
            *(getattr(kernels.device, name) for name in _LIMITS),
            kernels.ptx.cc,
        )

    @contextmanager
    def loading(self, library: Path) -> Iterator[None]:
        c_void_p.in_dll(core(), "emu_host").value = ctypes.addressof(self._host)
        yield
        (loaded := ctypes.CDLL(str(library))).emu_keep_host()
        unload(loaded)

    def _keeping_faults(self, callback: Callable[..., int | None]) -> Callable[..., int]:
        """No exception can pass through C."""

        def guarded(*arguments: Any) -> int:
            with suppress(Exception), self._gpu.keeping_faults():
                return callback(*arguments) or 0
            return _ABANDON

        return guarded

    def _launch(self, name: bytes, shape: Any, pointers: Any) -> int | None:
        kernel, cluster = name.decode(), tuple(shape[6:9]) if shape[6] else ()
        geometry = Geometry(tuple(shape[0:3]), tuple(shape[3:6]), shape[9], cluster, bool(shape[10]))
        if not self._kernels.cluster_of(kernel, geometry):
            return _INVALID_CLUSTER_SIZE
        parameters = enumerate(self._kernels.function(kernel).parameters)
        self._kernels.run(
            self.step or plain_name(kernel),
            kernel,
            geometry,
            [ctypes.string_at(pointers[at], param.nbytes) for at, param in parameters],
        )
        return None

    def _describe(self, name: bytes, threads: int, shared: int, facts: Any) -> None:
        usage, most = self._kernels.usage[name.decode()], self._kernels.most_threads(name.decode())
        blocks, _ = resident_blocks(self._kernels.device, self._kernels.headers, usage, max(threads, 1), shared)
        facts[0], facts[1], facts[2], facts[3] = usage.registers, usage.shared_bytes, most, blocks * (threads <= most)

    def _locate(self, name: bytes, is_managed: bool, address: Any) -> None:
        address[0] = self._kernels.variable(name.decode(), is_managed).address

    def _fail(self, kind: int, message: bytes) -> None:
        if kind == Failure.NONE:
            raise _StaleValues
        prefix = re.match(rb"[a-z]*", message)
        if kind == Failure.UNSUPPORTED and prefix and (vendor := _VENDORS.get(prefix[0].decode())):
            message = b"%s (%s)" % (vendor.encode(), message)
        raise self._gpu.watcher.failure_of(kind, self.step or "host code", message)


class Calls(HostCode):
    """The library of a point's `call` steps."""

    def __init__(self, module: Module, kernels: LoadedModule) -> None:
        super().__init__(kernels)
        with self.loading(module.path):
            self._library = Library(module)

    def close(self) -> None:
        self._library.close()

    def symbol(self, name: str) -> Region:
        address = self._library.symbol(name).address
        return next(region for region in self._kernels.variables.values() if region.address == address)

    def caller(self, entry: str, arguments: Sequence[bytes], returns_status: bool) -> Operation:
        function, pointers = self._library.entry(entry), pointers_to(arguments)

        def call() -> None:
            self.step, returned = entry, c_int64()
            with suppress(_StaleValues):
                self._gpu.raise_fault()
                failure = core().emu_call(function, pointers, returned)
                self._gpu.raise_fault()
                if failure:
                    raise self._gpu.watcher.failure_of(failure, entry, core().emu_message())
                self._library.check(entry, returned.value * returns_status)

        return call
