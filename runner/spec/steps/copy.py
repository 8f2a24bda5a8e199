"""`copy`: from one buffer to another, as much as the smaller holds."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.spec.language.expressions import ExpressionError
from runner.spec.language.names import Local, NameCheck
from runner.spec.language.scope import Scope
from runner.spec.plan import Step
from runner.spec.steps.base import StepSpec
from runner.spec.steps.context import Context


@dataclass(frozen=True)
class Copy(Step):
    source: str
    target: str
    nbytes: int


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
