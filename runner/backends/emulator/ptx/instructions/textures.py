"""Reading a texture object."""

from collections.abc import Callable

from runner.backends.emulator.ptx.declarations import Untranslated
from runner.backends.emulator.ptx.operands import Op


def _texture(op: Op) -> str:
    # With no mipmaps, every level is the first.
    has_level = bool(op.take("level"))
    rank, _ = int(op.need("1d 2d 3d")[0]), op.need("v4")
    _, fetches = op.need("f32 s32 u32"), op.need("f32 s32") == "s32"
    handle, coordinates = op.with_coordinates(1)
    if len(op.operands) != 2 + has_level or len(op.parts(0)) != 4 or (fetches and rank > 1):
        raise Untranslated
    position = ", ".join(op.read(operand, "b32") for operand in coordinates[:rank])
    read = (
        f"arithmetic_texture({op.site}, {op.read(handle, 'u64')}, {rank}, (u32[]){{{position}}}, {fetches:d}, texel);"
    )
    return f"u32 texel[4]; {read}" + "".join(
        op.write(part, "b32", f"texel[{at}]") for at, part in enumerate(op.parts(0))
    )


TABLE: dict[str, Callable[[Op], str]] = {"tex": _texture}
