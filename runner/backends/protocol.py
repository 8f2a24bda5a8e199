"""What the runner asks of a backend, one small part at a time."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from numpy.typing import NDArray

from runner.spec.device import Device
from runner.spec.dtypes import DType
from runner.spec.plan import LaunchConfig
from runner.toolchain.binary import Binary

Array = NDArray[Any]
# Queues one step. Only `Backend.wait` is sure to see it finished.
Operation = Callable[[], None]


@dataclass(frozen=True)
class Region:
    """Device memory. It is freed when the last region that shares its `owner` is dropped."""

    address: int
    nbytes: int
    owner: object = field(default=None, repr=False, compare=False)

    def part(self, offset: int, nbytes: int) -> "Region":
        return Region(self.address + offset, nbytes, self.owner)


@dataclass(frozen=True)
class Resources:
    registers: int
    shared_bytes: int
    spilled_bytes: int
    occupancy: float
    occupancy_limit: str


@dataclass(frozen=True)
class Deviation:
    """How far an output lies from the reference. Relative errors leave out the places where it is 0."""

    max_abs: float = 0.0
    max_rel: float = 0.0
    sum_rel: float = 0.0
    count: int = 0


@dataclass(frozen=True)
class Conditions:
    """The state of a GPU. None for what it does not report."""

    power_w: float | None = None
    temperature_c: float | None = None
    other_processes: int | None = None


@dataclass(frozen=True)
class Comparison:
    """Values match when |got - expected| <= rtol |expected| + atol; with neither, when they are equal."""

    got: Region
    dtype: DType
    expected: Region
    expected_dtype: DType
    rtol: float = 0.0
    atol: float = 0.0


class Program(Protocol):
    """A loaded binary. Arguments are the bytes of each value."""

    def launcher(self, launch: LaunchConfig, arguments: Sequence[bytes]) -> Operation: ...

    def caller(self, entry: str, arguments: Sequence[bytes]) -> Operation: ...

    def symbol(self, name: str) -> list[Region]:
        """Each copy of a device variable: launches and calls may have one each."""

    def resources(self, launch: LaunchConfig) -> Resources | None: ...

    def label(self, regions: Mapping[str, Region]) -> None:
        """Names the buffers, for messages about accesses near them."""

    def reverse_threads(self) -> bool:
        """From now on, runs threads in the opposite order. False if the order is not the backend's to choose."""


class Memory(Protocol):
    """Copies and fills are queued, like steps."""

    def allocate(self, nbytes: int) -> Region: ...

    def mirror(self, array: Array) -> Region:
        """The array's bytes where the device can read them."""

    def host_array(self, nbytes: int) -> Array:
        """Bytes to copy to and from: pinned when there is a stream, else pageable."""

    def upload(self, target: Region, array: Array) -> None: ...

    def download(self, array: Array, source: Region) -> None: ...

    def read(self, source: Region) -> Array:
        """Waits, and returns the bytes. They are valid until the device next writes there."""

    def copy(self, target: Region, source: Region) -> None: ...

    def fill(self, target: Region, byte: int) -> None: ...


class Comparer(Protocol):
    def compare(self, comparisons: Sequence[Comparison]) -> list[Deviation] | None:
        """None if any value does not match."""


class Timer(Protocol):
    def time(self, spans: Sequence[Sequence[Operation]], held: bool) -> list[float] | None:
        """Milliseconds for each span, run one after another. None if the hold ran out before all were queued."""

    def take_clock_mhz(self) -> float | None:
        """The SM clock during the held runs since the last call."""


class L2(Protocol):
    def condition(self, state: str, buffers: Sequence[Region]) -> None:
        """Makes it cold, dirty, or warm with the buffers."""


class Sensors(Protocol):
    def read(self) -> Conditions: ...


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
    def stream_handle(self) -> int: ...

    def load(self, binary: Binary, stream: bool) -> AbstractContextManager[Program]:
        """Within this, work goes to the chosen stream and a device's faults are raised as PointFailures."""

    def wait(self) -> None: ...

    def profiled(self) -> AbstractContextManager[None]:
        """Marks the work that a profiler, if one is watching, is to count."""
