"""Hydra's own part of the config, which is composed only for those who ask about it."""

import importlib.util
from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf

from runner.config.composer import Composer
from runner.config.hydra_private import hydra_node_alone
from runner.spec.errors import ConfigError

_SLURM = "submitit_slurm"
_HEEDED = ("hydra/launcher", "hydra.launcher", "hydra.mode=")


def compose(composer: Composer, overrides: Sequence[str]) -> DictConfig:
    if any("submitit" in word for word in overrides) and importlib.util.find_spec("submitit") is None:
        raise ConfigError(
            "Slurm needs Hydra's launcher: pip install hydra-submitit-launcher "
            "(in a checkout: pip install -e '.[slurm]')"
        )
    with composer.explained(" ".join(overrides)):
        return composer.loader.compose_hydra(overrides)


def as_dict(composer: Composer, overrides: Sequence[str]) -> dict[str, Any]:
    tree: Any = OmegaConf.to_container(hydra_node_alone(compose(composer, overrides)))
    return dict(tree)


def slurm_options(composer: Composer, overrides: Sequence[str]) -> dict[str, Any] | None:
    """None unless the launcher is Slurm's, be it chosen by name or through a file of conf/hydra/launcher/."""
    hydra = compose(composer, overrides).hydra
    if (sweeper := hydra.runtime.choices["hydra/sweeper"]) != "basic":
        raise ConfigError(f"hydra/sweeper={sweeper} is not supported: python -m runner tune searches a sweep")
    if (launcher := hydra.runtime.choices["hydra/launcher"]) == "basic":
        return None
    if not str(hydra.launcher.get("_target_")).endswith(".SlurmLauncher"):
        raise ConfigError(
            f"hydra/launcher={launcher} is not supported: device=all uses this machine's GPUs, and {_SLURM} a cluster's"
        )
    written: Any = OmegaConf.to_container(hydra.launcher)
    # These defaults name Hydra's own job and output folder, and there is neither.
    for name, value in {"name": "runner", "submitit_folder": ""}.items():
        if str(written[name]).startswith("${hydra."):
            hydra.launcher[name] = value
    with composer.explained("hydra.launcher"):
        options: Any = OmegaConf.to_container(hydra.launcher, resolve=True)
    return {name: value for name, value in options.items() if name != "_target_" and value != ""}


def notices(overrides: Sequence[str]) -> list[str]:
    idle = [word for word in overrides if not word.lstrip("+~").startswith(_HEEDED)]
    reason = "Hydra writes no files here, and output= names the results folder"
    return [f"{' '.join(idle)} has no effect: {reason}"] if idle else []


def show_info(composer: Composer, topic: str, overrides: Sequence[str]) -> None:
    """Hydra's --info, which prints through its own logger."""
    with composer.explained(f"--info {topic}"):
        composer.loader.show_info(topic, overrides)
