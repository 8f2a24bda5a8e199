"""What every kind of step has and does, as it is written."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from runner.spec.language.fields import Expr
from runner.spec.language.names import Local, NameCheck
from runner.spec.language.scope import Scope
from runner.spec.plan import Step
from runner.spec.settings import Settings
from runner.spec.steps.context import Context
from runner.spec.units import Shape


@dataclass(frozen=True, kw_only=True)
class StepSpec(ABC):
    """A subclass's fields are those of the YAML. The one that marks its kind has the name of its module."""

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
