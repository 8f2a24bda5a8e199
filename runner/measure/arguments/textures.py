"""Checks a texture. A GPU would ignore much of what is refused here, or read zeros."""

from runner.backends.descriptors import Texture
from runner.measure.arguments.options import Misfit, Options
from runner.spec.dtypes import DType
from runner.spec.language.arguments import ADDRESS_MODES, FILTERS
from runner.spec.units import Shape, format_shape
from runner.toolchain.traits import Traits

_SWITCH = (False, True)
# Width first, by the number of dims. They are the same from sm_75 on.
_LARGEST = {1: (2**17,), 2: (2**17, 2**16), 3: (2**14,) * 3}
_MOST_FETCHED = 2**28


def texture_of(options: Options, address: int, traits: Traits) -> Texture:
    options.allow("filter", "address", "normalized", "channels", "fractions", "fetch")
    buffer, dtype = options.buffer, options.buffer.dtype.real
    if options.pointer.offset:
        raise Misfit(f"gets a texture of a part of {buffer.name}, but one takes a whole buffer")
    if dtype not in (DType.FLOAT16, DType.FLOAT32) and not (dtype.kind in "iu" and dtype.itemsize <= 4):
        raise Misfit(f"gets a texture of {dtype}, but one holds float32, float16 or integers of up to 32 bits")
    channels, shape = _texels(options)
    is_linear = options.one_of("filter", FILTERS, "point") == "linear"
    is_normalized = bool(options.one_of("normalized", _SWITCH, False))
    modes = options.each_of("address", ADDRESS_MODES, "clamp")
    if len(modes) not in (1, len(shape)):
        raise Misfit(f"has {len(modes)} address modes for a texture of {len(shape)} dims")
    if not is_normalized and {"wrap", "mirror"} & set(modes):
        raise Misfit("has a texture that wraps or mirrors, which a GPU does only with 'normalized: true'")
    reads_fractions = bool(options.one_of("fractions", _SWITCH, is_linear and dtype.is_integer))
    if reads_fractions != (dtype.is_integer and dtype.itemsize <= 2 and (reads_fractions or is_linear)):
        raise Misfit(
            f"has a texture of {dtype}: integers are filtered only as fractions, and only those of 8 or 16 bits"
        )
    is_fetched = len(shape) == 1 and _is_fetched(options, traits)
    if is_fetched and (is_linear or is_normalized or (options.has("address") and modes != ("border",))):
        raise Misfit("has a texture that tex1Dfetch reads, which takes no filter, no address mode and only indices")
    largest = (_MOST_FETCHED,) if is_fetched else _LARGEST[len(shape)][::-1]
    if any(extent > most for extent, most in zip(shape, largest, strict=True)):
        raise Misfit(f"has a texture of {format_shape(shape)}, over the limit of {format_shape(largest)}", True)
    return Texture(
        name=buffer.name,
        address=address,
        dtype=dtype,
        channels=channels,
        extents=shape[::-1],
        address_modes=(modes * len(shape))[: len(shape)][::-1],
        is_linear=is_linear,
        has_normalized_coordinates=is_normalized,
        reads_fractions=reads_fractions,
        is_fetched=is_fetched,
    )


def _texels(options: Options) -> tuple[int, Shape]:
    """The channels of each, and the shape that they make."""
    buffer = options.buffer
    shape = (*buffer.shape, 2) if buffer.dtype.kind == "c" else buffer.shape
    channels = int(options.one_of("channels", (1, 2, 4), 2 if buffer.dtype.kind == "c" else 1))
    if channels > 1 and shape[-1] != channels:
        raise Misfit(f"has {channels} channels, so that must be the last dim of {buffer.name}, not {shape[-1]}")
    if len(shape := shape[:-1] or (1,) if channels > 1 else shape) > 3:
        raise Misfit(f"gets a texture of {format_shape(shape)}, but one has up to 3 dims, besides its channels")
    return channels, shape


def _is_fetched(options: Options, traits: Traits) -> bool:
    if traits.fetches and traits.samples and not any(map(options.has, ("fetch", "filter", "address", "normalized"))):
        raise Misfit("is in code that uses both tex1Dfetch and tex1D: give its texture 'fetch: true' or 'fetch: false'")
    return bool(options.one_of("fetch", _SWITCH, traits.fetches and not traits.samples))
