"""What both backends need of the host: its cores and free memory, and calls into a compiled library."""

import ctypes
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import psutil

from runner.backends.protocol import Region
from runner.spec.errors import Invalid
from runner.toolchain.binary import Module
from runner.toolchain.compilers import binutils

T = TypeVar("T")

_ALIGNMENT = 128
# Generated values depend on it, as each chunk has a random stream of its own.
CHUNK = 2**20
_MOST_THREADS = 16


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_chunks(count: int, work: Callable[[slice], T]) -> list[T]:
    """What `work` gives for each chunk of so many values. NumPy lets other threads run, so the cores share them."""
    chunks = [slice(start, start + CHUNK) for start in range(0, count, CHUNK)]
    if len(chunks) <= 1:
        return [work(slice(0, count))]
    with ThreadPoolExecutor(min(len(chunks), usable_cores(), _MOST_THREADS)) as threads:
        return list(threads.map(work, chunks))


def free_host_bytes() -> int:
    """Within a container or a Slurm task, the cgroup's limit may be far below the machine's memory."""
    free: int = psutil.virtual_memory().available
    try:
        group = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())
    except OSError:
        return free
    for folder in (group, *group.parents):
        try:
            usage = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            free = min(free, int((folder / "memory.max").read_text()) - int(usage["anon"]))
        except (OSError, ValueError, KeyError):
            continue
    return free


def release_heap() -> None:
    ctypes.CDLL(None).malloc_trim(0)


def unload(library: ctypes.CDLL) -> None:
    ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))


@cache
def plain_name(kernel: str) -> str:
    """Of a mangled one: with its namespaces, and without its template's arguments and its parameters."""
    name = binutils("c++filt", "--no-params", kernel).strip() if kernel.startswith("_Z") else kernel
    return name.replace("(anonymous namespace)::", "").partition("<")[0]


class Library:
    """A shared library made from `toolchain.unit.library_unit`."""

    def __init__(self, module: Module) -> None:
        try:
            self.handle = ctypes.CDLL(str(module.path))
        except OSError as error:
            raise Invalid(f"the compiled library does not load: {error}") from None
        self._module = module
        self._last_error = self.function("runner_last_error", ctypes.c_char_p)

    def close(self) -> None:
        """The next load starts with fresh static variables."""
        unload(self.handle)

    def function(self, symbol: str, result: Any, *parameters: Any) -> Any:
        function = self.handle[symbol]
        function.restype, function.argtypes = result, parameters
        return function

    def entry(self, name: str) -> Any:
        return self.function(self._module.entries[name].symbol, ctypes.c_longlong, ctypes.c_void_p)

    def symbol(self, name: str) -> Region:
        address = ctypes.c_void_p()
        locate = self.function(self._module.symbols[name], ctypes.c_size_t, ctypes.c_void_p)
        nbytes = locate(ctypes.byref(address))
        self.check(f"symbol {name}", 0)
        return Region(address.value or 0, nbytes)

    def caller(self, name: str, arguments: Sequence[bytes], returns_status: bool) -> Callable[[], None]:
        function, pointers = self.entry(name), pointers_to(arguments)
        return lambda: self.check(name, function(pointers) * returns_status)

    def check(self, name: str, returned: int) -> None:
        """A `<<<>>>` launch that was refused returns nothing, so the runtime's last error counts too."""
        cause = self._last_error()
        outcome = f"returned {returned}" if returned else "failed"
        if cause:
            raise Invalid(f"{name} {outcome}: {cause.decode()}")
        if returned:
            raise Invalid(f"{name} {outcome}; if that is no error code, give the step 'returns: ignore'")


@contextmanager
def keeping_dependencies(library: Path) -> Iterator[None]:
    """Whatever loading `library` brings with it stays when that is closed: cuBLAS takes long to start again."""
    before = mapped_libraries()
    yield
    for path in mapped_libraries() - before - {str(library.resolve())}:
        with suppress(OSError):
            ctypes.CDLL(path, os.RTLD_NOLOAD | os.RTLD_NODELETE)


def mapped_libraries() -> set[str]:
    lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    return {line.split(maxsplit=5)[-1] for line in lines if " r-xp " in line}


def pointers_to(arguments: Sequence[bytes]) -> "ctypes.Array[Any]":
    """The array keeps the values alive. Each is aligned as strictly as any type asks: a tensor map is."""
    pointers = []
    for value in arguments:
        room = ctypes.create_string_buffer(len(value) + _ALIGNMENT)
        held = (ctypes.c_char * len(value)).from_buffer(room, -ctypes.addressof(room) % _ALIGNMENT)
        held.raw = value
        pointers.append(ctypes.cast(ctypes.pointer(held), ctypes.POINTER(ctypes.c_char)))
    return (ctypes.POINTER(ctypes.c_char) * len(pointers))(*pointers)
