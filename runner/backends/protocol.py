"""What the runner asks of a backend, one small part at a time."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import Enum, auto
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

from runner.backends.descriptors import TensorMap, Texture
from runner.results.lines import Access
from runner.spec.dtypes import DType
from runner.spec.errors import Finding
from runner.spec.hardware.device import Device
from runner.spec.plan import LaunchConfig
from runner.spec.units import Shape
from runner.toolchain.binary import Binary

Array = NDArray[Any]
# Queues one step. Only `Backend.wait` is sure to see it finished.
Operation = Callable[[], None]
T = TypeVar("T")
# Waits for work that is queued, and gives its result. It is good until more of the same kind is queued.
Pending = Callable[[], T]


@dataclass(frozen=True)
class Region:
    """Device memory. It is freed when the last region that shares its `owner` is dropped."""

    address: int
    nbytes: int
    owner: object = field(default=None, repr=False, compare=False)

    def part(self, offset: int, nbytes: int) -> "Region":
        return Region(self.address + offset, nbytes, self.owner)


def as_cuda_array(region: Region) -> object:
    """Its bytes, with CUDA's array interface. It keeps their owner alive."""
    interface = {"data": (region.address, False), "shape": (region.nbytes,), "typestr": "|u1", "version": 2}
    return SimpleNamespace(__cuda_array_interface__=interface, owner=region)


@dataclass(frozen=True)
class Resources:
    registers: int
    shared_bytes: int
    spilled_bytes: int
    occupancy: float | None
    occupancy_limit: str | None


@dataclass(frozen=True)
class Launched:
    """A launch that a step made by itself."""

    name: str
    grid: Shape
    block: Shape
    resources: Resources


@dataclass(frozen=True)
class Deviation:
    """How far an output lies from the reference. Relative errors leave out the places where it is 0."""

    max_abs: float = 0.0
    max_rel: float = 0.0
    sum_rel: float = 0.0
    count: int = 0
    # The largest share of its allowance that any value takes.
    used: float = 0.0


@dataclass(frozen=True)
class Conditions:
    """The state of a GPU. None for what it does not report."""

    power_w: float | None = None
    temperature_c: float | None = None
    other_processes: int | None = None


@dataclass(frozen=True)
class Allowance:
    """Values match when |got - expected| <= rtol |expected| + atol, or both are NaN.

    `atol_at_zero` stands for atol where 0 is expected. An infinity matches what rtol would carry past `largest`.
    """

    rtol: float = 0.0
    atol: float = 0.0
    atol_at_zero: float = 0.0
    largest: float = math.inf


EXACT = Allowance()


@dataclass(frozen=True)
class Comparison:
    """Integers must be equal, whatever the allowance."""

    got: Region
    dtype: DType
    expected: Region
    expected_dtype: DType
    allowance: Allowance = EXACT


class Thoroughness(Enum):
    BOUNDS_ONLY = auto()
    # Of a large launch, only the first and the last blocks are run.
    SOME_BLOCKS = auto()
    # Of a large launch, only those are watched.
    WHILE_QUICK = auto()
    AT_ANY_SIZE = auto()


class Watcher(Protocol):
    """Sees each access of a program's kernels, and raises Wrong at a stray one, or where two writes race.

    It lists the last pass's reads that race or find nothing written, since those may be harmless.
    """

    @property
    def races(self) -> list[Finding]: ...

    @property
    def undropped_races(self) -> list[Finding]:
        """Those of `races` whose value the code may use. It drops the others, as it does a clamped read."""

    @property
    def unwritten_reads(self) -> list[Finding]: ...

    @property
    def broken_rules(self) -> list[Finding]:
        """Those of the ISA that an H100 does not enforce."""

    def watch(
        self, buffers: Mapping[str, Region], constant: Collection[str], thoroughness: Thoroughness, allows_races: bool
    ) -> None:
        """Kernels may touch these. Nothing writes those that are `constant`, so nothing races there."""

    def begin_pass(self, unwritten: Sequence[Region], filler: int, is_setup: bool = False) -> None:
        """`filler` is the byte that shared memory will start with."""

    def reverse_threads(self) -> None:
        """From now on, runs threads in the opposite order."""

    def review_pass(self) -> bool:
        """Whether it saw all of the last pass. If that was slow, it watches no later one."""

    @property
    def is_watching(self) -> bool: ...

    def watch_again(self) -> None:
        """The next pass runs other code, and is watched however slow the last one was."""

    def corrupting_reads(self) -> AbstractContextManager[None]:
        """Passes within this repeat the last one, but its racing reads get the filler."""


class Program(Protocol):
    """A loaded binary. Arguments are the bytes of each value."""

    def launcher(self, launch: LaunchConfig, arguments: Sequence[bytes]) -> Operation: ...

    def caller(self, entry: str, arguments: Sequence[bytes], returns_status: bool) -> Operation: ...

    def allocate(self, name: str, nbytes: int) -> Region:
        """Memory besides the buffers that its kernels may read. `name` is for messages."""

    def tensor_map(self, described: TensorMap) -> bytes: ...

    def texture(self, described: Texture) -> tuple[int, Operation | None]:
        """Its handle, and what copies the buffer into it, if it has memory of its own."""

    def symbol(self, name: str) -> list[Region]:
        """Each copy of a device variable: launches and calls may have one each."""

    def resources(self, launch: LaunchConfig) -> Resources: ...

    @property
    def watcher(self) -> Watcher | None:
        """None on a GPU."""


class Memory(Protocol):
    """Copies and fills are queued, like steps."""

    def allocate(self, nbytes: int) -> Region: ...

    def mirror(self, array: Array) -> Region:
        """The array's bytes where the device can read them."""

    def host_array(self, nbytes: int, pinned: bool) -> Array:
        """Bytes to copy to and from."""

    def upload(self, target: Region, array: Array) -> None: ...

    def download(self, array: Array, source: Region) -> None: ...

    def read(self, source: Region) -> Array:
        """Waits, and returns the bytes. They are valid until the device next writes there."""

    def copy(self, target: Region, source: Region) -> None: ...

    def fill(self, target: Region, pattern: bytes) -> None:
        """`pattern` has 1, 2, 4 or 8 bytes."""

    def lend(self, region: Region) -> object:
        """Its bytes for another library: with CUDA's array interface, or a NumPy array."""

    def release_unused(self) -> None:
        """Gives back what it has kept for later allocations."""


class Fence(Protocol):
    """Ties whatever is queued between its two operations to the point's stream, on whichever stream it is queued."""

    @property
    def unheld(self) -> str | None:
        """Why the stream cannot be held across it, if it cannot."""

    def fork(self) -> None: ...

    def join(self) -> None: ...


class Comparer(Protocol):
    def compare(self, comparisons: Sequence[Comparison]) -> Pending[list[Deviation] | None]:
        """None if any value does not match."""


class Timer(Protocol):
    def time(self, spans: Sequence[Sequence[Operation]], held: bool) -> Pending[list[float] | None]:
        """Milliseconds for each span, run one after another. None if the hold ran out before all were queued."""

    @property
    def tick_ms(self) -> float:
        """The step in which its times come."""

    def take_clock_mhz(self) -> float | None:
        """The SM clock during the held runs since the last call."""


class L2(Protocol):
    def condition(self, state: str, buffers: Sequence[Region]) -> None:
        """Makes it cold, dirty, or warm with the buffers."""


class NoEnergy(Exception):
    """Says why."""


class Sensors(Protocol):
    def read(self) -> Conditions: ...

    def joules(self) -> float:
        """A counter of all that the card has used. Raises NoEnergy."""


@dataclass(frozen=True)
class Meters:
    """What taking a time needs."""

    timer: Timer
    l2: L2
    sensors: Sensors


class Backend(Protocol):
    @property
    def device(self) -> Device: ...

    @property
    def memory(self) -> Memory: ...

    @property
    def comparer(self) -> Comparer | None:
        """None if comparing is as well done by the host."""

    @property
    def meters(self) -> Meters | None:
        """None if it gives no times."""

    @property
    def fence(self) -> Fence: ...

    @property
    def stream_handle(self) -> int: ...

    @property
    def needs_new_process(self) -> bool:
        """Whether a program has left something behind that only a new process is free of."""

    def load(
        self, binary: Binary, launches: Sequence[LaunchConfig], own_stream: bool, runs_python: bool
    ) -> AbstractContextManager[Program]:
        """Within this, work goes to the chosen stream and a device's faults are raised as PointFailures.

        The program starts with none of the state of an earlier one, or of an earlier load of itself.
        """

    def wait(self) -> None: ...

    def recording_launches(self) -> AbstractContextManager[list[Launched]]:
        """Of the kernels that host code and Python launch within it. Too slow for a timed pass."""

    def look_at_memory(self) -> None:
        """Puts into `device` what is free now."""

    def profiled(self) -> AbstractContextManager[list[Access]]:
        """Marks the work that a profiler, if one is watching, is to count. The emulator counts it into the list."""
