"""`zero`: clears a buffer."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.spec.language.names import Local, NameCheck
from runner.spec.language.scope import Scope
from runner.spec.plan import Step
from runner.spec.steps.base import StepSpec
from runner.spec.steps.context import Context


@dataclass(frozen=True)
class Zero(Step):
    buffer: str


@dataclass(frozen=True, kw_only=True)
class ZeroSpec(StepSpec):
    zero: str

    def check(self, names: NameCheck, where: str, local: Local) -> None:
        names.use_buffers(where, self.zero)

    def plan(self, context: Context, scope: Scope) -> Iterator[Step]:
        yield Zero(self.name or f"zero {self.zero}", self.timed, context.memory_of[self.zero].name)
