"""The kinds of step, as a plan holds them. They are plain values, so a worker needs no validator to read them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from runner.spec import limits
from runner.spec.hardware.device import Device
from runner.spec.language.expressions import ExpressionError
from runner.spec.plan import Argument, Build, Function, LaunchConfig, Names, Pointer, Step, leaves_of
from runner.spec.units import Shape, format_shape


@dataclass(frozen=True)
class Launch(LaunchConfig, Step):
    """Starts a __global__ function."""

    args: tuple[Argument, ...]
    grid_stride: bool

    @property
    def given_buffers(self) -> frozenset[str]:
        return frozenset(leaf.buffer for leaf in leaves_of(self.args) if isinstance(leaf, Pointer))

    def check_limits(self, device: Device) -> None:
        limits.check_launch(self, device)

    def added_to(self, build: Build) -> Build:
        return build if self.entry in build.kernels else replace(build, kernels=(*build.kernels, self.entry))

    @property
    def columns(self) -> dict[str, str]:
        return {"grid": format_shape(self.grid), "block": format_shape(self.block), "cache": self.cache}

    @property
    def tunable_grid(self) -> Shape | None:
        return self.grid if self.grid_stride else None


@dataclass(frozen=True)
class Call(Step):
    """Runs a host function, which queues work of its own."""

    entry: str
    args: tuple[Argument, ...]
    returns_status: bool

    @property
    def given_buffers(self) -> frozenset[str]:
        return frozenset(leaf.buffer for leaf in leaves_of(self.args) if isinstance(leaf, Pointer))

    def added_to(self, build: Build) -> Build:
        return build if self.entry in build.calls else replace(build, calls=(*build.calls, self.entry))


@dataclass(frozen=True)
class Python(Step):
    """Calls a function that queues work through Triton, PyTorch, CuPy or the like."""

    function: Function
    # For each buffer's name, the buffer whose memory it stands for.
    memory_of: Mapping[str, str]
    # A repeat's.
    own_names: Names

    @property
    def given_buffers(self) -> frozenset[str]:
        return frozenset(self.memory_of)

    @property
    def python_function(self) -> Function:
        return self.function


@dataclass(frozen=True)
class TensorCall(Python):
    """A `call` of a C++ function that takes PyTorch's tensors. It is run and checked as a python step is."""

    args: tuple[Argument, ...]

    def __post_init__(self) -> None:
        for argument in self.args:
            is_whole = isinstance(argument, Pointer) and not argument.offset
            if not (is_whole or isinstance(argument, int | float | None)):
                raise ExpressionError(self.name, "takes tensors, so each of its args is a buffer, a number or null")

    def added_to(self, build: Build) -> Build:
        return replace(build, tensor_calls=tuple(dict.fromkeys([*build.tensor_calls, self.function.name])))


@dataclass(frozen=True)
class Zero(Step):
    buffer: str


@dataclass(frozen=True)
class Copy(Step):
    """Of as much as the smaller buffer holds."""

    source: str
    target: str
    nbytes: int
