"""How the YAML writes each kind of step, and how that is checked and planned."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Protocol

from pydantic import PlainValidator, TypeAdapter

from runner.spec.errors import Skipped
from runner.spec.language import expressions, snippets
from runner.spec.language.expressions import ExpressionError
from runner.spec.language.fields import (
    STREAM,
    Arguments,
    Cache,
    Expr,
    FunctionName,
    LaunchExtents,
    NamedValues,
    Written,
    given_fields,
    with_quoted_words,
)
from runner.spec.language.names import BLOCK_NAMES, GRID_NAMES, Local, NameCheck
from runner.spec.language.scope import Scope, launch_names
from runner.spec.language.values import is_path
from runner.spec.plan import Argument, Buffer, Function, Pointer, Step, Stream
from runner.spec.settings import Settings
from runner.spec.steps import Call, Copy, Launch, Python, TensorCall, Zero
from runner.spec.units import Shape, trimmed

MAX_STEPS = 10_000


class UsedKernels(Protocol):
    """Plans the kernels that steps `use`."""

    def refusal(self, use: "UseSpec", context: "Context", scope: Scope) -> Skipped | None:
        """Why that kernel does not take this point, if it does not."""

    def steps(self, use: "UseSpec", context: "Context", scope: Scope) -> Iterable[Step]: ...


class Context:
    """What the steps of one kernel share while they are planned. `of_tensors` is as in Kernel."""

    def __init__(
        self,
        settings: Settings,
        buffers: Mapping[str, Buffer],
        known: frozenset[str],
        functions: Mapping[str, Function],
        of_tensors: Mapping[str, Path],
        used: UsedKernels,
    ) -> None:
        self.of_tensors, self.used = of_tensors, used
        self.settings, self._known, self.functions = settings, known, functions
        self._steps_left = MAX_STEPS
        # The memory that each name stands for. A swap outlasts its repeat, as a swap of pointers would.
        self.memory_of = dict(buffers)

    @property
    def homes(self) -> dict[str, str]:
        return {name: buffer.name for name, buffer in self.memory_of.items()}

    def count_step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise ExpressionError("steps", f"unroll to more than the limit of {MAX_STEPS:,}")

    def entry(self, written: str, overload: str | None, scope: Scope) -> str:
        def argument(expression: str) -> str:
            value = scope.value(expression)
            return snippets.c_text(scope.integer(expression, -(2**63)) if isinstance(value, float) else value)

        # In a name, a param is as it was typed: `half` there is no __half.
        words = {name: value for name, value in self.settings.params if isinstance(value, str) and not is_path(value)}
        name, bracket, rest = written.partition("<")
        name = snippets.fill_braces(name, lambda expression: words.get(expression.strip()) or argument(expression))
        filled = name + bracket + snippets.fill_braces(rest, argument)
        function = snippets.fill_template(filled, self._known | {"i"}, argument)
        return snippets.with_overload(function, overload and snippets.fill_braces(overload, argument))

    def arguments(self, written: Iterable[Written], scope: Scope) -> tuple[Argument, ...]:
        return tuple(self._argument(item, scope) for item in written)

    def _argument(self, written: Written, scope: Scope) -> Argument:
        if isinstance(written, dict):
            return {field: self._argument(item, scope) for field, item in with_quoted_words(written).items()}
        if isinstance(written, list):
            return self.arguments(written, scope)
        if written is None:
            return None
        if pointer := snippets.split_pointer(written, self.memory_of):
            buffer, offset = self.memory_of[pointer[0]], scope.integer(pointer[1], -(2**63))
            if not 0 <= offset <= buffer.count:
                raise ExpressionError(written, f"points at element {offset:,} of a buffer that has {buffer.count:,}")
            return Pointer(buffer.name, offset)
        return Stream() if written == STREAM and STREAM not in self._known else scope.value(written)


@dataclass(frozen=True, kw_only=True)
class StepSpec(ABC):
    """A subclass's fields are those of the YAML. The one that marks its kind is its key in KINDS."""

    __pydantic_config__: ClassVar = {"coerce_numbers_to_str": True}

    name: str | None = None
    when: Expr = True
    timed: bool = True

    @abstractmethod
    def check(self, names: NameCheck, where: str, local: Local) -> None:
        """Shows `names` each expression and buffer that the step uses."""

    @abstractmethod
    def plan(self, context: Context, scope: Scope) -> Iterator[Step]: ...

    @property
    def has_grid(self) -> bool:
        return False

    def first_grid(self, scope: Scope, settings: Settings) -> Shape | None:
        return None


def check_steps(steps: Sequence[StepSpec], names: NameCheck, field: str, local: Local = frozenset()) -> None:
    for index, step in enumerate(steps):
        names.use(f"{field}[{index}]", step.when, local=local)
        step.check(names, f"{field}[{index}]", local)


def plan_steps(steps: Sequence[StepSpec], context: Context, scope: Scope) -> Iterator[Step]:
    for step in steps:
        context.count_step()
        if scope.value(step.when):
            yield from step.plan(context, scope)


def first_grid(steps: Sequence[StepSpec], scope: Scope, settings: Settings) -> Shape | None:
    grids = (step.first_grid(scope, settings) for step in steps if step.has_grid and scope.value(step.when))
    return next(filter(None, grids), None)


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


@dataclass(frozen=True, kw_only=True)
class CallSpec(StepSpec):
    call: str
    overload: str | None = None
    args: Arguments = ()
    returns: Literal["status", "ignore"] = "status"

    def check(self, names: NameCheck, where: str, local: Local) -> None:
        names.use_function(where, self.call, self.overload, self.args, local | {STREAM})

    def plan(self, context: Context, scope: Scope) -> Iterator[Step]:
        entry, args = context.entry(self.call, self.overload, scope), context.arguments(self.args, scope)
        name = snippets.bare_name(entry)
        if source := context.of_tensors.get(name):
            yield TensorCall(self.name or name, self.timed, Function(source, entry), context.homes, {}, args)
        else:
            yield Call(self.name or name, self.timed, entry, args, self.returns == "status")


@dataclass(frozen=True, kw_only=True)
class PythonSpec(StepSpec):
    python: FunctionName

    def check(self, names: NameCheck, where: str, local: Local) -> None:
        names.use_python(f"{where}.python", self.python)

    def plan(self, context: Context, scope: Scope) -> Iterator[Step]:
        function = context.functions[self.python]
        yield Python(self.name or function.name, self.timed, function, context.homes, scope.own_names)


@dataclass(frozen=True, kw_only=True)
class ZeroSpec(StepSpec):
    zero: str

    def check(self, names: NameCheck, where: str, local: Local) -> None:
        names.use_buffers(where, self.zero)

    def plan(self, context: Context, scope: Scope) -> Iterator[Step]:
        yield Zero(self.name or f"zero {self.zero}", self.timed, context.memory_of[self.zero].name)


@dataclass(frozen=True, kw_only=True)
class CopySpec(StepSpec):
    copy: tuple[str, str]

    def check(self, names: NameCheck, where: str, local: Local) -> None:
        names.use_buffers(where, *self.copy)

    def plan(self, context: Context, scope: Scope) -> Iterator[Step]:
        source, target = (context.memory_of[name] for name in self.copy)
        if source.dtype != target.dtype:
            raise ExpressionError(f"copy: [{', '.join(self.copy)}]", f"mixes {source.dtype} and {target.dtype}")
        nbytes = min(source.nbytes, target.nbytes)
        yield Copy(self.name or f"copy {self.copy[0]}", self.timed, source.name, target.name, nbytes)


@cache
def _validator(kind: str) -> TypeAdapter[StepSpec]:
    return TypeAdapter(KINDS[kind])


def _step(written: object) -> StepSpec:
    fields_of = {kind: {field.name for field in fields(spec)} for kind, spec in KINDS.items()}
    given = given_fields(written, set().union(*fields_of.values()))
    if len(marked := [kind for kind in fields_of if kind in given]) != 1:
        raise ValueError(f"a step is exactly one of {', '.join(fields_of)}")
    [kind] = marked
    if stray := set(given) - fields_of[kind]:
        raise ValueError(f"a {kind} step takes no {', '.join(sorted(stray))}")
    return _validator(kind).validate_python(given)


AnyStep = Annotated[StepSpec, PlainValidator(_step)]


@dataclass(frozen=True, kw_only=True)
class RepeatSpec(StepSpec):
    """It is unrolled, so a plan holds none."""

    repeat: Expr
    steps: tuple[AnyStep, ...] = ()
    swap: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        if not self.steps:
            raise ValueError("a repeat needs its own steps")

    def check(self, names: NameCheck, where: str, local: Local) -> None:
        names.use(where, self.repeat, local=local)
        names.use_buffers(where, *(self.swap or ()))
        check_steps(self.steps, names, f"{where}.steps", local | {"i"})

    def plan(self, context: Context, scope: Scope) -> Iterator[Step]:
        for i in range(scope.integer(self.repeat)):
            for inner in plan_steps(self.steps, context, scope.within({"i": i})):
                name = f"{self.name}[{i}].{inner.name}" if self.name else f"{inner.name}[{i}]"
                yield replace(inner, name=name, timed=inner.timed and self.timed)
            if self.swap:
                first, second = self.swap
                context.memory_of |= {first: context.memory_of[second], second: context.memory_of[first]}

    @property
    def has_grid(self) -> bool:
        return any(step.has_grid for step in self.steps)

    def first_grid(self, scope: Scope, settings: Settings) -> Shape | None:
        return first_grid(self.steps, scope.within({"i": 0}), settings)


@dataclass(frozen=True, kw_only=True)
class UseSpec(StepSpec):
    """Stands for another kernel's steps."""

    use: str
    params: NamedValues = ()

    def check(self, names: NameCheck, where: str, local: Local) -> None:
        names.use(f"{where}.params", *(value for _, value in self.params), local=local)
        names.uses.append((where, self.use, [name for name, _ in self.params]))

    def plan(self, context: Context, scope: Scope) -> Iterator[Step]:
        for step in context.used.steps(self, context, scope):
            name = f"{self.name}.{step.name}" if self.name else step.name
            yield replace(step, name=name, timed=step.timed and self.timed)


@dataclass(frozen=True, kw_only=True)
class FirstOfSpec(StepSpec):
    first_of: tuple[AnyStep, ...]

    def __post_init__(self) -> None:
        if not (self.first_of and all(isinstance(step, UseSpec) for step in self.first_of)):
            raise ValueError("first_of needs a list of use steps")

    def check(self, names: NameCheck, where: str, local: Local) -> None:
        check_steps(self.first_of, names, f"{where}.first_of", local)

    def plan(self, context: Context, scope: Scope) -> Iterator[Step]:
        refusals = []
        for use in (step for step in self.first_of if isinstance(step, UseSpec) and scope.value(step.when)):
            if not (refusal := context.used.refusal(use, context, scope)):
                return replace(use, name=use.name or self.name, timed=use.timed and self.timed).plan(context, scope)
            refusals.append(refusal)
        # The last is the most general, so its reason is the one to mend.
        raise refusals[-1] if refusals else Skipped("no kernel of first_of has a condition that holds")


KINDS: dict[str, type[StepSpec]] = {
    "call": CallSpec,
    "copy": CopySpec,
    "first_of": FirstOfSpec,
    "launch": LaunchSpec,
    "python": PythonSpec,
    "repeat": RepeatSpec,
    "use": UseSpec,
    "zero": ZeroSpec,
}
