"""Composes configs with Hydra.

It drives Hydra's loader directly: that leaves no global state to clash with a program that uses Hydra itself,
and a sweep composes once for each kernel instead of twice for each point.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.importlib_resources_config_source import ImportlibResourcesConfigSource
from hydra._internal.core_plugins.structured_config_source import StructuredConfigSource
from hydra._internal.defaults_list import DefaultsList, create_defaults_list
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.config.folders import Folders, locate_in
from runner.config.source import SCHEME, RunnerSource
from runner.spec.errors import ConfigError
from runner.spec.kernel import Kernel

PRIMARY = "config"


@dataclass(frozen=True)
class Composed:
    """`keys` has every key under its dotted name, as written."""

    keys: dict[str, Any]
    about: str
    sweep: object


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, value in tree.items():
        if name in ("timing", "params") and not prefix and isinstance(value, Mapping | None):
            keys |= flattened(value or {}, f"{name}.")
        else:
            keys[f"{prefix}{name}"] = value
    return keys


def choice(group: str, name: str) -> str:
    return f"{group}={QuotedString(name, Quote.single).with_quotes()}"


class Composer:
    def __init__(self, config_dirs: Sequence[str] = ()) -> None:
        self.folders = Folders(config_dirs)
        setup_globals()
        for source in (RunnerSource, ImportlibResourcesConfigSource, StructuredConfigSource):
            SourcesRegistry.instance().register(source)
        search_path = ConfigSearchPathImpl()
        search_path.append("hydra", "pkg://hydra.conf")
        for conf in self.folders.confs:
            search_path.append("runner", f"{SCHEME}://{conf}")
        search_path.append("schema", "structured://")
        self.loader = ConfigLoaderImpl(search_path)

    @contextmanager
    def explained(self, culprit: object) -> Iterator[None]:
        """Hydra's errors, in one line."""
        try:
            yield
        except MissingConfigException as error:
            missing = str(error.missing_cfg_file)
            if missing.partition("/")[0] in ("kernel", "family", "experiment"):
                self.folders.locate(missing)
            raise ConfigError(f"{culprit}: {' '.join(str(error).partition('Config search path')[0].split())}") from None
        except RecursionError:
            raise ConfigError(f"{culprit}: it refers to itself, through defaults or ${{...}}") from None
        except ConfigError:
            raise
        except (HydraException, OmegaConfBaseException, ValueError, TypeError, AssertionError) as error:
            lines = str(error).strip().splitlines() or ["its defaults list is malformed"]
            raise ConfigError(f"{culprit}: {lines[0]}") from None

    def _compose(self, overrides: Sequence[str]) -> tuple[DictConfig, DefaultsList]:
        repository = CachingConfigRepository(self.loader.repository)
        parsed = OverridesParser.create().parse_overrides(list(overrides))
        defaults = create_defaults_list(repository, PRIMARY, parsed, prepend_hydra=False, skip_missing=False)
        config = self.loader._compose_config_from_defaults_list(defaults.defaults, repository)
        self.loader._apply_overrides_to_config(defaults.config_overrides, config)
        return config, defaults

    def experiment(self, name: str | None) -> Composed:
        """The defaults, with an experiment's file over them."""
        culprit = self.folders.locate(f"experiment/{name}")[1] if name else PRIMARY
        with self.explained(culprit):
            config, defaults = self._compose([choice("experiment", name)] if name else [])
        tree: Any = OmegaConf.to_container(config)
        tree |= {"kernel": defaults.overrides.known_choices["kernel"], "experiment": name}
        about, sweep = tree.pop("about", None), tree.pop("sweep", None)
        return Composed(flattened(tree), str(about or ""), sweep)

    def kernel(self, name: str, overrides: Sequence[str] = ()) -> Kernel:
        """`overrides` are of its own fields, in Hydra's syntax."""
        path = self.folders.locate(f"kernel/{name}")[1]
        with self.explained(path):
            config, defaults = self._compose([choice("kernel", name), *overrides])
            # On its own, since the run's keys differ from point to point: expressions see those.
            fields = OmegaConf.to_container(OmegaConf.create({"kernel": config.get("kernel")}), resolve=True)
        assert isinstance(fields, dict)
        parts = [str(entry.config_path) for entry in reversed(defaults.defaults) if entry.config_path != PRIMARY]
        places = [self.folders.locate(part) for part in parts]
        folders = [folder for conf, file in places for folder in (file.parent, conf.parent / "kernels")]
        try:
            return Kernel(name, fields["kernel"] or {}, partial(locate_in, folders))
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None
