"""`launch`: starts a __global__ function."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from runner.spec import limits
from runner.spec.hardware.device import Device
from runner.spec.language import expressions, snippets
from runner.spec.language.fields import Arguments, Cache, Expr, LaunchExtents
from runner.spec.language.names import BLOCK_NAMES, GRID_NAMES, Local, NameCheck
from runner.spec.language.scope import Scope, launch_names
from runner.spec.plan import Argument, Build, LaunchConfig, Pointer, Step, leaves_of
from runner.spec.settings import Settings
from runner.spec.steps.base import StepSpec
from runner.spec.steps.context import Context
from runner.spec.units import Shape, format_shape, trimmed


@dataclass(frozen=True)
class Launch(LaunchConfig, Step):
    args: tuple[Argument, ...]
    grid_stride: bool

    @property
    def given_buffers(self) -> frozenset[str]:
        return frozenset(each.buffer for each in leaves_of(self.args) if isinstance(each, Pointer))

    def check_limits(self, device: Device) -> None:
        limits.check_launch(self, device)

    def added_to(self, build: Build) -> Build:
        return build if self.entry in build.kernels else replace(build, kernels=(*build.kernels, self.entry))

    @property
    def columns(self) -> dict[str, str]:
        return {"grid": format_shape(self.grid), "block": format_shape(self.block), "cache": self.cache}

    @property
    def tunable_grid(self) -> Shape | None:
        return self.grid if self.grid_stride else None


@dataclass(frozen=True, kw_only=True)
class LaunchSpec(StepSpec):
    launch: str
    overload: str | None = None
    args: Arguments = ()
    grid: LaunchExtents | None = None
    block: LaunchExtents | None = None
    shared: Expr = 0
    cache: Cache | None = None
    grid_stride: bool = False
    cluster: LaunchExtents | None = None
    cooperative: Expr = False

    def check(self, names: NameCheck, where: str, local: Local) -> None:
        names.use(f"{where}.block", *(self.block or ["block"]), local=local)
        names.use(f"{where}.grid", *(self.grid or ()), local=local | BLOCK_NAMES)
        names.use(f"{where}.cluster", *(self.cluster or ()), local=local | BLOCK_NAMES)
        if self.grid_stride or any(expressions.names_in(part) & GRID_NAMES for part in self.grid or ()):
            names.takes.add("grid")
        if self.cache is None:
            names.takes.add("cache")
        own = local | BLOCK_NAMES | GRID_NAMES
        names.use(f"{where}.shared", self.shared, local=own)
        names.use(f"{where}.cooperative", self.cooperative, local=own)
        names.use_function(where, self.launch, self.overload, self.args, own)

    def plan(self, context: Context, scope: Scope) -> Iterator[Step]:
        grid, block = self._shape(scope, context.settings)
        scope = scope.within(launch_names("grid", grid) | launch_names("block", block))
        entry, cluster = context.entry(self.launch, self.overload, scope), trimmed(scope.extents(self.cluster or [1]))
        yield Launch(
            name=self.name or snippets.bare_name(entry),
            timed=self.timed,
            entry=entry,
            args=context.arguments(self.args, scope),
            grid=grid,
            block=block,
            shared=scope.integer(self.shared),
            cache=self.cache or context.settings.cache or "PREFER_NONE",
            cluster=() if cluster == (1,) else cluster,
            cooperative=bool(scope.number(self.cooperative)),
            grid_stride=self.grid_stride,
        )

    @property
    def has_grid(self) -> bool:
        return True

    def first_grid(self, scope: Scope, settings: Settings) -> Shape:
        return self._shape(scope, settings)[0]

    def _shape(self, scope: Scope, settings: Settings) -> tuple[Shape, Shape]:
        """The grid and the block. With no `grid`, a launch gets one thread for each element, in whole clusters."""
        block = scope.extents(self.block) if self.block else settings.block or ()
        scope = scope.within(launch_names("block", block))
        if settings.grid:
            if self.grid_stride:
                return settings.grid, trimmed(block)
            scope = scope.within(launch_names("grid", settings.grid))
        together = scope.extents(self.cluster or [1])[0]
        covering = f"ceil_div(size, block * {together}) * {together}" if together > 1 else "ceil_div(size, block)"
        return trimmed(scope.extents(self.grid or [covering])), trimmed(block)
