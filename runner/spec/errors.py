"""The two ways to fail: a ConfigError stops the command, a PointFailure ends one point and becomes its row."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import StrEnum
from typing import ClassVar


class Status(StrEnum):
    OK = "ok"
    UNVERIFIED = "unverified"
    WRONG = "wrong"
    SKIPPED = "skipped"
    ERROR = "error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"


PASSED = frozenset({Status.OK, Status.UNVERIFIED})
FAILED = frozenset({Status.WRONG, Status.ERROR, Status.CRASHED, Status.TIMEOUT})


class ConfigError(ValueError):
    """Bad usage, a bad config, or a machine that lacks what was asked for."""


class PointFailure(Exception):
    status: ClassVar[Status]


class Skipped(PointFailure):
    status = Status.SKIPPED


class Invalid(PointFailure):
    status = Status.ERROR


class Wrong(PointFailure):
    status = Status.WRONG


class Crashed(PointFailure):
    status = Status.CRASHED


class TimedOut(PointFailure):
    status = Status.TIMEOUT


def suggestion(word: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown word: its nearest match, or else the choices."""
    choices = sorted(set(known))
    if close := get_close_matches(word, choices, n=1):
        return f"did you mean '{close[0]}'?"
    return f"choose from {', '.join(choices)}" if choices else "there are none"


def abbreviated(value: object, limit: int = 60) -> str:
    text = str(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."
