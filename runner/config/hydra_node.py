"""Hydra's own part of the config, which is composed only for those who ask about it."""

from collections.abc import Sequence
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.core.plugins import Plugins
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from runner.config.composer import PRIMARY, Composer
from runner.spec.errors import ConfigError


def compose(composer: Composer, overrides: Sequence[str]) -> DictConfig:
    Plugins.instance()
    with composer.explained(" ".join(overrides)):
        return Hydra("runner", composer.loader).compose_config(PRIMARY, list(overrides), RunMode.MULTIRUN)


def as_dict(composer: Composer, overrides: Sequence[str]) -> dict[str, Any]:
    tree: Any = OmegaConf.to_container(Hydra.get_sanitized_hydra_cfg(compose(composer, overrides)))
    return dict(tree)


def check(composer: Composer, overrides: Sequence[str]) -> list[str]:
    """Returns a notice for the user."""
    choices = compose(composer, overrides).hydra.runtime.choices
    for group in ("hydra/launcher", "hydra/sweeper"):
        if choices[group] != "basic":
            raise ConfigError(f"{group}={choices[group]} is not supported: the runner runs its own sweeps")
    return [f"{' '.join(overrides)} has no effect: Hydra writes no files here, and output= names the results folder"]


def show_info(composer: Composer, topic: str, overrides: Sequence[str]) -> None:
    """Hydra's --info, which prints through its own logger."""
    Plugins.instance()
    with composer.explained(f"--info {topic}"):
        Hydra("runner", composer.loader).show_info(topic, PRIMARY, list(overrides))
