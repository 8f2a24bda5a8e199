"""The columns that say which point a row is of."""

import math

from runner.files.paths import with_relative_paths
from runner.results.row import PARAM_PREFIX, Row
from runner.spec.hardware.architectures import arch_of
from runner.spec.hardware.device import Device
from runner.spec.kernel import Kernel
from runner.spec.plan import Plan
from runner.spec.settings import FIELD_PREFIX, Settings
from runner.spec.units import MAX_COUNT, Shape, format_shape


def _count_and_text(column: str, text_column: str, shape: Shape | None) -> Row:
    if shape is None:
        return {column: None, text_column: None}
    count = math.prod(shape)
    return {column: count if count <= MAX_COUNT else None, text_column: format_shape(shape)}


def _overrides(settings: Settings) -> str | None:
    """By field, so that the order in which they were typed makes no other point."""
    words = (word.replace(FIELD_PREFIX, "", 1) for word in settings.overrides)
    return with_relative_paths(" ".join(sorted(words, key=lambda word: word.lstrip("~").partition("=")[0]))) or None


def point_columns(kernel: Kernel, settings: Settings, device: Device, plan: Plan | None = None) -> Row:
    strided = filter(None, (step.tunable_grid for step in (plan.steps if plan else ())))
    own_inits = (
        buffer.init[0] if isinstance(buffer.init, tuple) else str(buffer.init)
        for buffer in kernel.spec.buffers.values()
        if buffer.is_input
    )
    # A kernel's `inputs` may settle the size and the dtype, and its buffers may leave init= without effect.
    settings = plan.settings if plan else settings
    return {
        "kernel": kernel.name,
        "family": kernel.spec.family or kernel.name,
        "dtype": settings.dtype and settings.dtype.value,
        **_count_and_text("size", "shape", settings.size),
        **_count_and_text("block", "block_shape", settings.block),
        **_count_and_text("grid", "grid_shape", settings.grid or next(strided, None)),
        "cache": settings.cache,
        "stream": settings.stream,
        "init": settings.init or with_relative_paths(",".join(dict.fromkeys(own_inits))) or None,
        "data": kernel.data_params(settings.params),
        "seed": settings.seed,
        "l2": settings.l2,
        "batch": settings.batch,
        "overrides": _overrides(settings),
        "arch": arch_of(device.cc),
        "backend": device.backend,
        "device": device.name,
        **{PARAM_PREFIX + name: value for name, value in settings.params},
    }
