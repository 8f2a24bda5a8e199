"""Turns the points that were asked for into the points that will run."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from runner.spec.dtypes import DType
from runner.spec.kernel import Kernel
from runner.spec.settings import Settings
from runner.spec.units import Shape, format_size

# Elements. An experiment's larger sizes are meant for a GPU, and would take the emulator minutes or hours.
_MOST_EMULATED = 2**20


@dataclass(frozen=True)
class Request:
    """All that one command asks for. `given` are the keys that the command line or the API sets."""

    points: tuple[Settings, ...]
    # By each point's `variant`.
    kernels: Mapping[str, Kernel]
    given: frozenset[str] = frozenset()
    notices: tuple[str, ...] = ()
    # What a rerun must repeat besides the point itself: --config-dir.
    rerun_arguments: tuple[str, ...] = ()
    # The options of Hydra's submitit_slurm launcher, if the points are to run as a job array.
    slurm: Mapping[str, Any] | None = None
    # Of such an array. A task may be stopped, and started again.
    is_task: bool = False
    # For the next request of this process.
    keeps_workers: bool = False


def resolve_points(request: Request, points: Iterable[Settings], emulated: bool) -> tuple[list[Settings], list[str]]:
    """The distinct points with their defaults filled in, and a notice for each thing that did not apply."""
    resolved: dict[Settings, None] = {}
    ignored: dict[str, dict[str, None]] = {}
    shrunk: dict[str, Shape] = {}
    for asked in points:
        kernel = request.kernels[asked.variant]
        for key in _keys_without_effect(kernel, asked):
            ignored.setdefault(key, {})[kernel.name] = None
        if emulated and (emulator_size := emulator_size_of(request, asked)):
            shrunk[kernel.name] = emulator_size
            asked = replace(asked, size=emulator_size)
        resolved[with_defaults(kernel, asked)] = None
    notices = [
        f"{key} has no effect on {', '.join(kernels)}: run once along that axis, with null in its column"
        for key, kernels in ignored.items()
    ]
    if shrunk:
        sizes = ", ".join(dict.fromkeys(map(format_size, shrunk.values())))
        notices.append(
            f"running at each kernel's emulator size ({sizes}) in place of its default, or of an experiment's size "
            f"of over {format_size((_MOST_EMULATED,))} elements; size= on the command line holds"
        )
    return list(resolved), notices


def emulator_size_of(request: Request, asked: Settings) -> Shape | None:
    """None if the point keeps its size there."""
    spec = request.kernels[asked.variant].spec
    if not (asked.size and spec.default.emulator_size):
        return spec.default.emulator_size
    elements, own = (math.prod(fitted(size, spec.dims)) for size in (asked.size, spec.default.emulator_size))
    return None if "size" in request.given or elements <= max(own, _MOST_EMULATED) else spec.default.emulator_size


def _keys_without_effect(kernel: Kernel, asked: Settings) -> Iterator[str]:
    for key in ("dtype", "block", "grid", "cache", "init", "layout"):
        if getattr(asked, key) is not None and key not in kernel.takes:
            yield key
    yield from (f"params.{name}" for name, _ in asked.params if name not in kernel.spec.params)


def with_defaults(kernel: Kernel, asked: Settings) -> Settings:
    spec, default, takes = kernel.spec, kernel.spec.default, kernel.takes
    dtype = asked.dtype or default.dtype or next(iter(spec.dtypes), None if kernel.is_bench else DType.FLOAT32)
    params = spec.params | {name: value for name, value in asked.params if name in spec.params}
    # With `inputs`, the data may have a size of its own.
    size = asked.size or default.size or (None if spec.inputs else fallback_size(spec.dims))
    return replace(
        asked,
        size=size and fitted(size, spec.dims),
        dtype=dtype if "dtype" in takes else None,
        block=(asked.block or default.block) if "block" in takes else None,
        grid=(asked.grid or default.grid) if "grid" in takes else None,
        cache=(asked.cache or default.cache) if "cache" in takes else None,
        init=asked.init if "init" in takes else None,
        layout=asked.layout if "layout" in takes else None,
        params=tuple(sorted(params.items())),
    )


def is_untuned(kernel: Kernel, point: Settings) -> bool:
    """Whether a resolved point has the kernel's own block, grid, cache config and params."""
    return point == with_defaults(kernel, replace(point, block=None, grid=None, cache=None, params=()))


def fallback_size(dims: list[str] | None) -> Shape:
    """About a million elements in all."""
    return (2 ** (20 // len(dims or "n")),) * len(dims or "n")


def fitted(size: Shape, dims: list[str] | None) -> Shape:
    """One number fills every dim, and a kernel of one dim takes any shape flat."""
    if dims is None:
        return size
    if len(dims) == 1:
        return (math.prod(size),)
    return size * len(dims) if len(size) == 1 else size
