"""Checks that a kernel's expressions use only names that it has, and notes which of a run's keys they depend on."""

from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import ConfigError, suggestion
from runner.spec.language import expressions, snippets
from runner.spec.language.expressions import Expression, ExpressionError
from runner.spec.language.fields import Written, expressions_in

BLOCK_NAMES = frozenset({"block", "block_x", "block_y", "block_z"})
GRID_NAMES = frozenset({"grid", "grid_x", "grid_y", "grid_z"})
BUILT_IN_NAMES = BLOCK_NAMES | GRID_NAMES | {"size", "dtype", "itemsize", "sm_count", "cc", "true", "false"}
# Kernels that are older than these may have taken the names for something else, and keep them.
YIELDING_NAMES = frozenset({"fast_fp64"})
ANY_DIMS = ("nz", "ny", "nx")

# The names that a step has of its own, such as a repeat's `i`.
Local = frozenset[str]


def check_no_cycle(let: Mapping[str, Expression]) -> None:
    """One that depends on a condition is found at the point where that holds."""
    try:
        TopologicalSorter({name: expressions.names_always_needed(formula) for name, formula in let.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise ConfigError(f"let.{cycle[0]}: it is defined in terms of itself ({' -> '.join(cycle)})") from None


class NameCheck:
    """`where` is a field's path, for messages. `takes` gathers the keys that have an effect, and `used` the names.

    While the kernel `awaits_inputs`, any unknown name may yet be one of theirs.
    """

    def __init__(self, known: frozenset[str], buffers: Collection[str], has_launch: bool, awaits_inputs: bool) -> None:
        self._known, self._buffers, self._has_launch, self._awaits_inputs = known, buffers, has_launch, awaits_inputs
        self.takes: set[str] = set()
        self.used: set[str] = set()
        # Each python step's function as it is written, and where.
        self.python: dict[str, str] = {}
        # For each `use` step: where it is, its kernel, and the names that it sets.
        self.uses: list[tuple[str, str, list[str]]] = []
        self.needs_source = False

    def use(self, where: str, *used: Expression | None, local: Local = frozenset()) -> None:
        for expression in used:
            if expression is None:
                continue
            try:
                names = expressions.names_in(expression)
                if not names:
                    expressions.evaluate(expression, DTYPE_NAMES.__getitem__)
            except ExpressionError as error:
                raise ConfigError(f"{where}: {error}") from None
            for name in () if self._awaits_inputs else sorted(names - local - self._known):
                hint = suggestion(name, (self._known - set(DTYPE_NAMES)) | local | set(self._buffers))
                if name in self._buffers:
                    hint = "a buffer can only be an argument"
                raise ConfigError(f"{where}: unknown name '{name}' in '{expression}'; {hint}")
            names -= local
            self.used |= names
            if names & BLOCK_NAMES:
                self.takes.add("block")
            if names & {"dtype", "itemsize"}:
                self.takes.add("dtype")
            if names & GRID_NAMES and not self._has_launch:
                self.takes.add("grid")

    def use_in_text(self, where: str, local: Local = frozenset()) -> snippets.Substitute:
        def use(expression: str) -> str:
            self.use(where, expression, local=local)
            return expression

        return use

    def use_buffers(self, where: str, *names: str) -> None:
        for name in names:
            if name not in self._buffers and not self._awaits_inputs:
                raise ConfigError(f"{where}: unknown buffer '{name}'; {suggestion(name, self._buffers)}")

    def use_python(self, where: str, function: str) -> None:
        self.python.setdefault(function, where)

    def use_function(
        self, where: str, entry: str, overload: str | None, arguments: Iterable[Written], local: Local
    ) -> None:
        """A C++ function's name and template arguments, and what it is given."""
        self.needs_source = True

        def as_a_word(expression: str) -> str:
            self.use(where, expression, local=local)
            return "_"

        try:
            entry = snippets.fill_braces(entry, as_a_word)
            snippets.fill_braces(overload or "", as_a_word)
            snippets.fill_template(entry, self._known | local, self.use_in_text(where, local))
            for argument in expressions_in(arguments):
                pointer = snippets.split_pointer(argument, self._buffers)
                self.use(f"{where}.args", pointer[1] if pointer else argument, local=local)
        except ExpressionError as error:
            raise ConfigError(f"{where}: {error}") from None
