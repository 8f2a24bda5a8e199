"""Resolves one point of a kernel to a Plan, or refuses it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from runner.spec import limits, peaks
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import ConfigError, Invalid, Skipped
from runner.spec.hardware.device import Device
from runner.spec.kernel import Kernel
from runner.spec.language.expressions import ExpressionError
from runner.spec.plan import Buffer, Generator, InputsCall, InputShapes, Plan, Spread
from runner.spec.planning.buffers import plan_buffer, plan_tolerance
from runner.spec.planning.parts import Parts, check_admitted, check_required
from runner.spec.planning.scopes import scope_of, size_names
from runner.spec.points import fallback_size, fitted
from runner.spec.settings import Settings
from runner.spec.step_specs import plan_steps
from runner.spec.units import Shape, format_shape


def plan(kernel: Kernel, settings: Settings, device: Device, shapes: InputShapes | None = None) -> Plan:
    """`settings` is a resolved point, and `shapes` what the kernel's `inputs` gave there. Raises Skipped or Invalid."""
    check_admitted(kernel, settings, device)
    with _as_a_failure():
        if shapes is None:
            return _plan(kernel, settings, device)
        planned = _plan(*with_data(kernel, settings, shapes), device)
        return replace(
            planned,
            tolerance=planned.tolerance or shapes.tolerance,
            inputs_call=_inputs_call(kernel, settings, device),
            input_shapes=shapes,
            is_a_tasks_candidate=bool(kernel.task and kernel.task.is_a_candidate),
        )


def plan_inputs(kernel: Kernel, settings: Settings, device: Device) -> InputsCall:
    """What must be run before a kernel that has `inputs` can be planned."""
    with _as_a_failure():
        _check_before_inputs(kernel, settings, device)
        return _inputs_call(kernel, settings, device)


@contextmanager
def _as_a_failure() -> Iterator[None]:
    try:
        yield
    except ExpressionError as error:
        raise Invalid(str(error)) from None
    except RecursionError:
        raise Invalid("the names under let are defined through too long a chain of each other") from None


def is_ruled_out(kernel: Kernel, settings: Settings, device: Device) -> bool:
    """Whether the kernel itself refuses the point. Far quicker than planning it."""
    try:
        _check_before_inputs(kernel, settings, device)
    except (Skipped, RecursionError) as refusal:
        return isinstance(refusal, Skipped)
    return False


def _check_before_inputs(kernel: Kernel, settings: Settings, device: Device) -> None:
    """It passes over the conditions that have no value yet. With `inputs`, those on the size are among them."""
    check_admitted(kernel, settings, device)
    scope = scope_of(kernel, replace(settings, size=None) if kernel.awaits_inputs else settings, device)
    for condition, reason in kernel.spec.require.items():
        with suppress(ExpressionError):
            check_required({condition: reason}, scope)


def _plan(kernel: Kernel, settings: Settings, device: Device) -> Plan:
    spec = kernel.spec
    scope = scope_of(kernel, settings, device)
    check_required(spec.require, scope)

    buffers = {name: plan_buffer(name, kernel, settings, scope) for name in spec.buffers}
    generators = (buffer.init for buffer in buffers.values() if buffer.is_input)
    if not any(init == Spread() or (isinstance(init, Generator) and init.name == settings.init) for init in generators):
        settings = replace(settings, init=None)
    limits.check_memory(buffers.values(), settings, device)
    parts = Parts(kernel, scope, buffers, device)
    context = parts.context(kernel, settings, buffers)
    setup, steps = tuple(plan_steps(spec.setup, context, scope)), tuple(plan_steps(spec.steps, context, scope))
    result_in = _result_homes(buffers, context.memory_of)
    teardown = tuple(plan_steps(spec.teardown, context, scope))
    setup, teardown = (*setup, *parts.setup), (*parts.teardown, *teardown)
    if len(parts.buffers) > len(buffers):
        limits.check_memory(parts.buffers.values(), settings, device)
    if not any(step.timed for step in steps):
        raise Invalid("no timed step is left to run at this point")
    every_step = (*setup, *steps, *teardown)
    for step in every_step:
        step.check_limits(device)

    return Plan(
        settings=settings,
        build=parts.build(every_step),
        buffers=parts.buffers,
        setup=setup,
        steps=steps,
        teardown=teardown,
        result_in=result_in,
        reference=kernel.functions.get("reference"),
        finish=kernel.functions.get("finish"),
        check=kernel.functions.get("check"),
        cpu=kernel.functions.get("cpu"),
        tolerance=plan_tolerance(spec.tolerance, scope),
        names=scope.computable(spec.computed_names),
        bytes=None if spec.bytes is None else scope.number(spec.bytes),
        flops=None if spec.flops is None else scope.number(spec.flops),
        computes_in=_computes_in(parts, list(buffers.values())),
        arrays=next((own.spec.arrays for own, _ in parts.kernels if own.step_functions), spec.arrays),
        reference_on_gpu=spec.reference_on == "gpu",
        allows_races=any(own.spec.allow_races for own, _ in parts.kernels),
    )


def _computes_in(parts: Parts, buffers: Sequence[Buffer]) -> str:
    statements = ((kernel.spec.computes_in, scope) for kernel, scope in parts.kernels if kernel.spec.computes_in)
    stated, scope = next(statements, (None, None))
    if not (stated and scope):
        return peaks.main_format([buffer for buffer in buffers if buffer.is_input] or buffers)
    formats = {name: dtype.real for name, dtype in DTYPE_NAMES.items()} | {
        name: name for name in (peaks.TF32, peaks.FLOAT8)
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


def _inputs_call(kernel: Kernel, settings: Settings, device: Device) -> InputsCall:
    sized = replace(settings, size=settings.size or fallback_size(kernel.spec.dims))
    redraws = settings.verify and bool(kernel.spec.reference or kernel.spec.check)
    names = scope_of(kernel, sized, device).computable()
    held = tuple(sorted(kernel.task.held)) if kernel.task and not device.is_gpu else None
    return InputsCall(
        kernel.functions["inputs"], kernel.folder, names, settings.seed, redraws, kernel.is_bench, settings.layout, held
    )


def with_data(kernel: Kernel, settings: Settings, shapes: InputShapes) -> tuple[Kernel, Settings]:
    """The kernel and the point, once `inputs` has settled their buffers and their size."""
    # A function may hand back a param that it was given.
    numbers = {name: value for name, value in shapes.numbers.items() if (name, value) not in settings.params}
    try:
        given = kernel.given(replace(shapes, numbers=numbers))
        if kernel.is_bench:
            return given, _of_arguments(kernel, settings, shapes)
        return given, replace(settings, size=_size(kernel, settings, shapes))
    except ConfigError as error:
        raise Invalid(f"{error} ({kernel.spec.inputs} returned {', '.join([*shapes.arrays, *numbers])})") from None


def _of_arguments(kernel: Kernel, settings: Settings, shapes: InputShapes) -> Settings:
    """The size and the dtype are the largest argument's, unless they were asked for."""
    assert shapes.largest
    dtype, shape = shapes.largest
    size = settings.size or fallback_size(kernel.spec.dims)
    if not {*size_names(kernel, size), *kernel.spec.computed_names} & set(shapes.asked):
        if settings.size:
            why = (
                "a task's sizes are its params" if kernel.task else "inputs asks for none of size, shape, n or the dims"
            )
            raise Invalid(f"size= would change nothing, as {why}")
        size = shape if len(kernel.spec.dims or shape) == len(shape) else size
    params = tuple(sorted({**dict(settings.params), **shapes.shrunk}.items()))
    return replace(settings, size=size, dtype=settings.dtype or dtype, params=params)


def _size(kernel: Kernel, settings: Settings, shapes: InputShapes) -> Shape:
    dims, size = kernel.spec.dims or [], settings.size or fallback_size(kernel.spec.dims)
    if not (settings.size or len(dims) > 1 or size_names(kernel, size).keys() & shapes.asked):
        largest = max((shape for _, shape in shapes.arrays.values()), key=math.prod, default=size)
        size = largest if not dims and len(largest) <= 3 else (math.prod(largest),)
    if "size" in shapes.numbers and len(dims) != 1:
        raise ConfigError("size is the product of the dims: return those")
    returned = [shapes.numbers.get(dim, shapes.numbers.get("size", own)) for dim, own in zip(dims, size, strict=False)]
    for dim, extent in zip(dims, returned, strict=True):
        if extent < 0 or not float(extent).is_integer():
            raise ConfigError(f"the dim {dim} cannot be {extent}")
    default = kernel.spec.default
    own_sizes = [fitted(size, kernel.spec.dims) for size in (default.size, default.emulator_size) if size]
    if settings.size and settings.size not in own_sizes and returned and tuple(returned) != size:
        raise ConfigError(
            f"size={format_shape(size)} was asked for, but the data's is {format_shape(tuple(map(int, returned)))}: "
            "leave size out"
        )
    if 0 in (size := tuple(map(int, returned)) or size):
        raise Skipped(f"what {kernel.spec.inputs} returned has no elements")
    return size
