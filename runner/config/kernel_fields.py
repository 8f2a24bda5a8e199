"""`kernel.FIELD=value`: an axis whose values are overrides of the kernel's YAML, in Hydra's syntax."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from runner.config import axes
from runner.config.syntax.complaints import in_plain_words
from runner.spec.errors import ConfigError, abbreviated
from runner.spec.language.snippets import split_outside_brackets
from runner.spec.settings import FIELD_PREFIX

# One value of such an axis. It has several words where a command names the field more than once.
Edit = tuple[str, ...]


def is_field(key: str) -> bool:
    return key.startswith(FIELD_PREFIX)


def edits(key: str, written: Sequence[Any] | str) -> list[Edit]:
    """`written` is a list of values, or text in the command line's syntax. Equal values are spelled alike."""
    values = _values(key, written) if isinstance(written, str) else written
    if not values:
        raise ConfigError(f"{key} is given no values")
    return [(f"{key}={_spelled(value)}",) for value in values]


def axis(key: str, written: object) -> list[Edit]:
    """From a sweep in a file or in Python: a list, text such as `a,b` or `range(3)`, or else one value."""
    if isinstance(written, str):
        is_several = axes.is_function(written) or len(split_outside_brackets(written, "([{<", ")]}>")) > 1
        return edits(key, written if is_several else [written])
    return edits(
        key, list(written) if isinstance(written, Iterable) and not isinstance(written, Mapping) else [written]
    )


def as_key(word: str) -> dict[str, Any]:
    """An edit's word as an experiment file holds it."""
    key, _, text = word.partition("=")
    return {key: axes.parse_with_hydra(text).value()}


def _values(key: str, text: str) -> list[Any]:
    if axes.is_function(text) and not text.lstrip().startswith("choice"):
        return axes.values_of(key, text, lambda _: [])
    try:
        override = axes.parse_with_hydra(text)
        parts = override.sweep_string_iterator() if override.is_sweep_override() else [text]
        return [axes.parse_with_hydra(part).value() for part in parts]
    except (HydraException, RecursionError) as error:
        reason = in_plain_words(error)
        raise ConfigError(f"{key}={abbreviated(text)}: {reason}; put an expression in quotes") from None


def _spelled(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spelled, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{_spelled(item)}" for name, item in value.items()) + "}"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    is_plain = re.fullmatch(r"[\w./:+-]+", value, re.ASCII) and axes.parse_with_hydra(value).value() == value
    return value if is_plain else QuotedString(value, Quote.single).with_quotes()
