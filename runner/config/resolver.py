"""Makes a point of its keys: finds its kernel, and resolves each ${...} against the point's other keys."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from omegaconf import OmegaConf

from runner.config.composer import Composer
from runner.files.paths import typed_path
from runner.spec.errors import ConfigError, abbreviated
from runner.spec.kernel import Kernel
from runner.spec.points import with_defaults
from runner.spec.settings import KEYS, Settings, nested, parse_key

_FROM_THE_KERNEL = ("size", "dtype", "block", "grid", "cache")


@dataclass(frozen=True)
class Interpolation:
    """A value with ${...} in it, which may differ from point to point."""

    text: str


class Resolver:
    """`inline` makes the kernels that are in no file. `given` are the keys that the command sets."""

    def __init__(
        self, composer: Composer, inline: Mapping[str, Callable[[Sequence[str]], Kernel]], given: Collection[str]
    ) -> None:
        self._composer, self._given, self._numbers = composer, given, itertools.count()
        # Shared, so that ${now:...} is one moment for the whole sweep.
        self._cache = OmegaConf.create()
        self._kernel_named = cache(lambda name: name if name in inline else composer.folders.kernel_named(name))
        self.kernel_of = cache(lambda name, overrides: inline.get(name, partial(composer.kernel, name))(overrides))

    def settings(self, keys: dict[str, Any]) -> Settings:
        number = next(self._numbers)
        if pending := {key: value.text for key, value in keys.items() if isinstance(value, Interpolation)}:
            keys = keys | self._resolved(keys, pending, number)
        return self._with_paths_found(Settings.from_keys(keys))

    def _with_paths_found(self, settings: Settings) -> Settings:
        kernel = settings.kernel if settings.task else self._kernel_named(settings.kernel)
        return replace(settings, kernel=kernel, output=str(typed_path(settings.output)))

    def _resolved(self, keys: dict[str, Any], pending: dict[str, str], number: int) -> dict[str, Any]:
        known = {key: value for key, value in keys.items() if key not in pending}
        settings = Settings.from_keys({key: declared.default for key, declared in KEYS.items()} | known)
        own = settings.to_keys()
        swept = [f"{key}={own[key]}" for key in self._given if key in known and key in own]
        self._composer.hydra.begin_point(number, settings.kernel, settings.experiment, swept)
        if "kernel" in pending:
            settings = replace(settings, **self._values(own | pending, ["kernel"]))
        settings = self._with_paths_found(settings)
        chosen = {key: value for key, value in own.items() if value is not None}
        if settings.task:
            return self._values(chosen | pending, pending)
        kernel = self.kernel_of(settings.kernel, settings.overrides)
        values = self._values(with_defaults(kernel, settings).to_keys() | chosen | pending, pending)
        for key, text in pending.items():
            is_unset = values[key] is None and text in (f"${{{name}}}" for name in _FROM_THE_KERNEL)
            if is_unset and key in ("size", *kernel.takes):
                raise ConfigError(f"{key}={text}: {kernel.name} has no {text[2:-1]}")
        return values

    def _values(self, keys: dict[str, Any], wanted: Collection[str]) -> dict[str, Any]:
        with self._composer.explained(abbreviated(" ".join(f"{key}={keys[key]}" for key in wanted), 200)):
            config = OmegaConf.create(nested(keys))
            OmegaConf.copy_cache(self._cache, config)
            found = {key: OmegaConf.select(config, key) for key in wanted}
            plain = {
                key: OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
                for key, value in found.items()
            }
        self._cache = config
        return {key: parse_key(key, value) for key, value in plain.items()}
