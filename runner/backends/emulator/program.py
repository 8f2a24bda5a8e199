"""A compiled kernel, loaded with its copy of the runtime."""

import ctypes
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.backends.emulator import features, memory
from runner.backends.host import Library, pointers_to
from runner.backends.protocol import Operation, Region
from runner.spec.errors import Crashed, Reported, Wrong
from runner.spec.plan import LaunchConfig
from runner.spec.units import padded
from runner.toolchain.binary import Module

_WRONG, _CRASHED, _UNSUPPORTED = 1, 2, 3
_ADDRESS, _SIZE = ctypes.c_void_p, ctypes.c_size_t


class EmulatedProgram:
    def __init__(self, module: Module) -> None:
        self._path = module.path
        self._library = Library(module)

    def close(self) -> None:
        self._library.close()

    def launcher(self, launch: LaunchConfig, arguments: Sequence[bytes]) -> Operation:
        run = self._library.function("emu_launch", ctypes.c_int, _ADDRESS, _ADDRESS, _ADDRESS, _SIZE)
        kernel, pointers = self._library.entry(launch.entry), pointers_to(arguments)
        shape = (ctypes.c_uint * 6)(*padded(launch.grid), *padded(launch.block))
        return lambda: self._raise_for(launch.name, run(kernel, pointers, shape, launch.shared))

    def caller(self, entry: str, arguments: Sequence[bytes]) -> Operation:
        run = self._library.function("emu_call", ctypes.c_int, _ADDRESS, _ADDRESS, _ADDRESS)
        function, pointers = self._library.entry(entry), pointers_to(arguments)

        def call() -> None:
            returned = ctypes.c_longlong()
            self._raise_for(entry, run(function, pointers, ctypes.byref(returned)))
            self._library.check(entry, returned.value)

        return call

    def _raise_for(self, step: str, failure: int) -> None:
        if not failure:
            return
        message = self._library.function("emu_message", ctypes.c_char_p)().decode(errors="replace")
        if failure == _UNSUPPORTED:
            raise features.lacking(message)
        line = self._source_line(self._library.function("emu_failed_at", _SIZE)())
        raise (Wrong if failure == _WRONG else Crashed)(Reported(step, message + (f" at {line}" if line else "")))

    def _source_line(self, offset: int) -> str | None:
        if not offset or not shutil.which("addr2line"):
            return None
        command = ["addr2line", "-i", "-e", str(self._path), hex(offset)]
        frames = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
        lines = (frame.partition(" (discriminator")[0] for frame in frames.splitlines())
        return next(
            (line for line in lines if "?" not in line and Path(__file__).parent not in Path(line).parents), None
        )

    def symbol(self, name: str) -> list[Region]:
        return [self._library.symbol(name)]

    def resources(self, launch: LaunchConfig) -> None:
        """Registers and occupancy are a GPU's."""

    def label(self, regions: Mapping[str, Region]) -> None:
        label = self._library.function("emu_label", None, ctypes.c_char_p, _SIZE, _SIZE, _SIZE)
        for name, region in regions.items():
            label(name.encode(), region.address, region.nbytes, memory.MARGIN_BYTES)

    def reverse_threads(self) -> bool:
        self._library.function("emu_reverse_threads", None)()
        return True
