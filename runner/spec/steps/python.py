"""`python`: calls a function that queues work through Triton, PyTorch, CuPy or the like."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from runner.spec.language.fields import FunctionName
from runner.spec.language.names import Local, NameCheck
from runner.spec.language.scope import Scope
from runner.spec.plan import Function, Names, Step
from runner.spec.steps.base import StepSpec
from runner.spec.steps.context import Context


@dataclass(frozen=True)
class Python(Step):
    function: Function
    # For each buffer's name, the buffer whose memory it stands for.
    memory_of: Mapping[str, str]
    # A repeat's.
    own_names: Names

    @property
    def given_buffers(self) -> frozenset[str]:
        return frozenset(self.memory_of)

    @property
    def python_function(self) -> Function:
        return self.function


@dataclass(frozen=True, kw_only=True)
class PythonSpec(StepSpec):
    python: FunctionName

    def check(self, names: NameCheck, where: str, local: Local) -> None:
        names.use_python(f"{where}.python", self.python)

    def plan(self, context: Context, scope: Scope) -> Iterator[Step]:
        function = context.functions[self.python]
        memory_of = {name: buffer.name for name, buffer in context.memory_of.items()}
        yield Python(self.name or function.name, self.timed, function, memory_of, scope.own_names)
