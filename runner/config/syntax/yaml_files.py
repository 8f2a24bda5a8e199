"""Reads YAML as people write and save it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from runner.files.text import UNREADABLE, decoded
from runner.spec.errors import ConfigError, abbreviated

MAX_BYTES = 256 * 1024
MAX_VALUES = 20_000
MAX_DEPTH = 32

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NOT_TEXT = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# Fields whose text is only ever shown, so that a letter lost there changes no result.
_PROSE = ("about", "require")


class _Unfinished(str):
    """A plain scalar, which YAML may have cut short at a comma within [...] or {...}."""

    @property
    def is_open(self) -> bool:
        return self.count("(") > self.count(")")


def read_yaml(path: Path) -> dict[str, Any]:
    text = _text_of(path)
    try:
        document = _Reader(path, text).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line if mark else 0
        has_tab = "\t" in "".join(text.split("\n")[line : line + 1])
        problem = "a tab, where YAML takes only spaces" if has_tab else f"{error.context or ''} {error.problem}".strip()
        raise ConfigError(f"{path}:{line + 1}: {problem}") from None
    except yaml.YAMLError as error:
        raise ConfigError(f"{path} is not text: {str(error).splitlines()[0]}") from None
    if not isinstance(document, dict | None):
        raise ConfigError(f"{path} must hold lines of the form 'key: value'")
    return document or {}


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{path} is over the limit of {MAX_BYTES // 1024} KiB for a YAML file")
    text = decoded(data).replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ").rstrip("\x1a")
    return _NOT_TEXT.sub(" ", text)


def _typed(value: Any) -> Any:
    """Only a number that reads back the same is one. 010, 0x10, 1.10 and `off` stay text, for their key to parse."""
    if not isinstance(value, _Unfinished):
        return value
    if value.lower() in _WORDS:
        return _WORDS[value.lower()]
    for number in (int, float) if re.match(r"-?\d", value) else ():
        try:
            if str(number(value)) == value:
                return number(value)
        except ValueError:
            continue
    return str(value)


class _Reader:
    """Builds values from the parser's events, which lets it count them before an alias can multiply them."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._events: Iterator[Any] = yaml.parse(text, _PARSER)
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._count = self._deepest = 0
        self._in_prose = False

    def _error(self, event: Any, problem: str) -> ConfigError:
        return ConfigError(f"{self._path}:{event.start_mark.line + 1}: {problem}")

    def document(self) -> Any:
        document = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := _typed(self._value(event, 0))) is not None:
                if document is not None:
                    raise self._error(event, "a second document starts here; a file holds one")
                document = value
        return document

    def _charge(self, event: Any, count: int, depth: int) -> None:
        self._count += count
        self._deepest = max(self._deepest, depth)
        if self._count > MAX_VALUES:
            raise self._error(event, f"over the limit of {MAX_VALUES:,} values, counting each use of an alias")
        if depth > MAX_DEPTH:
            raise self._error(event, f"nested deeper than the limit of {MAX_DEPTH}")

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"the alias *{event.anchor} has no anchor before it")
            value, count, height = self._anchors[str(event.anchor)]
            self._charge(event, count, depth + height)
            return value
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._error(event, f"the tag {event.tag} is not supported; quote a value that starts with !")
        count_before, deepest_before, self._deepest = self._count, self._deepest, 0
        self._charge(event, 1 + len(getattr(event, "value", "")) // 100, depth)
        if isinstance(event, yaml.ScalarEvent):
            if UNREADABLE in event.value and not self._in_prose:
                raise self._error(event, f"'{abbreviated(event.value)}' is not UTF-8: save the file as UTF-8")
            value = event.value if event.style or event.tag else _Unfinished(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(event, depth + 1)
        else:
            value = self._mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - count_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _sequence(self, start: Any, depth: int) -> list[Any]:
        items: list[Any] = []
        for event in self._children():
            item = self._value(event, depth)
            if start.flow_style and items and isinstance(items[-1], _Unfinished) and items[-1].is_open:
                item = _Unfinished(f"{items.pop()}, {item}")
            items.append(item)
        return list(map(_typed, items))

    def _mapping(self, start: Any, depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for event in self._children():
            key = self._value(event, depth)
            if depth == 1:
                self._in_prose = key in _PROSE
            value = self._value(next(self._events), depth)
            last = next(reversed(entries), "")
            if not isinstance(key, str):
                raise self._error(event, "a key must be plain text")
            if start.flow_style and value == "" and isinstance(entries.get(last), _Unfinished):
                entries[last] = _Unfinished(f"{entries[last]}, {key}")
            elif key == "<<":
                for parent in value if isinstance(value, list) else [value]:
                    if not isinstance(parent, dict):
                        raise self._error(event, "<< merges a mapping, or a list of them")
                    inherited = parent | inherited
            elif key in entries:
                raise self._error(event, f"duplicate key '{key}', which line {lines[key]} already has")
            else:
                entries[str(key)], lines[key] = value, event.start_mark.line + 1
        return inherited | {key: _typed(value) for key, value in entries.items()}
