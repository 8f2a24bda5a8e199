"""The two ways to fail: a ConfigError stops the command, a PointFailure ends one point and becomes its row."""

from collections.abc import Iterable
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Finding:
    """Why a point is not ok. Each kind is a class, and `str` puts it into words."""


@dataclass(frozen=True)
class Reason(Finding):
    """Why a point could not be run or judged."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Reported(Finding):
    """A fault in the words of whatever watched the kernel. `heading` is the tool or the step."""

    heading: str
    text: str

    def __str__(self) -> str:
        return f"{self.heading}: {self.text}"


def in_words(findings: Iterable[Finding]) -> str:
    return "\n".join(map(str, findings))


class PointFailure(Exception):
    status: ClassVar[Status]

    def __init__(self, *findings: Finding | str) -> None:
        self.findings = tuple(Reason(finding) if isinstance(finding, str) else finding for finding in findings)
        super().__init__(in_words(self.findings))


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
    folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word.casefold(), folded, n=1):
        return f"did you mean '{folded[close[0]]}'?"
    return f"choose from {', '.join(choices)}" if choices else "there are none"


def abbreviated(value: object, limit: int = 60) -> str:
    text = str(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."
