"""The values of an expression's names at one point."""

from collections.abc import Callable, Collection, Mapping, Sequence

from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.language import expressions
from runner.spec.language.expressions import Expression, ExpressionError, Value
from runner.spec.units import Shape, padded


def launch_names(name: str, shape: Shape) -> dict[str, Value]:
    x, y, z = padded(shape)
    return {name: x * y * z, f"{name}_x": x, f"{name}_y": y, f"{name}_z": z}


class Cycle(ExpressionError):
    pass


class Scope:
    """Names, some of them computed on first use so that `let` may be written in any order."""

    def __init__(self, values: Mapping[str, Value], parent: "Scope | None" = None) -> None:
        self._values = dict(values)
        self._parent = parent
        self._deferred: dict[str, Callable[[], Value]] = {}
        self._computing: set[str] = set()

    def defer(self, name: str, compute: Callable[[], Value]) -> None:
        self._deferred[name] = compute

    def within(self, values: Mapping[str, Value]) -> "Scope":
        return Scope(values, self)

    @property
    def own_names(self) -> dict[str, Value]:
        """Those that it was made `within` another with."""
        return self._values if self._parent else {}

    def lookup(self, name: str) -> Value:
        if name not in self._values and name in self._deferred:
            if name in self._computing:
                raise Cycle(name, "is defined in terms of itself")
            self._computing.add(name)
            try:
                self._values[name] = self._deferred[name]()
            finally:
                self._computing.discard(name)
        if name in self._values:
            return self._values[name]
        if self._parent:
            return self._parent.lookup(name)
        constants: dict[str, Value] = {"true": True, "false": False, **DTYPE_NAMES}
        if name not in constants:
            raise ExpressionError(name, "has no value here")
        return constants[name]

    def computable(self, never_cyclic: Collection[str] = ()) -> dict[str, Value]:
        """Every name that has a value. One that has none is an error only for whoever asks for it."""
        values = dict(self._values)
        for name in self._deferred:
            try:
                values[name] = self.lookup(name)
            except ExpressionError as error:
                if isinstance(error, Cycle) and name in never_cyclic:
                    raise
        return values

    def value(self, expression: Expression) -> Value:
        return expressions.evaluate(expression, self.lookup)

    def number(self, expression: Expression) -> int | float:
        return expressions.evaluate_number(expression, self.lookup)

    def integer(self, expression: Expression, least: int = 0) -> int:
        value = expressions.evaluate_integer(expression, self.lookup)
        if value < least:
            raise ExpressionError(expression, f"is {value}, but must be {least} or more")
        return value

    def extents(self, parts: Sequence[Expression], least: int = 1) -> Shape:
        """A part that is itself a shape, as `shape` is under `dims: any`, stands for all its extents."""
        values = [(part, self.value(part)) for part in parts]
        return tuple(
            extent
            for part, value in values
            for extent in (value if isinstance(value, tuple) else (self.integer(part, least),))
        )
