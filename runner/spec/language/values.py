"""The values of a run's keys, each parsed from any of the ways in which it may be written."""

import math
import re
from collections.abc import Callable, Iterable

from runner.spec.errors import suggestion
from runner.spec.units import parse_count, parse_integer

ParamValue = bool | int | float | str

CACHE_CONFIGS = ("PREFER_NONE", "PREFER_L1", "PREFER_SHARED", "PREFER_EQUAL")
MAX_SAMPLES = 100_000
_PATH = re.compile(r"/.*[^\W\d]|[^\W\d].*/|.\.[A-Za-z]\w*$")
_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


class PathText(str):
    """A param that names a file. Unlike a word, it may hold anything."""


def is_path(value: object) -> bool:
    return isinstance(value, str) and value.isprintable() and bool(_PATH.search(value))


def parse_switch(value: object) -> bool:
    switch = {**_SWITCHES, "1": True, "0": False}.get(str(value).strip().lower())
    if switch is None:
        raise ValueError("write true or false (or on/off, yes/no)")
    return switch


def parse_cache(value: object) -> str:
    name = "PREFER_" + str(value).strip().upper().removeprefix("PREFER_")
    if name not in CACHE_CONFIGS:
        raise ValueError(f"choose from {', '.join(CACHE_CONFIGS)}")
    return name


def parse_param(value: object) -> ParamValue:
    if isinstance(value, bool):
        return value
    text = str(getattr(value, "__name__", value)).strip()
    if text.lower() in _SWITCHES:
        return _SWITCHES[text.lower()]
    if re.fullmatch(r"[+-]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][+-]?\d+)?", text) and math.isfinite(float(text)):
        return float(text)
    if re.fullmatch(r"0[xX][\da-fA-F]{1,15}", text):
        return int(text, 16)
    # A word ends up in source text and in compiler flags, so it holds nothing that either would interpret.
    if re.fullmatch(r"[A-Za-z_][\w:.+-]{0,200}", text, re.ASCII):
        return text
    try:
        return parse_integer(text)
    except ValueError:
        if is_path(text):
            return text
        raise ValueError("a param is a number, true, false, one word or a file's path") from None


def one_of(choices: Iterable[str]) -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise ValueError(suggestion(word, choices))
        return word

    return parse


def word_or(word: str, parse: Callable[[object], float]) -> Callable[[object], float | str]:
    def parse_either(value: object) -> float | str:
        try:
            return word if str(value).strip().lower() == word else parse(value)
        except ValueError as error:
            raise ValueError(f"is not '{word}', and {error}") from None

    return parse_either


def parse_index(value: object) -> int:
    if (number := parse_integer(value)) < 0:
        raise ValueError("must be 0 or more")
    return number


def parse_device(value: object) -> int:
    """Also as PyTorch writes it."""
    if (word := str(value).strip().lower()) == "cpu":
        raise ValueError("the CPU is chosen with backend=emulator")
    named = re.fullmatch(r"(?:cuda|gpu)(?::?(\d+))?", word)
    return parse_index(named[1] or 0 if named else value)


def parse_repeats(value: object) -> int:
    if (count := parse_count(value)) > MAX_SAMPLES:
        raise ValueError(f"is over the limit of {MAX_SAMPLES:,}")
    return count


def parse_seconds(value: object) -> float:
    try:
        seconds = float(str(value).strip().removesuffix("s"))
    except ValueError:
        raise ValueError("write a number of seconds") from None
    if not 0 < seconds <= 1e6:
        raise ValueError("must be more than 0 seconds, and a million at most")
    return seconds


def parse_text(value: object) -> str:
    if isinstance(value, dict | list | tuple):
        raise ValueError("must be one piece of text")
    if not str(value):
        raise ValueError("is empty")
    try:
        str(value).encode()
    except UnicodeEncodeError:
        raise ValueError("is not valid UTF-8") from None
    return str(value)


def parse_path(value: object) -> str:
    """Unlike free text, it can be swept."""
    return parse_text(value)


def parse_file_stem(value: object) -> str:
    return re.sub(r"(?i)\.ya?ml$", "", parse_text(value))
