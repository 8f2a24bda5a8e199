"""Reads the mapping that describes a tensor map or a texture, and says where an argument does not fit."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from runner.spec.errors import suggestion
from runner.spec.plan import Argument, Buffer, Pointer
from runner.spec.units import Shape


class Misfit(Exception):
    """Its text goes on from a parameter's name. `is_a_limit`: the hardware's, which another size may stay within."""

    def __init__(self, reason: str, is_a_limit: bool = False) -> None:
        self.reason, self.is_a_limit, self.path = reason, is_a_limit, ""

    def __str__(self) -> str:
        return f", at {self.path.removeprefix('.')}, {self.reason}" if self.path else f" {self.reason}"

    @classmethod
    @contextmanager
    def within(cls, part: str) -> Iterator[None]:
        try:
            yield
        except cls as misfit:
            misfit.path = part + misfit.path
            raise


def described(argument: Argument) -> str:
    if isinstance(argument, Pointer):
        return f"the buffer {argument.buffer}"
    if isinstance(argument, int | float | str):
        return f"the {'word' if isinstance(argument, str) else 'number'} {argument}"
    if isinstance(argument, tuple | dict):
        return f"a list of {len(argument)}" if isinstance(argument, tuple) else "a mapping"
    return "the stream" if argument else "null"


class Options:
    """The field named `kind` gives the buffer."""

    def __init__(self, kind: str, argument: Argument, buffers: Mapping[str, Buffer]) -> None:
        if not (isinstance(argument, dict) and isinstance(pointer := argument.get(kind), Pointer)):
            raise Misfit(f"needs {{{kind}: BUFFER, ...}}, but gets {described(argument)}")
        self._kind, self.pointer, self.buffer = kind, pointer, buffers[pointer.buffer]
        self._given = {field: value for field, value in argument.items() if value is not None and field != kind}

    def allow(self, *fields: str) -> None:
        for field in self._given:
            if field not in fields:
                raise Misfit(f"gets a {self._kind} with the unknown field '{field}'; {suggestion(field, fields)}")

    def has(self, field: str) -> bool:
        return field in self._given

    def each_of(self, field: str, choices: Collection[Any], default: object) -> tuple[Any, ...]:
        """One value, or a list of them."""
        for value in (values := self._listed(field, (default,))):
            if isinstance(value, dict) or value not in choices:
                raise Misfit(f"has {field}: {described(value)}; choose from {', '.join(map(str, choices)).lower()}")
        return values

    def one_of(self, field: str, choices: Collection[Any], default: object) -> Any:
        if len(values := self.each_of(field, choices, default)) != 1:
            raise Misfit(f"has a list for {field}, which takes one value")
        return values[0]

    def extents(self, field: str, default: Shape) -> Shape:
        values = self._listed(field, default)
        if not values or not all(isinstance(each, int) and each > 0 for each in values):
            raise Misfit(f"needs {field}: a list of whole numbers above 0, one for each dim")
        return values

    def _listed(self, field: str, default: tuple[Any, ...]) -> tuple[Any, ...]:
        value = self._given.get(field, default)
        return value if isinstance(value, tuple) else (value,)
