"""The keys of a run, each parsed from any of the ways in which it may be written."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from runner.spec.dtypes import DType, parse_dtype
from runner.spec.errors import ConfigError, abbreviated, suggestion
from runner.spec.units import Shape, format_shape, parse_count, parse_integer, parse_launch_shape, parse_shape

ParamValue = bool | int | float | str

CACHE_CONFIGS = ("PREFER_NONE", "PREFER_L1", "PREFER_SHARED", "PREFER_EQUAL")
GENERATORS = ("uniform", "normal", "arange", "zeros", "ones", "sorted", "skewed")
PARAM_PREFIX = "params."
MAX_SAMPLES = 100_000
_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


@dataclass(frozen=True)
class Settings:
    """One point. None means "the kernel's default" until the point is resolved, then "does not apply"."""

    kernel: str
    experiment: str | None
    size: Shape | None
    dtype: DType | None
    block: Shape | None
    grid: Shape | None
    cache: str | None
    stream: bool
    params: tuple[tuple[str, ParamValue], ...]
    init: str | None
    seed: int
    verify: bool
    backend: str
    device: int | str
    l2: str
    samples: int | str
    budget: float | str
    batch: int
    timeout: float
    output: str
    tag: str | None
    resume: bool
    fail_fast: bool
    sanitize: bool
    profile: bool
    keep: bool
    points_per_task: int

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any]) -> "Settings":
        """`keys` holds a parsed value for every key, under dotted names."""
        params = {key.removeprefix(PARAM_PREFIX): keys[key] for key in keys if key.startswith(PARAM_PREFIX)}
        return cls(params=tuple(sorted(params.items())), **{_field(key): keys[key] for key in KEYS})

    def to_keys(self) -> dict[str, Any]:
        """Plain values under dotted names, which parse back to these settings."""
        keys = {key: getattr(self, _field(key)) for key in KEYS}
        keys |= {PARAM_PREFIX + name: value for name, value in self.params}
        return {key: _plain(value) for key, value in keys.items()}


def nested(keys: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in keys.items():
        group, _, name = key.rpartition(".")
        (tree.setdefault(group, {}) if group else tree)[name] = value
    return tree


def _field(key: str) -> str:
    return key.removeprefix("timing.")


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return value[0] if len(value) == 1 else format_shape(value)
    return value.value if isinstance(value, DType) else value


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
        raise ValueError("a param is a number, true, false or one word") from None


def _one_of(choices: Iterable[str]) -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise ValueError(suggestion(word, choices))
        return word

    return parse


def _word_or(word: str, parse: Callable[[object], float]) -> Callable[[object], float | str]:
    def parse_either(value: object) -> float | str:
        try:
            return word if str(value).strip().lower() == word else parse(value)
        except ValueError as error:
            raise ValueError(f"is not '{word}', and {error}") from None

    return parse_either


def _index(value: object) -> int:
    if (number := parse_integer(value)) < 0:
        raise ValueError("must be 0 or more")
    return number


def _repeats(value: object) -> int:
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


def _text(value: object) -> str:
    if isinstance(value, dict | list | tuple):
        raise ValueError("must be one piece of text")
    if not str(value):
        raise ValueError("is empty")
    try:
        str(value).encode()
    except UnicodeEncodeError:
        raise ValueError("is not valid UTF-8") from None
    return str(value)


def _file_stem(value: object) -> str:
    return re.sub(r"\.ya?ml$", "", _text(value))


KEYS: dict[str, Callable[[object], Any]] = {
    "kernel": _file_stem,
    "experiment": _file_stem,
    "size": parse_shape,
    "dtype": parse_dtype,
    "block": parse_launch_shape,
    "grid": parse_launch_shape,
    "cache": parse_cache,
    "stream": parse_switch,
    "init": _one_of(GENERATORS),
    "seed": _index,
    "verify": parse_switch,
    "backend": _one_of(("auto", "cuda", "emulator")),
    "device": _word_or("all", _index),
    "timing.l2": _one_of(("cold", "dirty", "warm")),
    "timing.samples": _word_or("auto", _repeats),
    "timing.budget": _word_or("auto", parse_seconds),
    "timing.batch": _repeats,
    "timeout": parse_seconds,
    "output": _text,
    "tag": _text,
    "resume": parse_switch,
    "fail_fast": parse_switch,
    "sanitize": parse_switch,
    "profile": parse_switch,
    "keep": parse_switch,
    "points_per_task": parse_count,
}
_NULLABLE = ("experiment", "size", "dtype", "block", "grid", "cache", "init", "tag")


def check_key(key: str) -> None:
    if key not in KEYS and not key.startswith(PARAM_PREFIX):
        full = next((known for known in KEYS if _field(known) == key), key)
        named_param = PARAM_PREFIX + key.rpartition(".")[2]
        known = [*KEYS, named_param] if key.startswith("par") else KEYS
        raise ConfigError(f"unknown key '{abbreviated(key)}'; {suggestion(full, known)}")


def parse_key(key: str, value: object) -> Any:
    check_key(key)
    if key in _NULLABLE and (value is None or (key == "tag" and value == "")):
        return None
    try:
        if value is None:
            raise ValueError("needs a value")
        return KEYS.get(key, parse_param)(value)
    except ValueError as error:
        shown = "null" if value is None else abbreviated(value)
        raise ConfigError(f"{key}={shown}: {error}") from None
