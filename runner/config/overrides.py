"""What the command line or a Python call sets, before any file is read."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hydra.errors import HydraException

from runner.config import axes, kernel_fields
from runner.config.composer import flattened
from runner.spec.errors import ConfigError, abbreviated
from runner.spec.kernel import Kernel
from runner.spec.language.snippets import split_outside_brackets
from runner.spec.settings import GROUPS, key_named

_MODE = re.compile(r"^\+*hydra\.mode=((multi)?run)$", re.IGNORECASE)


@dataclass
class Overrides:
    """`keys` holds each key's axis as written: a list of values, or text in the command line's syntax."""

    keys: dict[str, list[Any] | str] = field(default_factory=dict)
    edits: dict[str, list[kernel_fields.Edit]] = field(default_factory=dict)
    # For Hydra's own config, in its syntax.
    hydra: list[str] = field(default_factory=list)
    config_dirs: Sequence[str] = ()
    # As they were given, for ${hydra:...}.
    words: Sequence[str] = ()
    is_multirun: bool = False
    # By name, what makes each kernel that is in no file, given its overrides.
    inline: Mapping[str, Callable[[Sequence[str]], Kernel]] = field(default_factory=dict)

    @classmethod
    def from_words(cls, words: Sequence[str], multirun: bool, config_dirs: Sequence[str] = ()) -> "Overrides":
        words = [_MODE.sub(lambda mode: f"hydra.mode={mode[1].upper()}", word) for word in words]
        multirun |= "hydra.mode=MULTIRUN" in words
        overrides = cls(config_dirs=config_dirs, words=words, is_multirun=multirun)
        sweeping = multirun or any(word.lstrip("+").startswith("experiment=") for word in words)
        for word in words:
            key, equals, text = word.lstrip("+~").partition("=")
            if key.startswith(("hydra.", "hydra/")):
                overrides.hydra.append(word)
            elif word.startswith("~") and kernel_fields.is_field(key):
                overrides._edit(key, [(word,)])
            elif word.startswith("~"):
                overrides._set(key, [None])
            elif not (equals and key):
                raise ConfigError(
                    f"'{abbreviated(word)}' is not of the form key=value (no spaces around = or after a comma)"
                )
            elif kernel_fields.is_field(key):
                edits = kernel_fields.edits(key, text)
                if len(edits) > 1 and not (sweeping or axes.is_function(text)):
                    raise ConfigError(
                        f"{abbreviated(word)} has several values: add -m to sweep, or write a list as [a,b]"
                    )
                overrides._edit(key, edits)
            elif key in GROUPS:
                for name, value in _mapping(key, text).items():
                    overrides._set(f"{key}.{name}", [value])
            else:
                overrides._set(key, _axis(key, text, multirun if key_named(key).is_free_text else sweeping))
        return overrides

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any], sweeping: bool) -> "Overrides":
        overrides = cls(is_multirun=sweeping)
        for key, value in flattened(arguments).items():
            if kernel_fields.is_field(key):
                plain = _plain(value)
                overrides._edit(key, kernel_fields.axis(key, plain) if sweeping else kernel_fields.edits(key, [plain]))
            else:
                overrides._set(key, _python_axis(key, value) if sweeping else [_plain(value)])
        return overrides

    def _edit(self, key: str, edits: list[kernel_fields.Edit]) -> None:
        self.edits[key] = [earlier + edit for earlier in self.edits.get(key, [()]) for edit in edits]

    def _set(self, key: str, axis: list[Any] | str) -> None:
        key_named(key)
        self.keys[key] = axis


def _axis(key: str, text: str, sweeping: bool) -> list[Any] | str:
    if key_named(key).is_free_text and not sweeping:
        return [axes.unquoted(text)]
    if not sweeping and len(split_outside_brackets(text)) > 1:
        axes.check_commas(key, split_outside_brackets(text))
        shape = f", or write a shape as {abbreviated(text).replace(',', 'x')}" if key_named(key).is_shape else ""
        raise ConfigError(f"{key}={abbreviated(text)} has several values: add -m to sweep over them{shape}")
    return text


def _mapping(key: str, text: str) -> dict[str, Any]:
    try:
        value = axes.parse_with_hydra(text).value()
    except HydraException:
        value = None
    if not isinstance(value, dict):
        raise ConfigError(f"{key}={abbreviated(text)}: write {key}.NAME=value")
    return value


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value


def _python_axis(key: str, value: Any) -> list[Any] | str:
    """A tuple is a shape where the key takes one; any other sequence is an axis."""
    if isinstance(value, str):
        return [value] if key_named(key).is_free_text else value
    if isinstance(value, range) and value[axes.MAX_POINTS :]:
        raise axes.too_many_points((value.stop - value.start) // value.step)
    is_axis = isinstance(value, Iterable) and not (isinstance(value, tuple) and key_named(key).is_shape)
    return list(map(_plain, value)) if is_axis else [_plain(value)]
