"""The emulator's device memory: host pages between wide margins that fault when touched."""

import ctypes
import mmap

import numpy as np

from runner.backends.protocol import Array, Region

MARGIN_BYTES = 64 * 2**20
_NO_ACCESS = 0
_LIBC = ctypes.CDLL(None)
_LIBC.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _allocate(nbytes: int) -> Region:
    usable = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    try:
        pages = mmap.mmap(-1, usable + 2 * MARGIN_BYTES, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(str(error)) from None
    if hasattr(mmap, "MADV_HUGEPAGE") and nbytes > 2**22:
        pages.madvise(mmap.MADV_HUGEPAGE)
    owner = np.frombuffer(pages, np.uint8)
    start = owner.ctypes.data + MARGIN_BYTES
    for margin in (start - MARGIN_BYTES, start + usable):
        _LIBC.mprotect(margin, MARGIN_BYTES, _NO_ACCESS)
    return Region(start, nbytes, owner)


class _Window:
    """Lets NumPy see a region, and keeps its memory alive for as long as the array is."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self.__array_interface__ = {"data": (region.address, False), "shape": (region.nbytes,), "typestr": "|u1"}


def _view(region: Region) -> Array:
    return np.asarray(_Window(region))


class EmulatedMemory:
    def allocate(self, nbytes: int) -> Region:
        return _allocate(nbytes)

    def mirror(self, array: Array) -> Region:
        return Region(array.ctypes.data, array.nbytes, array)

    def host_array(self, nbytes: int, pinned: bool) -> Array:
        return np.empty(nbytes, np.uint8)

    def upload(self, target: Region, array: Array) -> None:
        _view(target)[:] = array.reshape(-1).view(np.uint8)

    def download(self, array: Array, source: Region) -> None:
        array[:] = _view(source)

    def read(self, source: Region) -> Array:
        return _view(source)

    def copy(self, target: Region, source: Region) -> None:
        _view(target)[: source.nbytes] = _view(source)

    def fill(self, target: Region, pattern: bytes) -> None:
        _view(target).view(f"u{len(pattern)}").fill(int.from_bytes(pattern, "little"))
