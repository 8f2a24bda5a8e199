"""The Plan: one point of one kernel as plain numbers, with nothing left to evaluate."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from runner.spec.dtypes import DType
from runner.spec.hardware.device import Device
from runner.spec.settings import Settings
from runner.spec.units import Shape

Role = Literal["in", "out", "inout", "scratch"]


@dataclass(frozen=True)
class Function:
    """A function of the user's Python. One that was given as an object is `pickled`, and its `path` a folder."""

    path: Path
    name: str
    pickled: bytes = field(default=b"", repr=False)

    @property
    def folder(self) -> Path:
        return self.path if self.pickled else self.path.parent

    def __str__(self) -> str:
        return self.name if self.pickled else f"{self.path.name}:{self.name}"


@dataclass(frozen=True)
class Generator:
    name: str
    span: tuple[float, float] | None = None
    stays_sorted: bool = False

    @property
    def is_sorted(self) -> bool:
        return self.stays_sorted or self.name == "sorted"

    @property
    def is_random(self) -> bool:
        return self.name not in ("zeros", "ones", "arange")


@dataclass(frozen=True)
class Constant:
    element: bytes


@dataclass(frozen=True)
class FromInputs:
    """The kernel's `inputs` returns the values."""


@dataclass(frozen=True)
class Scaled:
    """Floats that cannot be drawn again stand in for new ones, times a factor."""

    origin: FromInputs | Path
    # It changes most answers, and keeps signs, order, symmetry and bounds, on which a kernel may rely.
    factor: float = 0.75


@dataclass(frozen=True)
class Spread:
    """Values of `inputs` that lie in [0, 1), spread over [-8, 8). Zeros stay zeros, and equal values equal."""


# Where a buffer's values come from.
Init = Generator | Constant | Function | Path | FromInputs | Scaled | Spread
Names = Mapping[str, bool | int | float | str | Shape]
# Arrays by name, without their values.
Outline = Mapping[str, tuple[DType, Shape]]


@dataclass(frozen=True)
class InputsCall:
    """The kernel's `inputs` at one point. `folder` holds the YAML, and `names` are those that it may ask for."""

    function: Function
    folder: Path
    names: Names
    seed: int
    # Whether a second draw is wanted.
    redraws: bool
    # For `runner.bench`, it gives a function's arguments.
    gives_arguments: bool = False
    layout: str | None = None
    # Of a task that is to be shrunk: the params that stay as they are.
    held: tuple[str, ...] | None = None

    def gives_the_same_as(self, other: "InputsCall", asked: Iterable[str]) -> bool:
        same_values = all(repr(self.names.get(name)) == repr(other.names.get(name)) for name in asked)
        return same_values and replace(self, names={}) == replace(other, names={})


@dataclass(frozen=True)
class InputShapes:
    """What an InputsCall gives, but for the values. `varies`: another seed gives other values in the same shapes."""

    arrays: Outline
    numbers: Mapping[str, bool | int | float]
    asked: tuple[str, ...]
    varies: bool
    # How the arrays make up a function's arguments, if they do. Only a worker reads it.
    argument_tree: bytes = b""
    # Of those arguments: how many are arrays, and the type and the shape of the largest.
    array_count: int = 0
    largest: tuple[DType, Shape] | None = None
    # Of a task: the params that shrinking changed, those that are sizes, and the tolerance that it states.
    shrunk: Mapping[str, int] = field(default_factory=dict)
    sizes: tuple[str, ...] = ()
    tolerance: "Tolerance | None" = None
    # Once that function has been called: what it returns, the gradients that it takes, and the buffers it may change.
    outputs: Outline | None = field(default=None, repr=False)
    gradients: Outline = field(default_factory=dict, repr=False)
    mutated: tuple[str, ...] = field(default=(), repr=False)
    # The arguments in those buffers that it overwrites with their own gradients.
    become_gradients: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class ShapeQuery:
    """Asks for the shapes that a plan depends on: of what `inputs` gives, and of what `function` returns for that."""

    inputs: InputsCall
    settings: Settings
    function: Function | None = None
    reference: Function | None = None
    # The fields of these names, of the kernel that has `function`.
    arrays: str = ""
    backward: bool = False
    mutates: tuple[str | int, ...] = ()


@dataclass(frozen=True)
class Tolerance:
    """A value passes when |got - ref| <= rtol |ref| + atol + rms_share rms(ref) + peak_share max |ref|."""

    rtol: float = 0.0
    atol: float = 0.0
    rms_share: float = 0.0
    peak_share: float = 0.0
    # A task may let a share of the values miss. Unless it says so itself, such a result is not verified.
    outlier_share: float = 0.0
    trusts_outliers: bool = False
    # No value may be off by more.
    cap: float = math.inf

    @property
    def exact(self) -> bool:
        return not (self.rtol or self.atol or self.rms_share or self.peak_share)

    @classmethod
    def default_for(cls, dtype: DType) -> "Tolerance":
        if dtype.is_float8:
            # For what `finish` makes of such values: one of their steps. The values themselves are held to ties.
            return cls(rtol=float(dtype.floats.eps), rms_share=1e-2)
        rtol = 0.0 if dtype.is_integer else {2: 1e-2, 4: 1e-4, 8: 1e-12}[dtype.real.itemsize]
        return cls(rtol=rtol, rms_share=rtol)


@dataclass(frozen=True)
class Buffer:
    name: str
    role: Role
    dtype: DType
    shape: Shape
    # None for one that starts poisoned.
    init: Init | None
    # What the second draw takes it from. None keeps its values.
    redraw: Init | None
    symbol: str | None
    tolerance: Tolerance | None
    # Whether it is also verified on signed values, as its YAML leaves its values open.
    tries_signed: bool = False

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.count * self.dtype.itemsize

    @property
    def is_input(self) -> bool:
        return self.role in ("in", "inout")

    @property
    def is_output(self) -> bool:
        return self.role in ("out", "inout")


@dataclass(frozen=True)
class Pointer:
    buffer: str
    offset: int = 0


@dataclass(frozen=True)
class Stream:
    """The one that the point runs on."""


Argument = Pointer | Stream | bool | int | float | str | tuple["Argument", ...] | dict[str, "Argument"] | None


def leaves_of(arguments: Iterable[Argument]) -> Iterator[Argument]:
    for argument in arguments:
        if isinstance(argument, dict | tuple):
            yield from leaves_of(argument.values() if isinstance(argument, dict) else argument)
        else:
            yield argument


@dataclass(frozen=True)
class LaunchConfig:
    """What a device must know to launch a function."""

    name: str
    entry: str
    grid: Shape
    block: Shape
    shared: int
    cache: str
    # Empty for the kernel's own, if it has one.
    cluster: Shape
    cooperative: bool


@dataclass(frozen=True)
class Build:
    """All that decides the binary. `kernels`, `calls` and `symbols` are C++ names, with template arguments."""

    sources: tuple[Path, ...]
    units: tuple[Path, ...] = ()
    include: tuple[Path, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    flags: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()
    # Functions of PyTorch's tensors. The worker builds them, as an extension.
    tensor_calls: tuple[str, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.kernels or self.calls or self.symbols)


@dataclass(frozen=True)
class Step:
    """A planned step. Its kinds are in steps.py."""

    name: str
    timed: bool

    def check_limits(self, device: Device) -> None:
        """Raises Skipped if the device cannot take it."""

    def added_to(self, build: Build) -> Build:
        """With whatever must be compiled for it."""
        return build

    @property
    def columns(self) -> dict[str, str]:
        """What a row's `steps` records of it, besides its name and its time."""
        return {}

    @property
    def given_buffers(self) -> frozenset[str]:
        """Those that it may read."""
        return frozenset()

    @property
    def python_function(self) -> Function | None:
        return None

    @property
    def tunable_grid(self) -> Shape | None:
        """Its grid, if grid= would replace that."""
        return None


@dataclass(frozen=True)
class Plan:
    settings: Settings
    build: Build
    buffers: Mapping[str, Buffer]
    setup: tuple[Step, ...]
    steps: tuple[Step, ...]
    teardown: tuple[Step, ...]
    # For each output, the buffer whose memory holds it at the end: another one only after a `swap`.
    result_in: Mapping[str, str]
    reference: Function | None
    finish: Function | None
    check: Function | None
    cpu: Function | None
    tolerance: Tolerance | None
    # The expression names, for the user's Python to ask for.
    names: Names
    bytes: float | None
    flops: float | None
    # The number format whose peak the flops are held against.
    computes_in: str
    # The library whose arrays a python step is given, and a reference that is on the GPU.
    arrays: str
    reference_on_gpu: bool
    allows_races: bool
    # Of a kernel that has `inputs`.
    inputs_call: InputsCall | None = None
    input_shapes: InputShapes | None = None
    is_a_tasks_candidate: bool = False

    @property
    def _all_steps(self) -> tuple[Step, ...]:
        return *self.setup, *self.steps, *self.teardown

    @property
    def launches(self) -> list[LaunchConfig]:
        return [step for step in self._all_steps if isinstance(step, LaunchConfig)]

    @property
    def python_functions(self) -> list[Function]:
        return list(dict.fromkeys(filter(None, (step.python_function for step in self._all_steps))))

    @property
    def is_bench(self) -> bool:
        """Its steps are then the forward, and any backward, pass of a function that takes the inputs."""
        return bool(self.input_shapes and self.input_shapes.argument_tree)

    @property
    def inputs(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers.values() if buffer.is_input]

    @property
    def initialised(self) -> list[Buffer]:
        """The inputs, and scratch that has an init."""
        return [buffer for buffer in self.buffers.values() if buffer.init]

    @property
    def outputs(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers.values() if buffer.is_output]
