"""What ${hydra:...} gives: Hydra's own config, with what Hydra would fill in as it starts a job."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf, flag_override

from runner.spec.errors import ConfigError

_ABSENT = object()


class HydraValues:
    """`compose` is slow, and is called only if a value is asked for. `words` are the command's overrides."""

    def __init__(self, compose: Callable[[], DictConfig], words: Sequence[str], is_multirun: bool) -> None:
        self._compose, self._words, self._is_multirun = compose, list(words), is_multirun
        self._of_the_point: Mapping[str, Any] = {}
        self.was_asked = False

    def begin_point(self, number: int, kernel: object, experiment: object, swept: Sequence[str]) -> None:
        self._of_the_point = {
            "job.num": number,
            "job.id": str(number),
            "job.override_dirname": ",".join(sorted(swept)),
            "runtime.choices.kernel": kernel,
            "runtime.choices.experiment": experiment,
        }

    @cached_property
    def _config(self) -> DictConfig:
        config = self._compose()
        # One command writes to one folder, so a sweep's jobs have none of their own.
        folder = "${hydra.sweep.dir}" if self._is_multirun else "${hydra.run.dir}"
        mode = "MULTIRUN" if self._is_multirun else "RUN"
        _set(config, {"mode": mode, "runtime.output_dir": folder, "overrides.task": _literal(self._words)})
        return config

    def value(self, key: str) -> Any:
        self.was_asked = True
        _set(self._config, {name: _literal(value) for name, value in self._of_the_point.items()})
        if (value := OmegaConf.select(self._config, f"hydra.{key}", default=_ABSENT)) is _ABSENT:
            raise ConfigError(f"Hydra has no value for '{key}'; --cfg hydra shows those that it has")
        if key == "runtime.output_dir":
            return str(Path(value).absolute())
        return value.name if isinstance(value, Enum) else value


def _literal(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_literal, value))
    return value.replace("${", "\\${") if isinstance(value, str) else value


def _set(config: DictConfig, values: Mapping[str, Any]) -> None:
    with flag_override(config.hydra, ["readonly", "struct"], False):
        for key, value in values.items():
            OmegaConf.update(config, f"hydra.{key}", value)
