"""What the steps of one point share while they are planned."""

from collections.abc import Iterable, Mapping

from runner.spec.language import snippets
from runner.spec.language.arguments import STREAM, Written, with_quoted_words
from runner.spec.language.expressions import ExpressionError
from runner.spec.language.scope import Scope
from runner.spec.language.values import is_path
from runner.spec.plan import Argument, Buffer, Function, Pointer, Stream
from runner.spec.settings import Settings

MAX_STEPS = 10_000


class Context:
    def __init__(
        self,
        settings: Settings,
        buffers: Mapping[str, Buffer],
        known: frozenset[str],
        functions: Mapping[str, Function],
    ) -> None:
        self.settings, self._known, self.functions = settings, known, functions
        self._steps_left = MAX_STEPS
        # The memory that each name stands for. A swap outlasts its repeat, as a swap of pointers would.
        self.memory_of = dict(buffers)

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
        return tuple(self._argument(each, scope) for each in written)

    def _argument(self, written: Written, scope: Scope) -> Argument:
        if isinstance(written, dict):
            return {field: self._argument(each, scope) for field, each in with_quoted_words(written).items()}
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
