"""Notes the files that the user's Python reads, as the interpreter reports them."""

import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from traceback import walk_stack
from typing import Any

from runner.files.digests import ABSENT, file_digest
from runner.files.paths import PACKAGE
from runner.toolchain.cache import cache_folder

# Asked at once: from Python 3.13 on it imports a module, and the hooks that follow a user's imports need the answer.
_STANDARD_LIBRARY = sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib")
_OPENING_EVENTS = frozenset({"open", "ctypes.dlopen", "sqlite3.connect"})
# What is read there was made from the user's code.
_CACHES = re.compile(r"/(\.triton|\.cupy|torchinductor_[^/]*|torch_extensions)/|\.nb[ic]$")
_CACHE_VARIABLES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "CUPY_CACHE_DIR")


def _normal(path: str | os.PathLike[str]) -> str:
    """Without touching the disk, as every file that an import opens comes by here."""
    return os.path.abspath(path) + os.sep  # noqa: PTH100


@cache
def _installation() -> tuple[str, ...]:
    """Where Python, its packages and the system's own state are."""
    folders = [*_STANDARD_LIBRARY, *site.getsitepackages(), site.getusersitepackages()]
    folders += [entry for entry in sys.path if entry.endswith(".zip") or any(Path(entry).glob("*.dist-info"))]
    return tuple(_normal(folder) for folder in (*folders, "/proc", "/sys", "/dev", "/etc"))


def is_installed(path: str | os.PathLike[str]) -> bool:
    """The built-in kernels count as a user's, wherever they are."""
    text = _normal(path)
    if text.startswith(f"{PACKAGE}{os.sep}"):
        return not text.startswith(f"{PACKAGE / '_data'}{os.sep}")
    return text.startswith(_installation())


def _is_in_a_compile_cache(path: str) -> bool:
    chosen = tuple(_normal(folder) for name in _CACHE_VARIABLES if (folder := os.environ.get(name)))
    return bool(_CACHES.search(path)) or _normal(path).startswith((*chosen, _normal(cache_folder())))


def _is_compiling() -> bool:
    """The runner's toolchain says itself which of the files that it reads are the user's."""
    return any(frame.f_globals.get("__package__") == "runner.toolchain" for frame, _ in walk_stack(None))


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Reads:
    def __init__(self) -> None:
        self._digests: dict[Path, str] = {}
        self._stamps: dict[Path, tuple[int, ...] | None] = {}
        self._written: set[Path] = set()

    @contextmanager
    def noting(self) -> Iterator[None]:
        _install_hook()
        _noting.append(self)
        try:
            yield
        finally:
            _noting.pop()

    def note(self, path: Path, writes: bool = False) -> None:
        """What the code writes itself is a product, and no source."""
        if writes:
            self._written.add(path)
        elif not (path in self._stamps or path in self._written or (path.exists() and not path.is_file())):
            self._stamps[path] = _stamp(path)
            self._digests[path] = file_digest(path)

    @property
    def digests(self) -> dict[Path, str]:
        """Each file as it was first read. One that was looked for in vain counts, but not a temporary one."""
        return {path: digest for path, digest in self._digests.items() if digest == ABSENT or path.exists()}

    @property
    def are_stale(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())


_noting: list[Reads] = []


def note_read(path: Path) -> None:
    """For a file that another process has read for the running code."""
    if _noting:
        _noting[-1].note(path)


@cache
def _install_hook() -> None:
    _installation()
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _OPENING_EVENTS or not _noting or not isinstance(arguments[0], str | bytes | os.PathLike):
        return
    name = os.fsdecode(arguments[0])
    if is_installed(name) or "\0" in name or (event != "open" and not os.path.isfile(name)):  # noqa: PTH113
        return
    if _is_in_a_compile_cache(name) or _is_compiling():
        return
    if Path(name).parent.name == "__pycache__" and name.endswith(".pyc"):
        name = source_from_cache(name)
    writes = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL))
    _noting[-1].note(Path(name).absolute(), writes)
