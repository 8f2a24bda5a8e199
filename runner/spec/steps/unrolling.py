"""Unrolls a kernel's steps, with their `when`, `repeat` and `swap`, into a flat list."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from runner.spec.kernel import Kernel
from runner.spec.language import snippets
from runner.spec.language.expressions import Expression, ExpressionError
from runner.spec.language.scope import Scope, launch_names
from runner.spec.plan import Argument, Buffer, Call, Copy, Launch, Pointer, Step, Zero
from runner.spec.schema import StepSpec
from runner.spec.settings import Settings
from runner.spec.units import Shape, trimmed

MAX_STEPS = 10_000


def launch_shape(step: StepSpec, scope: Scope, settings: Settings) -> tuple[Shape, Shape]:
    """The grid and the block. With no `grid`, a launch gets one thread for each element."""
    block = scope.extents(step.block) if step.block else settings.block or ()
    scope = scope.within(launch_names("block", block))
    if settings.grid:
        if step.grid_stride:
            return settings.grid, trimmed(block)
        scope = scope.within(launch_names("grid", settings.grid))
    return trimmed(scope.extents(step.grid or ["ceil_div(size, block)"])), trimmed(block)


def first_grid(steps: Sequence[StepSpec], scope: Scope, settings: Settings) -> Shape | None:
    for step in steps:
        if not (step.launch or step.steps) or not scope.value(step.when):
            continue
        if step.launch:
            return launch_shape(step, scope, settings)[0]
        if grid := first_grid(step.steps, scope.within({"i": 0}), settings):
            return grid
    return None


class StepPlanner:
    def __init__(self, kernel: Kernel, settings: Settings, buffers: Mapping[str, Buffer]) -> None:
        self._kernel = kernel
        self._settings = settings
        self._buffers = buffers
        self._budget = MAX_STEPS
        # The memory that each name stands for. A swap outlasts its repeat, as a swap of pointers would.
        self.memory_of = {name: name for name in buffers}

    def unroll(self, steps: Sequence[StepSpec], scope: Scope) -> Iterator[Step]:
        for step in steps:
            self._budget -= 1
            if self._budget < 0:
                raise ExpressionError("steps", f"unroll to more than the limit of {MAX_STEPS:,}")
            if not scope.value(step.when):
                continue
            if step.repeat is None:
                yield self._plan(step, scope)
            else:
                yield from self._repeat(step, scope.integer(step.repeat), scope)

    def _repeat(self, step: StepSpec, rounds: int, scope: Scope) -> Iterator[Step]:
        for i in range(rounds):
            for inner in self.unroll(step.steps, scope.within({"i": i})):
                name = f"{step.name}[{i}].{inner.name}" if step.name else f"{inner.name}[{i}]"
                yield replace(inner, name=name, timed=inner.timed and step.timed)
            if step.swap:
                first, second = step.swap
                self.memory_of |= {first: self.memory_of[second], second: self.memory_of[first]}

    def _plan(self, step: StepSpec, scope: Scope) -> Step:
        if step.zero:
            return Zero(step.name or f"zero {step.zero}", step.timed, self.memory_of[step.zero])
        if step.copy_:
            return self._copy(step, *step.copy_)
        if step.call:
            name = step.name or snippets.bare_name(step.call)
            return Call(name, step.timed, self._entry(step.call, scope), self._arguments(step, scope))
        assert step.launch
        grid, block = launch_shape(step, scope, self._settings)
        scope = scope.within(launch_names("grid", grid) | launch_names("block", block))
        return Launch(
            name=step.name or snippets.bare_name(step.launch),
            timed=step.timed,
            entry=self._entry(step.launch, scope),
            args=self._arguments(step, scope),
            grid=grid,
            block=block,
            shared=scope.integer(step.shared),
            cache=step.cache or self._settings.cache or "PREFER_NONE",
            grid_stride=step.grid_stride,
        )

    def _copy(self, step: StepSpec, source_name: str, target_name: str) -> Copy:
        source, target = (self._buffers[self.memory_of[name]] for name in (source_name, target_name))
        if source.dtype != target.dtype:
            raise ExpressionError(f"copy: [{source_name}, {target_name}]", f"mixes {source.dtype} and {target.dtype}")
        nbytes = min(source.nbytes, target.nbytes)
        return Copy(step.name or f"copy {source_name}", step.timed, source.name, target.name, nbytes)

    def _entry(self, entry: str, scope: Scope) -> str:
        def argument(expression: str) -> str:
            value = scope.value(expression)
            return snippets.c_text(scope.integer(expression, -(2**63)) if isinstance(value, float) else value)

        return snippets.fill_template(entry, self._kernel.known | {"i"}, argument)

    def _arguments(self, step: StepSpec, scope: Scope) -> tuple[Argument, ...]:
        return tuple(None if text is None else self._argument(text, scope) for text in step.args)

    def _argument(self, text: Expression, scope: Scope) -> Argument:
        pointer = snippets.split_pointer(text, self._buffers)
        if pointer is None:
            return scope.number(text)
        buffer = self._buffers[self.memory_of[pointer[0]]]
        offset = scope.integer(pointer[1], -(2**63))
        if not 0 <= offset <= buffer.count:
            raise ExpressionError(text, f"points at element {offset:,} of a buffer that has {buffer.count:,}")
        return Pointer(buffer.name, offset)
