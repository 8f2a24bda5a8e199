"""A module of PTX, loaded: its variables in memory, and its kernels ready to launch."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from runner.backends.emulator import interface
from runner.backends.emulator.building import translated
from runner.backends.emulator.counts import counting
from runner.backends.emulator.gpu import EmulatedGpu
from runner.backends.emulator.memory import expose, view
from runner.backends.emulator.ptx.declarations import readable
from runner.backends.emulator.ptx.module import PtxFunction, read_module
from runner.backends.emulator.ptx.translate import ENTRY
from runner.backends.host import plain_name, unload
from runner.backends.occupancy import most_threads, resources_of
from runner.backends.protocol import Launched, Region
from runner.spec.hardware.device import Device
from runner.spec.limits import most_in_a_cluster
from runner.spec.units import Shape, padded
from runner.toolchain.binary import Usage

_REGISTER_STEP = 8


@dataclass(frozen=True)
class Geometry:
    grid: Shape
    block: Shape
    shared: int
    # Empty for the kernel's own.
    cluster: Shape = ()
    is_cooperative: bool = False


class LoadedModule:
    """Kernels and variables go by their mangled names. `headers` are the toolkit's.

    The variables of one that `lasts` outlast a program, as its library does.
    """

    def __init__(
        self, ptx: Path, usage: Mapping[str, Usage], headers: Path, gpu: EmulatedGpu, lasts: bool = False
    ) -> None:
        self._path, self.ptx, self.usage, self.headers = ptx, read_module(ptx), usage, headers
        self.gpu, self._lasts = gpu, lasts
        # Lines of the files in this folder are charged to their callers.
        self.not_the_users, self.watches_shared = headers, True
        self.variables: dict[str, Region] = {}
        self._libraries: dict[Path, ctypes.CDLL] = {}

    @property
    def device(self) -> Device:
        return self.gpu.device

    def close(self) -> None:
        for library in self._libraries.values():
            unload(library)

    def function(self, kernel: str) -> PtxFunction:
        return self.ptx.functions[kernel]

    def most_threads(self, kernel: str) -> int:
        bounds = self.function(kernel).extents("maxntid") or self.function(kernel).extents("reqntid")
        return min(
            most_threads(self.device, self.usage[kernel].registers), math.prod(bounds or [self.device.max_threads])
        )

    def _starting_registers(self, kernel: str) -> int:
        """0 unless they fill the SM. ptxas gives a kernel that many only if it honours its setmaxnreg."""
        function, registers = self.function(kernel), self.usage[kernel].registers
        threads = math.prod(function.extents("maxntid") or function.extents("reqntid"))
        resident = threads * math.prod(function.extents("minnctapersm"))
        return registers if (registers + _REGISTER_STEP) * resident > self.device.registers_per_sm else 0

    def cluster_of(self, kernel: str, geometry: Geometry) -> Shape | None:
        """None if a GPU would refuse it."""
        own = self.function(kernel).extents("reqnctapercluster")
        cluster = padded(geometry.cluster or own or (1,))
        fits = 0 < math.prod(cluster) <= most_in_a_cluster(self.device)
        if not fits or (own and padded(own) != cluster):
            return None
        return (
            None if any(blocks % size for blocks, size in zip(padded(geometry.grid), cluster, strict=True)) else cluster
        )

    def variable(self, name: str, is_managed: bool = False) -> Region:
        if name not in self.variables:
            variable = self.ptx.variables[name]
            region = self.gpu.memory.allocate(variable.nbytes)
            self.variables[name] = region = self.gpu.memory.mirror(view(region)) if is_managed else region
            expose(readable(name), region, is_watched=variable.space != "const", lasts=self._lasts)
            if is_managed:
                interface.core().emu_show_to_host(True)
            contents, relocations = variable.initial_value()
            view(region).data[:] = contents
            for relocation in relocations:
                address = (
                    self.ptx.function_addresses.get(relocation.symbol) or self.variable(relocation.symbol).address
                ) + relocation.addend
                value = (
                    address.to_bytes(8, "little")
                    if relocation.mask is None
                    else bytes([(address & relocation.mask) * 255 // relocation.mask])
                )
                view(region).data[relocation.offset : relocation.offset + len(value)] = value
        return self.variables[name]

    def run(self, step: str, kernel: str, geometry: Geometry, arguments: Sequence[bytes], name: str = "") -> None:
        """`name` is the launch's own among a row's steps, if that is not the kernel's."""
        accesses, offsets = self.gpu.accesses, self.function(kernel).offsets
        translation = translated(self._path, kernel, self.not_the_users, accesses is not None)
        if translation.library not in self._libraries:
            if translation.uses_arithmetic:
                interface.load_arithmetic()
            self._libraries[translation.library] = ctypes.CDLL(str(translation.library))
        tables = translation.tables
        parameters = b"".join(
            value.ljust(end - start, b"\0") for value, start, end in zip(arguments, offsets, offsets[1:], strict=False)
        )
        shared = [(name.encode(), address, size or geometry.shared) for name, address, size in tables.shared]
        launch = interface.LaunchRecord(
            ctypes.cast(self._libraries[translation.library][ENTRY], ctypes.c_void_p),
            parameters,
            (ctypes.c_uint64 * len(tables.variables))(*(self.variable(name).address for name in tables.variables)),
            (interface.SharedVariable * len(shared))(*(interface.SharedVariable(*fields) for fields in shared)),
            (ctypes.c_uint32 * len(tables.stores_after_barriers))(*tables.stores_after_barriers),
            len(parameters),
            len(shared),
            len(tables.stores_after_barriers) // 2,
            self.device.sm_count,
            geometry.is_cooperative,
            self._starting_registers(kernel),
            self.watches_shared,
            padded(geometry.grid),
            padded(geometry.block),
            self.cluster_of(kernel, geometry),
        )
        if self.gpu.launches is not None:
            resources = resources_of(self.device, self.headers, self.usage[kernel], geometry.block, geometry.shared)
            self.gpu.launches.append(Launched(kernel, geometry.grid, geometry.block, resources))
        with nullcontext() if accesses is None else counting(name or plain_name(kernel), tables, accesses):
            failure = interface.core().emu_launch(launch)
        self.gpu.watcher.note_launch(step, tables.places)
        if failure:
            raise self.gpu.watcher.failure_of(failure, step, interface.core().emu_message())
