"""Resolves one point of a kernel to a Plan, or refuses it."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from runner.spec import limits, peaks
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import Invalid, Skipped
from runner.spec.hardware.device import Device
from runner.spec.kernel import Kernel
from runner.spec.language import snippets
from runner.spec.language.expressions import Expression, ExpressionError, Value
from runner.spec.language.names import ANY_DIMS, GRID_NAMES
from runner.spec.language.scope import Scope, launch_names
from runner.spec.plan import Buffer, Build, Plan, Step
from runner.spec.planning.buffers import plan_buffer, plan_tolerance
from runner.spec.settings import Settings
from runner.spec.steps.base import first_grid, plan_steps
from runner.spec.steps.context import Context
from runner.spec.units import format_shape


def plan(kernel: Kernel, settings: Settings, device: Device) -> Plan:
    """`settings` is a resolved point. Raises Skipped or Invalid."""
    _check_admitted(kernel, settings, device)
    try:
        return _plan(kernel, settings, device)
    except ExpressionError as error:
        raise Invalid(str(error)) from None
    except RecursionError:
        raise Invalid("the names under let are defined through too long a chain of each other") from None


def is_ruled_out(kernel: Kernel, settings: Settings, device: Device) -> bool:
    """Whether the kernel itself refuses the point. Far quicker than planning it."""
    try:
        _check_admitted(kernel, settings, device)
        _check_required(kernel, _scope(kernel, settings, device))
    except (Skipped, ExpressionError, RecursionError) as refusal:
        return isinstance(refusal, Skipped)
    return False


def _check_required(kernel: Kernel, scope: Scope) -> None:
    for condition, reason in kernel.spec.require.items():
        if not scope.value(condition):
            raise Skipped(f"{reason} (requires {condition})" if reason else f"requires {condition}")


def _check_admitted(kernel: Kernel, settings: Settings, device: Device) -> None:
    dtypes, dims, size = kernel.spec.dtypes, kernel.spec.dims, settings.size or ()
    if dtypes and settings.dtype not in dtypes:
        raise Skipped(f"{kernel.name} takes dtype {', '.join(dtypes)}, not {settings.dtype}")
    if len(size) > 3 if dims is None else len(size) != len(dims):
        wanted = "1 to 3 parts" if dims is None else " x ".join(dims)
        raise Skipped(f"{kernel.name} takes a size of {wanted}, not {format_shape(size)}")
    if settings.block:
        limits.check_block(settings.block, device)


def _plan(kernel: Kernel, settings: Settings, device: Device) -> Plan:
    spec = kernel.spec
    scope = _scope(kernel, settings, device)
    _check_required(kernel, scope)

    buffers = {name: plan_buffer(name, kernel, settings, scope) for name in spec.buffers}
    limits.check_memory(buffers.values(), settings, device)
    context = Context(settings, buffers, kernel.known)
    setup, steps = tuple(plan_steps(spec.setup, context, scope)), tuple(plan_steps(spec.steps, context, scope))
    result_in = _result_homes(buffers, context.memory_of)
    teardown = tuple(plan_steps(spec.teardown, context, scope))
    if not any(step.timed for step in steps):
        raise Invalid("no timed step is left to run at this point")
    every_step = (*setup, *steps, *teardown)
    for step in every_step:
        step.check_limits(device)

    return Plan(
        settings=settings,
        build=_build(kernel, every_step, scope),
        buffers=buffers,
        setup=setup,
        steps=steps,
        teardown=teardown,
        result_in=result_in,
        reference=kernel.functions.get("reference"),
        finish=kernel.functions.get("finish"),
        check=kernel.functions.get("check"),
        cpu=kernel.functions.get("cpu"),
        tolerance=plan_tolerance(spec.tolerance, scope),
        names=scope.computable(),
        bytes=None if spec.bytes is None else scope.number(spec.bytes),
        flops=None if spec.flops is None else scope.number(spec.flops),
        computes_in=_computes_in(spec.computes_in, list(buffers.values()), scope),
    )


def _point_names(kernel: Kernel, settings: Settings, device: Device) -> dict[str, Value]:
    """The names whose values need no evaluation."""
    size = settings.size or ()
    names: dict[str, Value] = {"size": math.prod(size), "sm_count": device.sm_count, "cc": device.cc}
    if kernel.spec.dims is None:
        names |= {"shape": size, "ndim": len(size), **dict(zip(ANY_DIMS, (1, 1, *size)[-3:], strict=True))}
    else:
        names |= zip(kernel.spec.dims, size, strict=True)
    if settings.dtype:
        names |= {"dtype": settings.dtype, "itemsize": settings.dtype.itemsize}
    if settings.block:
        names |= launch_names("block", settings.block)
    for name, value in settings.params:
        names[name] = DTYPE_NAMES.get(value, value) if isinstance(value, str) else value
    return names


def _scope(kernel: Kernel, settings: Settings, device: Device) -> Scope:
    scope = Scope(_point_names(kernel, settings, device))
    for name, expression in kernel.spec.let.items():
        scope.defer(name, partial(scope.value, expression))

    def grid_name(name: str) -> Value:
        grid = first_grid([*kernel.spec.steps, *kernel.spec.setup], scope, settings) or settings.grid
        if grid is None:
            raise ExpressionError(name, "has no value: set grid=, or give it under default")
        return launch_names("grid", grid)[name]

    for name in GRID_NAMES:
        scope.defer(name, partial(grid_name, name))
    return scope


def _computes_in(stated: Expression | None, buffers: Sequence[Buffer], scope: Scope) -> str:
    if stated is None:
        return peaks.main_format([each for each in buffers if each.is_input] or buffers)
    formats = {name: dtype.real for name, dtype in DTYPE_NAMES.items()} | {
        each: each for each in (peaks.TF32, peaks.FLOAT8)
    }
    if (value := str(scope.value(stated))) not in formats:
        raise ExpressionError(stated, f"is {value}, but computes_in needs a dtype, {peaks.TF32} or {peaks.FLOAT8}")
    return formats[value]


def _result_homes(buffers: Mapping[str, Buffer], memory_of: Mapping[str, Buffer]) -> dict[str, str]:
    homes = {name: memory_of[name].name for name, buffer in buffers.items() if buffer.is_output}
    for name, home in homes.items():
        if (buffers[name].dtype, buffers[name].count) != (buffers[home].dtype, buffers[home].count):
            raise Invalid(f"the output {name} ends up swapped with {home}, which has another size or dtype")
    return homes


def _build(kernel: Kernel, steps: Sequence[Step], scope: Scope) -> Build:
    def text(expression: str) -> str:
        return snippets.c_text(scope.value(expression))

    def macro(value: Value) -> str:
        return snippets.c_text(int(value) if isinstance(value, bool) else value)

    spec = kernel.spec
    build = Build(
        sources=kernel.sources,
        units=kernel.units,
        include=kernel.include,
        defines=tuple((name, macro(scope.value(expression))) for name, expression in spec.defines.items()),
        flags=tuple(snippets.fill_braces(flag, text) for flag in kernel.flags),
        link=tuple(spec.link),
        symbols=tuple(dict.fromkeys(buffer.symbol for buffer in spec.buffers.values() if buffer.symbol)),
    )
    for step in steps:
        build = step.added_to(build)
    return build
