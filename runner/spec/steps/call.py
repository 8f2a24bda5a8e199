"""`call`: runs a host function, which queues work of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from runner.spec.language import snippets
from runner.spec.language.arguments import STREAM
from runner.spec.language.fields import Arguments
from runner.spec.language.names import Local, NameCheck
from runner.spec.language.scope import Scope
from runner.spec.plan import Argument, Build, Pointer, Step, leaves_of
from runner.spec.steps.base import StepSpec
from runner.spec.steps.context import Context


@dataclass(frozen=True)
class Call(Step):
    entry: str
    args: tuple[Argument, ...]
    returns_status: bool

    @property
    def given_buffers(self) -> frozenset[str]:
        return frozenset(each.buffer for each in leaves_of(self.args) if isinstance(each, Pointer))

    def added_to(self, build: Build) -> Build:
        return build if self.entry in build.calls else replace(build, calls=(*build.calls, self.entry))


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
        yield Call(self.name or snippets.bare_name(entry), self.timed, entry, args, self.returns == "status")
