"""Silences the worker's standard output."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def printf_muted() -> Iterator[None]:
    """A kernel's printf is shown for its first run, not once more for each sample."""
    flush_all = ctypes.CDLL(None).fflush
    sys.stdout.flush()
    flush_all(None)
    shown, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        flush_all(None)
        os.dup2(shown, 1)
        os.close(shown)
        os.close(nowhere)
