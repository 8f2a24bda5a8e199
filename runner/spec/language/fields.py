"""An argument as it is written. What a mapping or a list means is known only once its parameter is compiled."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from runner.spec.errors import suggestion
from runner.spec.language.expressions import Expression
from runner.spec.language.values import parse_cache
from runner.spec.units import parse_shape

Written = Expression | list["Written"] | dict[str, "Written"] | None

STREAM = "stream"
FILTERS = ("point", "linear")
ADDRESS_MODES = ("clamp", "border", "wrap", "mirror")
_TEXTURES_WORDS = {"filter": FILTERS, "address": ADDRESS_MODES}


def with_quoted_words(mapping: dict[str, Written]) -> dict[str, Written]:
    """A texture's `filter: linear` is a word, where any other name would be one of an expression."""

    def quoted(value: Written, words: tuple[str, ...]) -> Written:
        if isinstance(value, list):
            return [quoted(item, words) for item in value]
        return repr(value) if value in words else value

    if "texture" not in mapping:
        return mapping
    return {field: quoted(value, _TEXTURES_WORDS.get(field, ())) for field, value in mapping.items()}


def expressions_in(arguments: Iterable[Written]) -> Iterator[Expression]:
    for argument in arguments:
        if isinstance(argument, dict | list):
            yield from expressions_in(with_quoted_words(argument).values() if isinstance(argument, dict) else argument)
        elif argument is not None:
            yield argument


@dataclass(frozen=True)
class Parsed:
    """pydantic's PlainValidator, or with `then_typed` its BeforeValidator.

    A worker imports the steps to read a plan, and so would otherwise import pydantic for nothing.
    """

    parse: Callable[[Any], object]
    then_typed: bool = False

    def __get_pydantic_core_schema__(self, source: type, schema_of: Callable[[type], Any]) -> Any:
        from pydantic_core import core_schema

        if self.then_typed:
            return core_schema.no_info_before_validator_function(self.parse, schema_of(source))
        return core_schema.no_info_plain_validator_function(self.parse)


def given_fields(written: object, known: Collection[str]) -> dict[str, Any]:
    """A field that is null counts as left out."""
    if not isinstance(written, dict):
        raise ValueError("must be a mapping of fields")
    for name in written:
        if name not in known:
            raise ValueError(f"unknown field '{name}'; {suggestion(str(name), known)}")
    return {name: value for name, value in written.items() if value is not None}


def expression(value: object) -> Expression:
    if not isinstance(value, int | float | str):
        raise ValueError("must be a number or an expression")
    return value


def _argument(value: object) -> Written:
    if isinstance(value, dict):
        return {str(name): _argument(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_argument, value))
    return None if value is None else expression(value)


def _named_values(value: object) -> tuple[tuple[str, Expression], ...]:
    """In a list, each name stands for its own value."""
    named = value if isinstance(value, dict) else {str(name): name for name in listed(value)}
    return tuple((str(name), expression(item)) for name, item in named.items())


def _function(text: object) -> str:
    path, _, name = str(text).rpartition(":")
    if not (isinstance(text, str) and ((path.endswith(".py") and name.isidentifier()) or is_placeholder(text))):
        raise ValueError("must be written file.py:function")
    return text


def is_placeholder(text: str) -> bool:
    """It stands in a kernel's fields for a function that was given as an object."""
    return text.startswith("<function ")


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _extents(value: object) -> list[Any]:
    """One expression, a list of them, or a literal shape such as 32x16."""
    if isinstance(value, str):
        try:
            return list(parse_shape(value)) if "^" not in value else [value]
        except ValueError:
            pass
    return listed(value)


def _launch_extents(value: object) -> list[Any]:
    if not 1 <= len(parts := _extents(value)) <= 3:
        raise ValueError(f"has {len(parts)} parts; a launch has 1 to 3")
    return parts


Expr = Annotated[Expression, Parsed(expression)]
Extents = Annotated[list[Expr], Parsed(_extents, then_typed=True)]
LaunchExtents = Annotated[list[Expr], Parsed(_launch_extents, then_typed=True)]
Arguments = Annotated[tuple[Any, ...], Parsed(lambda value: tuple(map(_argument, listed(value))))]
NamedValues = Annotated[tuple[tuple[str, Expression], ...], Parsed(_named_values)]
FunctionName = Annotated[str, Parsed(_function)]
Cache = Annotated[str, Parsed(parse_cache)]
