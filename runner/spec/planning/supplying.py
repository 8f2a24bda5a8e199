"""A kernel's `inputs`: what the function is offered, and the size of the point that its answer makes."""

import math
from dataclasses import replace

from runner.spec.errors import ConfigError, Invalid, Skipped
from runner.spec.hardware.device import Device
from runner.spec.kernel import Kernel
from runner.spec.plan import Supplier, Supply
from runner.spec.planning.scopes import scope_of, size_names
from runner.spec.points import fallback_size, fitted
from runner.spec.settings import Settings
from runner.spec.units import Shape, format_shape


def supplier_of(kernel: Kernel, settings: Settings, device: Device) -> Supplier:
    sized = replace(settings, size=settings.size or fallback_size(kernel.spec.dims))
    redraws = settings.verify and bool(kernel.spec.reference or kernel.spec.check)
    names = scope_of(kernel, sized, device).computable()
    return Supplier(kernel.functions["inputs"], kernel.folder, names, settings.seed, redraws, kernel.is_bench)


def supplied(kernel: Kernel, settings: Settings, supply: Supply) -> tuple[Kernel, Settings]:
    # A function may hand back a param that it was given.
    numbers = {name: value for name, value in supply.numbers.items() if (name, value) not in settings.params}
    try:
        given = kernel.given(replace(supply, numbers=numbers))
        if kernel.is_bench:
            return given, _of_arguments(kernel, settings, supply)
        return given, replace(settings, size=_size(kernel, settings, supply))
    except ConfigError as error:
        raise Invalid(f"{error} ({kernel.spec.inputs} returned {', '.join([*supply.arrays, *numbers])})") from None


def _of_arguments(kernel: Kernel, settings: Settings, supply: Supply) -> Settings:
    """The size and the dtype are the largest argument's, unless they were asked for."""
    dtype, shape = max(supply.arrays.values(), key=lambda array: math.prod(array[1]))
    size = settings.size or fallback_size(kernel.spec.dims)
    if not {*size_names(kernel, size), *kernel.spec.computed_names} & set(supply.asked):
        if settings.size:
            raise Invalid("size= would change nothing, as inputs asks for none of size, shape, n or the dims")
        size = shape if len(kernel.spec.dims or shape) == len(shape) else size
    return replace(settings, size=size, dtype=settings.dtype or dtype)


def _size(kernel: Kernel, settings: Settings, supply: Supply) -> Shape:
    dims, size = kernel.spec.dims or [], settings.size or fallback_size(kernel.spec.dims)
    if not (settings.size or len(dims) > 1 or size_names(kernel, size).keys() & supply.asked):
        largest = max((shape for _, shape in supply.arrays.values()), key=math.prod, default=size)
        size = largest if not dims and len(largest) <= 3 else (math.prod(largest),)
    if "size" in supply.numbers and len(dims) != 1:
        raise ConfigError("size is the product of the dims: return those")
    returned = [supply.numbers.get(dim, supply.numbers.get("size", own)) for dim, own in zip(dims, size, strict=False)]
    for dim, extent in zip(dims, returned, strict=True):
        if extent < 0 or not float(extent).is_integer():
            raise ConfigError(f"the dim {dim} cannot be {extent}")
    default = kernel.spec.default
    own_sizes = [fitted(each, kernel.spec.dims) for each in (default.size, default.emulator_size) if each]
    if settings.size and settings.size not in own_sizes and returned and tuple(returned) != size:
        raise ConfigError(
            f"size={format_shape(size)} was asked for, but the data's is {format_shape(tuple(map(int, returned)))}: "
            "leave size out"
        )
    if 0 in (size := tuple(map(int, returned)) or size):
        raise Skipped(f"what {kernel.spec.inputs} returned has no elements")
    return size
