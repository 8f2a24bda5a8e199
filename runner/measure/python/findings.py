"""What only a python step can do wrong."""

from collections.abc import Mapping
from dataclasses import dataclass

from runner.backends.protocol import Array
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import Finding
from runner.spec.plan import Buffer, Plan
from runner.spec.units import Shape, format_shape


@dataclass(frozen=True)
class NoPlainArray(Finding):
    function: str
    name: str
    got: str

    def __str__(self) -> str:
        return (
            f"{self.function} returned {self.got} for {self.name}, which is no plain array on the step's device: "
            "whatever makes it one would not be in the time"
        )


@dataclass(frozen=True)
class Misfit(Finding):
    """`got` and `wanted` are as `described` gives them."""

    function: str
    got: str
    wanted: str

    def __str__(self) -> str:
        return f"{self.function} returned {self.got}, not {self.wanted}"


@dataclass(frozen=True)
class LeftAThread(Finding):
    function: str

    def __str__(self) -> str:
        return f"{self.function} returns while a thread that it started still runs, outside the time: join it first"


@dataclass(frozen=True)
class StrayStream(Finding):
    def __str__(self) -> str:
        return (
            "it queues work on a stream that does not wait for the current one, or that the current one does not "
            "wait for: use the current stream, or call wait_stream both ways"
        )


def described(name: str, dtype: object, shape: Shape) -> str:
    return f"{name} as {dtype}[{format_shape(shape)}]"


def unlike_the_reference(plan: Plan, expected: Mapping[str, Array]) -> Misfit | None:
    """For `runner.bench`. A narrower type has a looser tolerance, so it will do only if no input is wider."""
    floats = [each.dtype.real for each in plan.inputs if not each.dtype.is_integer]
    widest_input = max((each.itemsize for each in floats), default=4)

    def fits(output: Buffer, array: Array) -> bool:
        own, theirs = output.dtype, DTYPE_NAMES.get(array.dtype.name, output.dtype)
        is_narrower = own.kind == theirs.kind and widest_input <= own.real.itemsize < theirs.real.itemsize
        same_type = own is theirs or (own.is_integer and theirs.is_integer) or is_narrower
        return same_type and output.shape == (array.shape or (1,))

    outputs = {each.name: each for each in plan.outputs}
    if outputs.keys() == expected.keys() and all(fits(each, expected[name]) for name, each in outputs.items()):
        return None
    got = ", ".join(described(each.name, each.dtype, each.shape) for each in plan.outputs)
    wanted = ", ".join(described(name, each.dtype, each.shape or (1,)) for name, each in expected.items())
    return Misfit(str(plan.python_functions[0]), got, f"the reference's {wanted}")
