"""Every use of Hydra's private classes, which is why its version is pinned.

Driving its loader directly leaves no global state to clash with a program that uses Hydra itself, and lets a sweep
compose once for each kernel instead of twice for each point.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.importlib_resources_config_source import ImportlibResourcesConfigSource
from hydra._internal.core_plugins.structured_config_source import StructuredConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.types import RunMode
from omegaconf import DictConfig

from runner.config.source import PRIMARY, SCHEME, RunnerSource


@dataclass(frozen=True)
class Composition:
    """`parts` are the config paths of the files that went into it, in order."""

    config: DictConfig
    kernel: str | None
    parts: list[str]


class Loader:
    def __init__(self, confs: Sequence[Path]) -> None:
        setup_globals()
        for source in (RunnerSource, ImportlibResourcesConfigSource, StructuredConfigSource):
            SourcesRegistry.instance().register(source)
        search_path = ConfigSearchPathImpl()
        search_path.append("hydra", "pkg://hydra.conf")
        for conf in confs:
            search_path.append("runner", f"{SCHEME}://{conf}")
        search_path.append("schema", "structured://")
        self._loader = ConfigLoaderImpl(search_path)

    def compose_job(self, primary: str, overrides: Sequence[str]) -> Composition:
        """Without Hydra's own node, which takes most of the time."""
        repository = CachingConfigRepository(self._loader.repository)
        parsed = OverridesParser.create().parse_overrides(list(overrides))
        defaults = create_defaults_list(repository, primary, parsed, prepend_hydra=False, skip_missing=False)
        config = self._loader._compose_config_from_defaults_list(defaults.defaults, repository)
        self._loader._apply_overrides_to_config(defaults.config_overrides, config)
        parts = [str(entry.config_path) for entry in defaults.defaults if entry.config_path != primary]
        return Composition(config, defaults.overrides.known_choices["kernel"], parts)

    def compose_hydra(self, overrides: Sequence[str]) -> DictConfig:
        """With Hydra's own node."""
        return self._hydra().compose_config(PRIMARY, list(overrides), RunMode.MULTIRUN)

    def show_info(self, topic: str, overrides: Sequence[str]) -> None:
        self._hydra().show_info(topic, PRIMARY, list(overrides))

    def _hydra(self) -> Hydra:
        Plugins.instance()
        return Hydra("runner", self._loader)


def hydra_node_alone(config: DictConfig) -> DictConfig:
    return Hydra.get_sanitized_hydra_cfg(config)
