"""A point's inputs, each identified by all that decides its values."""

import math
import operator
from collections.abc import Hashable, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from runner.backends.host import in_chunks
from runner.backends.protocol import Array, Memory, Region
from runner.measure.datasets import Dataset
from runner.measure.generators import generate, random_stream, seed_global_generators
from runner.measure.workspace import Workspace
from runner.spec.errors import Invalid
from runner.spec.plan import Buffer, Constant, FromInputs, Function, Generator, Init, Plan, Scaled, Spread
from runner.spec.units import Shape, format_shape
from runner.usercode.arrays import converted, copy_of
from runner.usercode.calls import UserCode, numeric_array
from runner.usercode.device_arrays import DeviceArray, Held, on_device, on_host

# Where an input's values come from, and the seed.
Origin = tuple[Init | None, int]


class Inputs:
    """`origins` has one for each buffer that has an init."""

    def __init__(
        self,
        plan: Plan,
        origins: Mapping[str, Origin],
        code: UserCode,
        dataset: Dataset | None,
        workspace: Workspace,
        memory: Memory,
    ) -> None:
        self._plan, self._origins, self._workspace, self.memory = plan, origins, workspace, memory
        self.code, self._dataset = code, dataset
        self.keys: dict[str, Hashable] = {}
        self._asked: dict[str, list[str]] = {}
        for buffer in plan.initialised:
            given: Hashable = None
            init = origins[buffer.name][0]
            if isinstance(init := init.origin if isinstance(init, Scaled) else init, Function):
                offered = [*plan.names, *self.keys, *self._extras(buffer)]
                self._asked[buffer.name] = code.asked_for(init, offered)
                given = code, self.key_of(self._asked[buffer.name])
            elif isinstance(init, Path):
                given = code
            elif isinstance(init, FromInputs | Spread):
                given = dataset
            self.keys[buffer.name] = (buffer.name, buffer.dtype, buffer.shape, origins[buffer.name], given)

    def key_of(self, names: list[str]) -> Hashable:
        """Equal for two points only if these names stand for the same values at both."""
        return tuple((name, self.keys.get(name), repr(self._plan.names.get(name))) for name in names)

    def held(self, name: str) -> Held:
        return self._workspace.get(
            self.keys[name], "array", lambda: self._make(self._plan.buffers[name], *self._origins[name])
        )

    def array(self, name: str) -> Array:
        """Read-only, since later points share it."""
        return on_host(self.held(name))

    def on_device(self, name: str) -> Region:
        """A copy that no kernel is given."""
        return self._workspace.get(self.keys[name], "mirror", lambda: on_device(self.held(name), self.memory))

    def values(self, names: list[str]) -> dict[str, Any]:
        """For the user's Python, which gets copies and so may work in place."""
        return {name: copy_of(self.array(name)) if name in self.keys else self._plan.names[name] for name in names}

    def _extras(self, buffer: Buffer) -> Mapping[str, Any]:
        seed = self._origins[buffer.name][1]
        return {"shape": buffer.shape, "dtype": buffer.dtype, "seed": seed, "rng": random_stream(seed, buffer.name)}

    def _make(self, buffer: Buffer, init: Init | None, seed: int) -> Held:
        array: Held
        if isinstance(init, Generator):
            array = generate(buffer, init, seed)
        elif isinstance(init, FromInputs):
            assert self._dataset
            array = self._dataset.array(buffer.name, seed)
            # The dataset's arrays are its own copies, and may be gigabytes.
            if (array.dtype, array.shape) != (buffer.dtype.numpy, buffer.shape):
                array = _fitted(on_host(array), buffer, str(self._dataset.function))
        elif isinstance(init, Spread):
            array = _spread(self._make(buffer, FromInputs(), seed))
        elif isinstance(init, Scaled):
            array = (on_host(self._make(buffer, init.origin, seed)) * init.factor).astype(buffer.dtype.numpy)
        elif isinstance(init, Constant):
            array = np.full(buffer.shape, np.frombuffer(init.element, buffer.dtype.numpy))
        elif isinstance(init, Function):
            asked, extras = self._asked[buffer.name], self._extras(buffer)
            arguments = self.values([name for name in asked if name not in extras])
            arguments |= {name: extras[name] for name in asked if name in extras}
            seed_global_generators(seed, buffer.name)
            array = _fitted(self.code.call(init, arguments), buffer, str(init))
        else:
            assert init
            self.code.reads.note(init)
            array = _fitted(_loaded(init), buffer, init.name)
        if isinstance(array, np.ndarray):
            array = array.view()
            array.flags.writeable = False
        return array


def _spread(array: Held) -> Held:
    """From [0, 1] to [-8, 8], if all its values lie there. Zeros stay, as they may be a mask."""
    if isinstance(array, DeviceArray):
        is_within = all(((chunk >= 0) & (chunk <= 1)).all() for chunk in array.chunks())
        return array.mapped(lambda chunk: (16 * chunk - 8) * (chunk != 0)) if is_within else array
    values = array.reshape(-1)
    if not all(in_chunks(len(values), lambda chunk: ((values[chunk] >= 0) & (values[chunk] <= 1)).all())):
        return array
    spread = np.empty_like(values)
    in_chunks(
        len(values),
        lambda chunk: np.multiply(16 * values[chunk] - 8, values[chunk] != 0, out=spread[chunk], casting="unsafe"),
    )
    return spread.reshape(array.shape)


def _loaded(path: Path) -> Any:
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise Invalid(f"{path.name} is not a .npy file of numbers: {error}") from None


def _fitted(value: object, buffer: Buffer, origin: str) -> Array:
    array = numeric_array(value, f"what {origin} gives for {buffer.name}")
    if not _reshapes_plainly(array.shape, buffer.shape):
        raise Invalid(
            f"{origin} has shape {format_shape(array.shape)}, but {buffer.name} is {format_shape(buffer.shape)}"
        )
    return converted(array, buffer.dtype, origin, buffer.name).reshape(buffer.shape)


def _reshapes_plainly(given: Shape, wanted: Shape) -> bool:
    """Only by joining neighbouring dims, or only by splitting them. Any other reshape would scramble the rows."""
    if len(given) == len(wanted) or math.prod(given) != math.prod(wanted):
        return given == wanted
    ours, theirs = ({1, *accumulate(shape, operator.mul)} for shape in (given, wanted))
    return ours <= theirs or theirs <= ours
