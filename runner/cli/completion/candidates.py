"""The words that may end a command line."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from runner.config.composer import Composer
from runner.spec.dtypes import DType
from runner.spec.errors import ConfigError
from runner.spec.hardware.architectures import ARCHS
from runner.spec.language.values import parse_switch
from runner.spec.settings import KEYS, PARAM_PREFIX, parse_key
from runner.studies.options import ENERGY, TIME

# The commands that take a run's keys, and what they take besides.
_FURTHER_KEYS = {"": [], "check": ["budget"], "tune": ["budget", "objective"], "report": []}


def candidates(line: str, commands: Collection[str], flags: Collection[str]) -> list[str]:
    """`line` ends at the cursor. With none, the shell offers files."""
    *earlier, word = re.split(r"\s+", re.sub(r"^.*?\s-m\s*runner\s+", "", line))
    command = earlier[0] if earlier and earlier[0] in commands else ""
    found = [*commands] if not earlier else []
    if word.startswith("-"):
        found += [] if command else flags
    elif command in _FURTHER_KEYS and earlier[-1:] not in (["-cd"], ["--config-dir"]):
        with suppress(ConfigError):
            found += _settings(word, earlier, _FURTHER_KEYS[command])
    return sorted(candidate for candidate in found if candidate.startswith(word))


def _settings(word: str, earlier: Sequence[str], further_keys: Sequence[str]) -> Iterator[str]:
    composer = Composer(re.findall(r"(?:^| )(?:-cd|--config-dir)[ =](\S+)", " ".join(earlier)))
    key, equals, values = word.partition("=")
    if equals:
        listed = values[: values.rfind(",") + 1]
        yield from (f"{key}={listed}{value}" for value in _values(key, composer))
        return
    yield from (f"{name}=" for name in (*KEYS, *further_keys))
    chosen = [typed.removeprefix("kernel=") for typed in earlier if typed.startswith("kernel=")]
    for name in (chosen or [KEYS["kernel"].default])[-1].split(","):
        kernel = composer.kernel(composer.folders.kernel_named(name))
        yield from (f"{PARAM_PREFIX}{param}=" for param in kernel.spec.params)


def _values(key: str, composer: Composer) -> Collection[str]:
    if key in ("kernel", "experiment"):
        return composer.folders.names(key)
    if listed := {"dtype": [dtype.value for dtype in DType], "arch": ARCHS, "objective": [TIME, ENERGY]}.get(key):
        return listed
    if key not in KEYS or KEYS[key].is_shape or KEYS[key].is_free_text:
        return []
    if KEYS[key].parse is parse_switch:
        return ["true", "false"]
    # A key's help names its choices.
    named = {*re.findall(r"`(\w+)`", KEYS[key].help), str(KEYS[key].default)}
    return [word for word in named if not word.isdecimal() and _is_taken(key, word)]


def _is_taken(key: str, word: str) -> bool:
    with suppress(ConfigError):
        return parse_key(key, word) is not None
    return False
