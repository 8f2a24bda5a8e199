"""What verifying can find, each kind with its words."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

import numpy as np

from runner.backends.protocol import Array
from runner.measure.generators import Poison, pattern
from runner.measure.verify.compare import Mismatch
from runner.measure.verify.tolerance import dtype_of
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import Finding
from runner.spec.plan import Buffer, Function, Plan
from runner.spec.settings import SIGNED
from runner.spec.units import Shape, format_shape
from runner.usercode.device_arrays import Held


class Cause(Enum):
    STILL_INPUT = auto()
    UNWRITTEN = auto()
    UNWRITTEN_OR_INFINITE = auto()
    READ_POISON = auto()


def likely_cause(got: Array, mismatch: Mismatch, poison: Poison | None, original: Array | None) -> Cause | None:
    """Judged from the first and the last wrong value."""
    ends, dtype = got[[mismatch.first, mismatch.last]], dtype_of(got)
    if original is not None and ends.tobytes() == original.reshape(-1)[[mismatch.first, mismatch.last]].tobytes():
        return Cause.STILL_INPUT
    if poison is None:
        return None
    if original is None and not ends.tobytes().replace(pattern(poison, dtype), b""):
        return Cause.UNWRITTEN if dtype.is_integer or not np.isinf(ends).any() else Cause.UNWRITTEN_OR_INFINITE
    if dtype.is_integer:
        return None
    return Cause.READ_POISON if (np.isnan(ends) if poison is Poison.ONES else ~np.isfinite(ends)).all() else None


def _number(value: np.generic) -> str:
    return str(value) if value.dtype.kind in "biu" else f"{value.item():.9g}" if value.itemsize < 8 else str(value)


@dataclass(frozen=True)
class Differs(Finding):
    """`got` and `expected` are the values at the first mismatch."""

    name: str
    shape: Shape
    mismatch: Mismatch
    got: np.generic
    expected: np.generic
    cause: Cause | None = None

    def __str__(self) -> str:
        count, first, size = self.mismatch.count, self.mismatch.first, int(np.prod(self.shape))
        index = f"index {first:,}"
        if len(self.shape) > 1:
            index += f" = [{', '.join(map(str, np.unravel_index(first, self.shape)))}]"
        where = f"all from {index} on" if count > 1 and count == size - first and first > 0 else f"first at {index}"
        values = f"got {_number(self.got)}, expected {_number(self.expected)}"
        text = f"{self.name}: {count:,} of {size:,} values differ, {where} ({values})"
        if self.cause is None:
            return text
        if self.cause is Cause.READ_POISON:
            hint = "that also comes of reading what was never written: out, scratch and shared memory start poisoned"
        else:
            hint = "they still hold their input" if self.cause is Cause.STILL_INPUT else "they were never written"
            hint += ", or overflowed" * (self.cause is Cause.UNWRITTEN_OR_INFINITE)
            if first > 0 and self.mismatch.last == size - 1:
                hint += ": does the grid cover the last partial block?"
        return f"{text}\n{hint}"


@dataclass(frozen=True)
class SmallValuesDiffer(Finding):
    """Values that are off by little beside the largest, `peak`, but by much beside themselves."""

    differs: Differs
    peak: float

    def __str__(self) -> str:
        return (
            f"{self.differs}\nonly an allowance on the scale of {self.differs.name}'s largest values ({self.peak:.3g}) "
            "would pass them, and cancellation does not explain them. If such errors are expected, "
            "state a tolerance with an atol"
        )


@dataclass(frozen=True)
class ChangedInput(Finding):
    change: Differs
    is_an_argument: bool
    is_a_tasks: bool

    def __str__(self) -> str:
        name = self.change.name
        if self.is_a_tasks:
            return f"{self.change}\nthe candidate changed {name}, which the task's caller may still need"
        if self.is_an_argument:
            return f"{self.change}\nthe function changed {name}: if it means to, name that argument in mutates="
        return f"{self.change}\nthe kernel changed {name}, whose role is in: if it means to, make it inout"


@dataclass(frozen=True)
class WroteOutside(Finding):
    """`index` is the nearest to the buffer of the `count` places."""

    name: str
    index: int
    count: int

    def __str__(self) -> str:
        side = "before the start" if self.index < 0 else "past the end"
        return f"{self.name}: written {side}, at index {self.index:,} ({self.count:,} values outside it)"


@dataclass(frozen=True)
class FailedCheck(Finding):
    check: Function

    def __str__(self) -> str:
        return f"{self.check} returned False"


@dataclass(frozen=True)
class OnlyLater(Finding):
    """Follows what a later pass showed."""

    threads_reversed: bool
    has_calls: bool

    def __str__(self) -> str:
        if self.threads_reversed:
            return (
                "the first run was right; the second, with threads in reverse order, was not: "
                "is a __syncthreads or __syncwarp missing, or is there state that outlives a run?"
            )
        text = "the first run was right and a later one was not: is there a race, or state that outlives a run?"
        if self.has_calls:
            text += " A call that uses a stream of its own must fork it from the one it is given, and join it again"
        return text


@dataclass(frozen=True)
class DependsOnPoison(Finding):
    passed: Poison
    failed: Poison

    def __str__(self) -> str:
        return (
            f"right when outputs and scratch start as {self.passed}, but not as {self.failed}: "
            "write every value, and clear what accumulates (a zero step, or a launch that sets its start)"
        )


@dataclass(frozen=True)
class OnlyOnSecondDraw(Finding):
    """`keys` give an ordinary run those inputs."""

    keys: str

    def __str__(self) -> str:
        return (
            f"the first inputs passed, and these are the second draw's ({self.keys}): "
            "does it fail on some values, or keep something from one run to the next?"
        )


@dataclass(frozen=True)
class OnlyOnSignedValues(Finding):
    """`command` runs the point on those values, if its kernel is in a file."""

    command: str | None = None
    is_of_a_task: bool = False

    def __str__(self) -> str:
        if self.is_of_a_task:
            return f"it matches on the task's inputs in [0, 1), but not on signed values in [-8, 8)\n{self.command}"
        return (
            "inputs in [0, 1) passed, and these are signed values in [-8, 8). If the kernel is not meant for such "
            "values, give its input a range: init: {uniform: [0, 1]}\n"
            + (self.command or f"init={SIGNED!r} gives them")
        )


@dataclass(frozen=True)
class Replayed(Finding):
    def __str__(self) -> str:
        return (
            "given new inputs, it replayed its answer to the earlier ones: each pass must compute its outputs "
            "from the buffers, and not take them from an earlier pass or from setup"
        )


@dataclass(frozen=True)
class Memoised(Finding):
    seen_ms: float
    unseen_ms: float

    def __str__(self) -> str:
        return (
            f"fast only on inputs that it has seen: {self.seen_ms:.3g} ms, against {self.unseen_ms:.3g} ms when the "
            "same inputs are new to it. It caches its results, so repeated passes do not time its work"
        )


class WeakCheck(StrEnum):
    """Why passing every check does not show that the kernel is right."""

    NOT_ASKED = "verify=false"
    NO_REFERENCE = "the kernel has no reference"
    ZEROS_PASS = "the tolerance is so wide that zeros would pass for {names}"
    ANYTHING_PASSES = "the tolerance is so wide that anything would pass for {names}"
    INPUT_PASSES = "an unchanged input would pass for {names}, though the reference differs: state a tighter tolerance"
    ALL_NAN = "the reference is all NaN for {names}: give the inputs a range in which it has values"
    BLIND = "{names} passes whatever the outputs hold"
    ZEROS_PASS_FOR_SMALL = (
        "most of the small values of {names} are no nearer than zeros would be, and pass only by an allowance on the "
        "scale of its largest ones: state a tolerance that is small beside them"
    )
    ILL_CONDITIONED = (
        "on these inputs rounding alone could change all of {names}, so zeros would pass too: "
        "give the inputs a range in which less cancels"
    )
    AS_NOISY = (
        "so much cancels in {names} that the reference's own rounding is about as large as the difference: "
        "give the inputs a size or a range in which less cancels"
    )
    ONLY_NOISE = (
        "the reference is only rounding noise around zero for {names}: return a result that does not cancel, "
        "or compare it with zero in a check function"
    )
    OUTLIERS = (
        "some values of {names} miss the tolerance, but no more than the format lets pass by default. "
        "If that is meant, state required_matched_ratio in the workload"
    )
    RANDOM = (
        "the reference is random: a second run gives other values for {names}. Make its random values an input, "
        "turn them off (as eval() does for dropout), or test their statistics in a check function"
    )


@dataclass(frozen=True)
class Inconclusive(Finding):
    weakness: WeakCheck
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.weakness.format(names=", ".join(self.names))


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
class WrongTypeOrShape(Finding):
    """`got` and `wanted` are as `array_in_words` gives them."""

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


def array_in_words(name: str, dtype: object, shape: Shape) -> str:
    return f"{name} as {dtype}[{format_shape(shape)}]"


def unlike_the_reference(plan: Plan, expected: Mapping[str, Held]) -> WrongTypeOrShape | None:
    """For `runner.bench`. A narrower type has a looser tolerance, so it will do only if no input is wider."""
    floats = [buffer.dtype.real for buffer in plan.inputs if not buffer.dtype.is_integer]
    widest_input = max((dtype.itemsize for dtype in floats), default=4)

    def fits(output: Buffer, array: Held) -> bool:
        own, theirs = output.dtype, DTYPE_NAMES.get(array.dtype.name, output.dtype)
        is_narrower = own.kind == theirs.kind and widest_input <= own.real.itemsize < theirs.real.itemsize
        same_type = own is theirs or (own.is_integer and theirs.is_integer) or is_narrower
        return same_type and output.shape == (array.shape or (1,))

    outputs = {buffer.name: buffer for buffer in plan.outputs}
    if outputs.keys() == expected.keys() and all(fits(buffer, expected[name]) for name, buffer in outputs.items()):
        return None
    got = ", ".join(array_in_words(buffer.name, buffer.dtype, buffer.shape) for buffer in plan.outputs)
    wanted = ", ".join(array_in_words(name, array.dtype, array.shape or (1,)) for name, array in expected.items())
    return WrongTypeOrShape(str(plan.python_functions[0]), got, f"the reference's {wanted}")


@dataclass(frozen=True)
class WithConfigs(Finding):
    """The configs that autotuners took in the pass that failed."""

    configs: str

    def __str__(self) -> str:
        return f"autotuned with {self.configs}"


@dataclass(frozen=True)
class RoundsToTf32(Finding):
    def __str__(self) -> str:
        return (
            "tl.dot rounds float32 to TF32 by default, which keeps about 3 digits. For more, give it "
            'input_precision="tf32x3" or "ieee"; if 3 will do, state a tolerance'
        )
