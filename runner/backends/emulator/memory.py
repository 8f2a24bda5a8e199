"""The emulator's device memory: host arrays, under addresses at which the host has nothing."""

import ctypes
import itertools
import weakref
from dataclasses import dataclass

import numpy as np

from runner.backends.emulator.interface import core
from runner.backends.protocol import Array, Region

# Each allocation starts a slot, far from the next. Linux maps nothing between these addresses.
_FIRST_ADDRESS, _LAST_ADDRESS, _SLOT_BYTES = 0x1000_0000_0000, 0x2800_0000_0000, 2**28
_ALIGNMENT = 512


@dataclass(frozen=True, eq=False)
class _Storage:
    address: int
    array: Array


def view(region: Region) -> Array:
    storage = region.owner
    assert isinstance(storage, _Storage)
    return storage.array[region.address - storage.address :][: region.nbytes]


def expose(name: str, region: Region, is_watched: bool, lasts: bool = False) -> None:
    """Lets kernels touch it: until the program is closed, unless it `lasts`."""
    core().emu_add_buffer(
        name.encode(errors="replace"), region.address, region.nbytes, view(region).ctypes.data, is_watched, lasts
    )


def copy_between(target: int, source: int, nbytes: int) -> None:
    """By the addresses of exposed memory."""
    ctypes.memmove(core().emu_host_bytes(target, nbytes, True), core().emu_host_bytes(source, nbytes, False), nbytes)


class EmulatedMemory:
    """While it `is_lending`, what it allocates has the host's own address, which is the one that a tensor knows."""

    def __init__(self) -> None:
        self.is_lending = False
        self._live: weakref.WeakSet[_Storage] = weakref.WeakSet()

    def allocate(self, nbytes: int) -> Region:
        if self.is_lending:
            room = np.empty(nbytes + _ALIGNMENT, np.uint8)
            return self.mirror(room[-room.ctypes.data % _ALIGNMENT :][:nbytes])
        taken = sorted((allocation.address, allocation.address + allocation.array.nbytes) for allocation in self._live)
        for (_, end), (following, _) in itertools.pairwise([(0, _FIRST_ADDRESS), *taken, (_LAST_ADDRESS, 0)]):
            if (address := (end // _SLOT_BYTES + 2) * _SLOT_BYTES) + nbytes + _SLOT_BYTES <= following:
                self._live.add(storage := _Storage(address, np.empty(nbytes, np.uint8)))
                return Region(address, nbytes, storage)
        raise MemoryError("the emulator has no addresses left")

    def mirror(self, array: Array) -> Region:
        return Region(array.ctypes.data, array.nbytes, _Storage(array.ctypes.data, array.reshape(-1).view(np.uint8)))

    def host_array(self, nbytes: int, pinned: bool) -> Array:
        return np.empty(nbytes, np.uint8)

    def lend(self, region: Region) -> object:
        return view(region)

    def release_unused(self) -> None:
        """It keeps nothing."""

    def upload(self, target: Region, array: Array) -> None:
        _written(target)[:] = array.reshape(-1).view(np.uint8)

    def download(self, array: Array, source: Region) -> None:
        array[:] = view(source)

    def read(self, source: Region) -> Array:
        return view(source)

    def copy(self, target: Region, source: Region) -> None:
        _written(target)[: source.nbytes] = view(source)

    def fill(self, target: Region, pattern: bytes) -> None:
        _written(target).view(f"u{len(pattern)}").fill(int.from_bytes(pattern, "little"))


def _written(region: Region) -> Array:
    core().emu_host_bytes(region.address, region.nbytes, True)
    return view(region)
