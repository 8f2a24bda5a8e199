"""A buffer at one point: its type, its shape, where its values come from and how near they must be."""

import math
from pathlib import Path

from runner.spec.dtypes import DTYPE_NAMES, DType
from runner.spec.errors import Skipped
from runner.spec.kernel import Kernel
from runner.spec.language.expressions import ExpressionError
from runner.spec.language.scope import Scope
from runner.spec.plan import Buffer, Constant, FromInputs, Generator, Init, Scaled, Spread, Tolerance
from runner.spec.schema import BufferSpec, ToleranceSpec
from runner.spec.settings import BEYOND_A_RANGE, SIGNED, VALUE_KINDS, Settings

_BELOW_ZERO = ("negative", "large_negative", "signed")


def plan_buffer(name: str, kernel: Kernel, settings: Settings, scope: Scope) -> Buffer:
    spec = kernel.spec.buffers[name]
    value = scope.value(spec.dtype)
    dtype = DTYPE_NAMES.get(value) if isinstance(value, str) else None
    if dtype is None:
        raise ExpressionError(spec.dtype, f"is {value}, but the buffer {name} needs a dtype")
    shape = settings.size if spec.shape is None else scope.extents(spec.shape, least=0)
    if shape and 0 in shape and spec.role != "scratch":
        raise Skipped(f"{name} has no elements at this point")
    init = redraw = kernel.input_files.get(name) or _own_init(spec, dtype, scope)
    if kernel.shapes and name in kernel.shapes.arrays:
        init = redraw = FromInputs()
    is_open = spec.redraw and "init" not in spec.model_fields_set and not dtype.is_integer
    hides_signs = bool(kernel.task and kernel.task.lacks_negative_values and spec.is_input and is_open)
    if hides_signs and settings.init == SIGNED:
        init = redraw = Spread()
    elif kernel.is_bench and spec.is_input and is_open and settings.init:
        init = Generator("uniform")
    if spec.is_input and isinstance(own := init, Generator):
        init = replaced(own, settings.init, dtype, is_open) if settings.init else own
        redraw = own if own.is_random and not init.is_random else init
    elif isinstance(init, Path) or (isinstance(init, FromInputs) and kernel.shapes and not kernel.shapes.varies):
        redraw = None if dtype.is_integer else Scaled(init)
    if not ((spec.is_input or kernel.is_bench) and spec.redraw) or isinstance(init, Constant):
        redraw = None
    tolerance = plan_tolerance(spec.tolerance, scope)
    return Buffer(
        name,
        spec.role,
        dtype,
        shape or (1,),
        init,
        redraw,
        spec.symbol,
        tolerance,
        hides_signs and not settings.init if kernel.is_bench else is_open and init == Generator("uniform"),
    )


def replaced(own: Generator, init: str, dtype: DType, is_open: bool) -> Generator:
    """The range outlives init=, since values outside it may be no valid input: indices, say.

    A float buffer `is_open` if its YAML says nothing of its values.
    """
    if init not in VALUE_KINDS:
        return Generator(init, own.span)
    if init in BEYOND_A_RANGE:
        has_them = not (own.span or dtype.is_integer or (init == "masked" and dtype is DType.FLOAT8_E4M3))
        can_be = has_them and own.is_random and not own.is_sorted and (is_open or init != SIGNED)
        return Generator(init) if can_be else own
    lowest = own.span[0] if own.span else dtype.bounds[0] if dtype.is_integer else -math.inf
    can_be = own.is_random and (lowest < 0 or init not in _BELOW_ZERO)
    return Generator(init, own.span, own.is_sorted) if can_be else own


def _own_init(spec: BufferSpec, dtype: DType, scope: Scope) -> Init | None:
    if not spec.has_init:
        return None
    if isinstance(spec.init, str):
        return _named(spec.init, None, dtype)
    if not isinstance(spec.init, tuple):
        return _constant(spec.init, dtype)
    name, bounds = spec.init
    low, high = (scope.integer(bound, -(2**63)) if dtype.is_integer else scope.number(bound) for bound in bounds)
    if not low < high:
        raise ExpressionError(f"[{low}, {high})", "is an empty range for init")
    lowest, highest = dtype.bounds if dtype.is_integer else (-float(dtype.floats.max), float(dtype.floats.max))
    if low < lowest or high - dtype.is_integer > highest:
        raise ExpressionError(f"[{low}, {high})", f"is a range for init that {dtype} cannot hold")
    return _named(name, (low, high), dtype)


def _named(name: str, span: tuple[float, float] | None, dtype: DType) -> Generator:
    if name in BEYOND_A_RANGE and (span or dtype.is_integer):
        raise ExpressionError(f"init: {name}", "is only for floats, and takes no range")
    return Generator(name, span)


def _constant(value: float, dtype: DType) -> Constant:
    try:
        # An infinity is the start of a minimum or a maximum, in any type.
        return Constant(dtype.bytes_of(dtype.extremes[value > 0] if math.isinf(value) else value))
    except ValueError as error:
        raise ExpressionError(f"init: {value}", f"is no {dtype}: it {error}") from None


def plan_tolerance(spec: ToleranceSpec | None, scope: Scope) -> Tolerance | None:
    if spec is None:
        return None
    parts = [float(scope.number(part)) for part in spec.terms]
    if not all(part >= 0 for part in parts):
        raise ExpressionError("tolerance", "cannot be negative")
    rtol, atol, rms_share, peak_share = parts
    return Tolerance(rtol, atol, rms_share, peak_share)
