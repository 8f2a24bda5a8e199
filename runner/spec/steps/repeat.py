"""`repeat`: its own steps, so many times. It is unrolled, so a plan holds none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from runner.spec.language.fields import Expr
from runner.spec.language.names import Local, NameCheck
from runner.spec.language.scope import Scope
from runner.spec.plan import Step
from runner.spec.settings import Settings
from runner.spec.steps.base import StepSpec, check_steps, first_grid, plan_steps
from runner.spec.steps.context import Context
from runner.spec.steps.kinds import AnyStep
from runner.spec.units import Shape


@dataclass(frozen=True, kw_only=True)
class RepeatSpec(StepSpec):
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
