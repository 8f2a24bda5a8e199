"""Gathers what a point needs from its kernel and from those that its steps `use`: buffers, setup, and one build."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from runner.spec import limits
from runner.spec.errors import Invalid, Skipped
from runner.spec.hardware.device import Device
from runner.spec.kernel import Kernel
from runner.spec.language import snippets
from runner.spec.language.expressions import Value
from runner.spec.language.scope import Scope
from runner.spec.plan import Buffer, Build, Step
from runner.spec.planning.buffers import plan_buffer
from runner.spec.planning.scopes import scope_of
from runner.spec.points import with_defaults
from runner.spec.settings import Settings
from runner.spec.step_specs import Context, StepSpec, UseSpec, plan_steps
from runner.spec.steps import Python
from runner.spec.units import format_shape


def check_required(conditions: Mapping[str, str], scope: Scope) -> None:
    for condition, reason in conditions.items():
        if not scope.value(condition):
            raise Skipped(f"{reason} (requires {condition})" if reason else f"requires {condition}")


def check_admitted(kernel: Kernel, settings: Settings, device: Device) -> None:
    dtypes, dims, size = kernel.spec.dtypes, kernel.spec.dims, settings.size or ()
    if dtypes and settings.dtype not in dtypes:
        raise Skipped(f"{kernel.name} takes dtype {', '.join(dtypes)}, not {settings.dtype}")
    if size and (len(size) > 3 if dims is None else len(size) != len(dims)):
        wanted = "1 to 3 parts" if dims is None else " x ".join(dims)
        raise Skipped(f"{kernel.name} takes a size of {wanted}, not {format_shape(size)}")
    if settings.block:
        limits.check_block(settings.block, device)


class Parts:
    """`kernels` are those that take part, with their scopes. `setup` and `teardown` are those of the used ones."""

    def __init__(self, kernel: Kernel, scope: Scope, buffers: Mapping[str, Buffer], device: Device) -> None:
        self.kernels, self.buffers, self.device = [(kernel, scope)], dict(buffers), device
        self.setup: list[Step] = []
        self.teardown: list[Step] = []

    def context(self, kernel: Kernel, settings: Settings, buffers: Mapping[str, Buffer]) -> Context:
        return Context(settings, buffers, kernel.known, kernel.step_functions, kernel.of_tensors, _Used(self, kernel))

    def add_scratch(self, kernel: Kernel, buffer: Buffer) -> Buffer:
        """Under its kernel's name. A kernel that is used again finds it as it was left, if it has the same shape."""
        buffer = replace(buffer, name=f"{kernel.name}.{buffer.name}")
        while self.buffers.setdefault(buffer.name, buffer) != buffer:
            buffer = replace(buffer, name=f"{buffer.name}'")
        return buffer

    def build(self, steps: Sequence[Step]) -> Build:
        build, *others = dict.fromkeys(_build_of(kernel, scope) for kernel, scope in self.kernels)
        for other in others:
            build = _joined(build, other)
        for step in steps:
            build = step.added_to(build)
        return build


class _Used:
    """The kernels that one kernel uses."""

    def __init__(self, parts: Parts, user: Kernel) -> None:
        self._parts, self._user = parts, user

    def _admitted(self, use: UseSpec, context: Context, scope: Scope) -> tuple[Kernel, Settings, Scope]:
        kernel, device = self._user.uses[use.use], self._parts.device
        settings = with_defaults(kernel, replace(context.settings, block=None, grid=None, params=()))
        given: dict[str, Any] = {name: scope.value(expression) for name, expression in use.params}
        settings = replace(settings, params=tuple((dict(settings.params) | given).items()))
        check_admitted(kernel, settings, device)
        check_required(kernel.spec.require, own_scope := scope_of(kernel, settings, device))
        return kernel, settings, own_scope

    def refusal(self, use: UseSpec, context: Context, scope: Scope) -> Skipped | None:
        try:
            self._admitted(use, context, scope)
        except Skipped as refusal:
            return refusal
        return None

    def steps(self, use: UseSpec, context: Context, scope: Scope) -> Iterable[Step]:
        parts, (kernel, settings, own_scope) = self._parts, self._admitted(use, context, scope)
        parts.kernels.append((kernel, own_scope))
        buffers = {
            name: self._home(kernel, plan_buffer(name, kernel, settings, own_scope), context)
            for name in kernel.spec.buffers
        }
        own = parts.context(kernel, settings, buffers)

        def planned(specs: Sequence[StepSpec]) -> list[Step]:
            return [_with_names(step, own_scope) for step in plan_steps(specs, own, own_scope)]

        setup, steps = planned(kernel.spec.setup), planned(kernel.spec.steps)
        # Its swaps hold for its user too.
        context.memory_of |= {name: home for name, home in own.memory_of.items() if name in context.memory_of}
        parts.setup += [step for step in setup if step not in parts.setup]
        parts.teardown[:0] = [step for step in planned(kernel.spec.teardown) if step not in parts.teardown]
        return steps

    def _home(self, kernel: Kernel, buffer: Buffer, context: Context) -> Buffer:
        home = context.memory_of.get(buffer.name)
        if not home and buffer.role == "scratch":
            return self._parts.add_scratch(kernel, buffer)
        if not home or (home.dtype, home.count, home.symbol) != (buffer.dtype, buffer.count, buffer.symbol):
            found = _in_words(home) if home else "no such buffer"
            raise Invalid(
                f"{kernel.name} takes {buffer.name} as {_in_words(buffer)}, but {self._user.name} has {found}"
            )
        return home


def _in_words(buffer: Buffer) -> str:
    return f"{buffer.dtype}[{format_shape(buffer.shape)}]" + (f" in {buffer.symbol}" if buffer.symbol else "")


def _with_names(step: Step, scope: Scope) -> Step:
    """A python step is given its own kernel's names, which the plan does not have."""
    return replace(step, own_names={**scope.computable(), **step.own_names}) if isinstance(step, Python) else step


def _build_of(kernel: Kernel, scope: Scope) -> Build:
    def text(expression: str) -> str:
        return snippets.c_text(scope.value(expression))

    def macro(value: Value) -> str:
        return snippets.c_text(int(value) if isinstance(value, bool) else value)

    spec = kernel.spec
    return Build(
        sources=(*kernel.sources, *filter(None, [kernel.code])),
        units=kernel.units,
        include=(*kernel.include, kernel.folder) if kernel.code else kernel.include,
        defines=tuple((name, macro(scope.value(expression))) for name, expression in spec.defines.items()),
        flags=tuple(snippets.fill_braces(flag, text) for flag in kernel.flags),
        link=tuple(spec.link),
        symbols=tuple(dict.fromkeys(buffer.symbol for buffer in spec.buffers.values() if buffer.symbol)),
    )


def _joined(one: Build, other: Build) -> Build:
    for name, value in other.defines:
        if dict(one.defines).get(name, value) != value:
            raise Invalid(f"the kernels that run here are compiled together, but give the macro {name} two values")
    fields: dict[str, Any] = {name: tuple(dict.fromkeys((*own, *vars(other)[name]))) for name, own in vars(one).items()}
    # A word may belong to the flag before it, and so come twice.
    return replace(Build(**fields), flags=one.flags + other.flags * (other.flags != one.flags))
