"""What the steps of one point share while they are planned."""

from collections.abc import Iterable, Mapping

from runner.spec.language import snippets
from runner.spec.language.expressions import Expression, ExpressionError
from runner.spec.language.scope import Scope
from runner.spec.plan import Argument, Buffer, Pointer
from runner.spec.settings import Settings

MAX_STEPS = 10_000


class Context:
    def __init__(self, settings: Settings, buffers: Mapping[str, Buffer], known: frozenset[str]) -> None:
        self.settings, self._known = settings, known
        self._steps_left = MAX_STEPS
        # The memory that each name stands for. A swap outlasts its repeat, as a swap of pointers would.
        self.memory_of = dict(buffers)

    def count_step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise ExpressionError("steps", f"unroll to more than the limit of {MAX_STEPS:,}")

    def entry(self, written: str, scope: Scope) -> str:
        def argument(expression: str) -> str:
            value = scope.value(expression)
            return snippets.c_text(scope.integer(expression, -(2**63)) if isinstance(value, float) else value)

        return snippets.fill_template(written, self._known | {"i"}, argument)

    def arguments(self, written: Iterable[Expression | None], scope: Scope) -> tuple[Argument, ...]:
        return tuple(None if text is None else self._argument(text, scope) for text in written)

    def _argument(self, text: Expression, scope: Scope) -> Argument:
        pointer = snippets.split_pointer(text, self.memory_of)
        if pointer is None:
            return scope.number(text)
        buffer = self.memory_of[pointer[0]]
        offset = scope.integer(pointer[1], -(2**63))
        if not 0 <= offset <= buffer.count:
            raise ExpressionError(text, f"points at element {offset:,} of a buffer that has {buffer.count:,}")
        return Pointer(buffer.name, offset)
