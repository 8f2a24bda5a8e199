"""What the command line or a Python call sets, before any file is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hydra.errors import HydraException

from runner.config import axes
from runner.config.composer import flattened
from runner.spec.errors import ConfigError, abbreviated
from runner.spec.language.brackets import split_outside_brackets
from runner.spec.settings import GROUPS, key_named


@dataclass
class Overrides:
    """`keys` holds each key's axis as written: a list of values, or text in the command line's syntax."""

    keys: dict[str, list[Any] | str] = field(default_factory=dict)
    # In Hydra's syntax: for the kernel's own fields, and for Hydra's own config.
    kernel_fields: list[str] = field(default_factory=list)
    hydra: list[str] = field(default_factory=list)
    config_dirs: Sequence[str] = ()

    @classmethod
    def from_words(cls, words: Sequence[str], multirun: bool, config_dirs: Sequence[str] = ()) -> "Overrides":
        overrides = cls(config_dirs=config_dirs)
        sweeping = multirun or any(word.lstrip("+").startswith("experiment=") for word in words)
        for word in words:
            key, equals, text = word.lstrip("+~").partition("=")
            if key.startswith(("hydra.", "hydra/")):
                overrides.hydra.append(word)
            elif key.startswith("kernel."):
                overrides.kernel_fields.append(word if word[0] in "+~" else f"++{word}")
            elif word.startswith("~"):
                overrides._set(key, [None])
            elif not (equals and key):
                raise ConfigError(
                    f"'{abbreviated(word)}' is not of the form key=value (no spaces around = or after a comma)"
                )
            elif key in GROUPS:
                for name, value in _mapping(key, text).items():
                    overrides._set(f"{key}.{name}", [value])
            else:
                overrides._set(key, _axis(key, text, multirun if key_named(key).is_free_text else sweeping))
        return overrides

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any], sweeping: bool) -> "Overrides":
        overrides = cls()
        for key, value in flattened(arguments).items():
            overrides._set(key, _python_axis(key, value) if sweeping else [_plain(value)])
        return overrides

    def _set(self, key: str, axis: list[Any] | str) -> None:
        key_named(key)
        self.keys[key] = axis


def _axis(key: str, text: str, sweeping: bool) -> list[Any] | str:
    if key_named(key).is_free_text and not sweeping:
        return [axes.unquoted(text)]
    if not sweeping and len(split_outside_brackets(text)) > 1:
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
