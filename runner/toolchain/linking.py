"""What a library's host code is linked with."""

import ctypes
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from runner.toolchain.toolkits import Toolkit

DRIVER = "cuda"
_DRIVERS_FILE = "libcuda.so.1"
_RTLD_DI_ORIGIN = 6


class Linker(Protocol):
    def recipe(self, toolkit: Toolkit, libraries: Sequence[str]) -> list[str]: ...

    def arguments(self, toolkit: Toolkit, libraries: Sequence[str], compiled: Sequence[Path]) -> list[str]:
        """For nvcc. It may write further files beside the object files."""


class WithTheToolkit:
    def recipe(self, toolkit: Toolkit, libraries: Sequence[str]) -> list[str]:
        files = {name: toolkit.library_file(name) for name in libraries if name != DRIVER}
        folders = (f"{flag}{folder}" for folder in toolkit.library_folders for flag in ("-L", "-Xlinker=-rpath="))
        named = (f"-l:{file.name}" if file else f"-l{name}" for name, file in files.items())
        return [*folders, *named, *(_driver() if DRIVER in libraries else ())]

    def arguments(self, toolkit: Toolkit, libraries: Sequence[str], compiled: Sequence[Path]) -> list[str]:
        return self.recipe(toolkit, libraries)


def _driver() -> list[str]:
    """A container often has only the versioned name, in a folder that the loader searches and the linker does not."""
    folder = ctypes.create_string_buffer(4096)
    with suppress(OSError):
        ctypes.CDLL(None).dlinfo(ctypes.c_void_p(ctypes.CDLL(_DRIVERS_FILE)._handle), _RTLD_DI_ORIGIN, folder)
    return [f"-L{folder.value.decode() or '.'}", f"-l:{_DRIVERS_FILE}"]
