"""Where the worker's output goes. That of host code passes through files, which outlast a call that exits."""

import ctypes
import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

_OUT, _ERROR = 1, 2
_LINE_BUFFERED = 1
_LAST_BYTES, _LAST_LINES = 2000, 3


def flush_all() -> None:
    with suppress(OSError):
        sys.stdout.flush()
    ctypes.CDLL(None).fflush(None)


def skip_exit_handlers() -> None:
    """Where host code calls exit(), PyCUDA's handler would abort, and its complaint would hide the code's reason."""
    libc = ctypes.CDLL(None)
    # They run last to first.
    libc.on_exit(libc._exit, None)
    libc["__cxa_atexit"](libc.fflush, None, None)


@contextmanager
def _redirected(descriptor: int, path: Path) -> Iterator[None]:
    flush_all()
    original, file = os.dup(descriptor), os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(file, descriptor)
    try:
        yield
    finally:
        flush_all()
        os.dup2(original, descriptor)
        os.close(original)
        os.close(file)


@dataclass(frozen=True)
class Transcript:
    """The worker writes it, and its handle reads it."""

    folder: Path

    @contextmanager
    def recording(self) -> Iterator[None]:
        # abort() flushes nothing.
        libc = ctypes.CDLL(None)
        libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, _LINE_BUFFERED, 0)
        with _redirected(_OUT, self.folder / "out"), _redirected(_ERROR, self.folder / "error"):
            yield

    def show(self) -> None:
        for name, descriptor in (("out", _OUT), ("error", _ERROR)):
            with (
                suppress(OSError),
                (self.folder / name).open("rb") as file,
                open(descriptor, "wb", closefd=False) as shown,
            ):
                shutil.copyfileobj(file, shown)

    def last_lines(self) -> list[str]:
        return [*(self._tail("muted") or self._tail("out")), *self._tail("error")]

    def _tail(self, name: str) -> list[str]:
        with suppress(OSError), (self.folder / name).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _LAST_BYTES, 0))
            return file.read().decode(errors="replace").strip().splitlines()[-_LAST_LINES:]
        return []


def printf_muted(transcript: Transcript | None = None) -> AbstractContextManager[None]:
    """A kernel's printf is shown for its first run, not once more for each sample."""
    return _redirected(_OUT, transcript.folder / "muted" if transcript else Path(os.devnull))


@contextmanager
def quietly() -> Iterator[None]:
    """For the user's Python on values that the runner has made up: what it says would read as said of the real ones."""
    with printf_muted(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield
