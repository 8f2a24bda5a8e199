"""An argument as it is written. What a mapping or a list means is known only once its parameter is compiled."""

from collections.abc import Iterable, Iterator

from runner.spec.language.expressions import Expression

Written = Expression | list["Written"] | dict[str, "Written"] | None

STREAM = "stream"
FILTERS = ("point", "linear")
ADDRESS_MODES = ("clamp", "border", "wrap", "mirror")
_TEXTURES_WORDS = {"filter": FILTERS, "address": ADDRESS_MODES}


def with_quoted_words(mapping: dict[str, Written]) -> dict[str, Written]:
    """A texture's `filter: linear` is a word, where any other name would be one of an expression."""

    def quoted(value: Written, words: tuple[str, ...]) -> Written:
        if isinstance(value, list):
            return [quoted(each, words) for each in value]
        return repr(value) if value in words else value

    if "texture" not in mapping:
        return mapping
    return {field: quoted(value, _TEXTURES_WORDS.get(field, ())) for field, value in mapping.items()}


def expressions_in(arguments: Iterable[Written]) -> Iterator[Expression]:
    for each in arguments:
        if isinstance(each, dict | list):
            yield from expressions_in(with_quoted_words(each).values() if isinstance(each, dict) else each)
        elif each is not None:
            yield each
