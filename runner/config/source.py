"""Serves the runner's YAML files to Hydra, each in the package where it belongs, with no header line."""

from pathlib import Path
from typing import Any

from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.config import folders
from runner.config.syntax.complaints import in_plain_words
from runner.config.syntax.yaml_files import read_yaml
from runner.spec.errors import ConfigError
from runner.spec.language.values import is_path
from runner.spec.settings import FIELD_PREFIX, KEYS, nested

SCHEME = "runner"
PRIMARY = "config"
# A kernel's fields do not depend on the run's keys, which Hydra is slow to copy.
KERNEL_ALONE = "kernel_alone"
# An experiment's kernel may be a path, which Hydra cannot choose as it does a name.
KERNEL_AS_WRITTEN = "_kernel_"
_PACKAGE_OF_GROUP = {"kernel": "kernel", "family": "kernel", "experiment": "_global_"}


class RunnerSource(ConfigSource):
    @staticmethod
    def scheme() -> str:
        return SCHEME

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return folders.has_group(Path(self.path), config_path)

    def is_config(self, config_path: str) -> bool:
        return self._is_primary(config_path) or folders.find_file(Path(self.path), config_path) is not None

    def _is_primary(self, config_path: str) -> bool:
        return config_path.removesuffix(".yaml") in (PRIMARY, KERNEL_ALONE) and Path(self.path) == folders.BUILT_IN_CONF

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        groups = [group for group in _PACKAGE_OF_GROUP if not config_path and self.is_group(group)]
        configs = folders.names_in(Path(self.path), config_path)
        return {ObjectType.GROUP: groups, ObjectType.CONFIG: configs, None: groups + configs}[results_filter]

    def load_config(self, config_path: str) -> ConfigResult:
        if self._is_primary(config_path):
            primary = {"defaults": [{"kernel": None}]} if config_path.startswith(KERNEL_ALONE) else primary_config()
            return ConfigResult(self.provider, self.full_path(), OmegaConf.create(primary), {"package": None})
        path = folders.find_file(Path(self.path), config_path)
        assert path
        group, fields = config_path.partition("/")[0], read_yaml(path)
        if group in _PACKAGE_OF_GROUP:
            fields = _adapted(group, path, fields)
        try:
            config = OmegaConf.create(fields)
        except (OmegaConfBaseException, RecursionError) as error:
            raise ConfigError(f"{path}: {in_plain_words(error)} (write \\${{ for a literal ${{)") from None
        return ConfigResult(self.provider, self.full_path(), config, {"package": _PACKAGE_OF_GROUP.get(group)})


def primary_config() -> dict[str, Any]:
    """Every key with its default. Those that choose a file are Hydra's config groups."""
    defaults = {name: key.default for name, key in KEYS.items()}
    groups = [{group: defaults.pop(group)} for group in ("kernel", "experiment")]
    return {"defaults": ["_self_", *groups], "params": {}, **nested(defaults)}


def _adapted(group: str, path: Path, fields: dict[str, Any]) -> dict[str, Any]:
    defaults = fields.pop("defaults", None) or []
    if isinstance(defaults, dict):
        raise ConfigError(f"{path}: 'defaults' is Hydra's list of files to build on; did you mean 'default'?")
    defaults = [_from_the_root(entry) for entry in (defaults if isinstance(defaults, list) else [defaults])]
    if group == "family":
        fields.setdefault("family", path.stem)
    if group == "experiment":
        if isinstance(kernel := fields.pop("kernel", None), list | dict):
            raise ConfigError(f"{path}: kernel takes one name; put several under sweep")
        if kernel is not None:
            fields[KERNEL_AS_WRITTEN] = str(kernel)
        if kernel is not None and not is_path(str(kernel)):
            defaults.append({"override /kernel": str(kernel)})
        # So that `timing.l2: warm` meets the default that it replaces.
        for key in [key for key in fields if "." in key and not key.startswith(FIELD_PREFIX)]:
            head, _, tail = key.partition(".")
            fields[head] = (fields.get(head) or {}) | {tail: fields.pop(key)}
    return {"defaults": defaults, **fields} if defaults else fields


def _from_the_root(entry: object) -> object:
    """Hydra would look for `family: sum` under kernel/family/."""
    if isinstance(entry, dict) and list(entry) == ["family"]:
        return {"/family": entry["family"]}
    return f"/{entry}" if isinstance(entry, str) and entry.startswith("family/") else entry
