"""The names of expressions, with their values at one point."""

import math
from collections.abc import Callable
from functools import partial

from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.hardware.device import Device
from runner.spec.kernel import Kernel
from runner.spec.language.expressions import ExpressionError, Value
from runner.spec.language.names import ANY_DIMS, GRID_NAMES
from runner.spec.language.scope import Scope, launch_names
from runner.spec.language.values import ParamValue, PathText, is_path
from runner.spec.schema import ChoiceSpec
from runner.spec.settings import Settings
from runner.spec.step_specs import first_grid
from runner.spec.units import Shape


def size_names(kernel: Kernel, size: Shape) -> dict[str, Value]:
    names: dict[str, Value] = {"size": math.prod(size)}
    if kernel.spec.dims is None:
        return names | {"shape": size, "ndim": len(size), **dict(zip(ANY_DIMS, (1, 1, *size)[-3:], strict=True))}
    return names | dict(zip(kernel.spec.dims, size, strict=True))


def _param(value: ParamValue) -> Value:
    if not isinstance(value, str):
        return value
    return PathText(value) if is_path(value) else DTYPE_NAMES.get(value, value)


def _point_names(kernel: Kernel, settings: Settings, device: Device) -> dict[str, Value]:
    """The names whose values need no evaluation."""
    names: dict[str, Value] = {"sm_count": device.sm_count, "cc": device.cc}
    if settings.size:
        names |= size_names(kernel, settings.size)
    if settings.dtype:
        names |= {"dtype": settings.dtype, "itemsize": settings.dtype.itemsize}
    if settings.block:
        names |= launch_names("block", settings.block)
    for name, value in settings.params:
        names[name] = _param(value)
    return {**(kernel.shapes.numbers if kernel.shapes else {}), **names}


def scope_of(kernel: Kernel, settings: Settings, device: Device) -> Scope:
    def chosen_row(name: str) -> Value:
        def supposing(row: str) -> Scope:
            return _scope(kernel, settings, device, lambda table: row if table == name else scope.lookup(table))

        return _best_row(name, kernel.spec.choose[name], supposing)

    scope = _scope(kernel, settings, device, chosen_row)
    return scope


def _best_row(name: str, table: ChoiceSpec, supposing: Callable[[str], Scope]) -> str:
    costs = {}
    for row, cells in table.among.items():
        if (scope := supposing(row)).value(cells.get("when", True)):
            if table.least is None:
                return row
            costs[row] = scope.number(table.least)
    if not costs:
        raise ExpressionError(f"choose.{name}", "has no row whose condition holds")
    return min(costs, key=costs.__getitem__)


def _scope(kernel: Kernel, settings: Settings, device: Device, row_of: Callable[[str], Value]) -> Scope:
    scope = Scope(_point_names(kernel, settings, device))

    def cell(table: str, column: str) -> Value:
        return scope.value(kernel.spec.choose[table].among[str(scope.lookup(table))][column])

    for name, table in kernel.spec.choose.items():
        scope.defer(name, partial(row_of, name))
        for column in table.columns:
            scope.defer(column, partial(cell, name, column))
    if "fast_fp64" in kernel.known:
        scope.defer("fast_fp64", lambda: device.has_fast_fp64)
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
