"""Composes an experiment's keys and a kernel's fields with Hydra."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.config.folders import BY_PATH, Folders, is_yaml, root_of
from runner.config.hydra_private import Loader
from runner.config.kernel_files import KernelFiles
from runner.config.source import KERNEL_ALONE, KERNEL_AS_WRITTEN, PRIMARY
from runner.config.syntax.complaints import in_plain_words
from runner.config.syntax.interpolation import HydraValues, resolving
from runner.config.syntax.yaml_files import read_yaml
from runner.files.paths import seen_from_here
from runner.spec.errors import ConfigError, abbreviated
from runner.spec.kernel import Kernel
from runner.spec.settings import GROUPS, KEYS


@dataclass(frozen=True)
class Composed:
    """`keys` has every key under its dotted name, as written."""

    keys: dict[str, Any]
    about: str
    sweep: object
    is_empty: bool = False


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, value in tree.items():
        if name in GROUPS and not prefix and isinstance(value, Mapping | None):
            keys |= flattened(value or {}, f"{name}.")
        else:
            keys[f"{prefix}{name}"] = value
    return keys


def choice(group: str, name: str) -> str:
    return f"{group}={QuotedString(name, Quote.single).with_quotes()}"


class Composer:
    def __init__(self, config_dirs: Sequence[str] = (), kernel_file: Path | None = None) -> None:
        self._config_dirs = config_dirs
        self.folders = Folders(config_dirs, kernel_file)
        self.loader = Loader(self.folders.confs)
        self.hydra = HydraValues(partial(self.loader.compose_hydra, ()), (), is_multirun=False)

    def serving(self, kernel: str) -> tuple["Composer", str]:
        """The composer that finds a kernel, and Hydra's name for it there."""
        if not is_yaml(kernel):
            return self, kernel
        composer = Composer(self._config_dirs, Path(kernel).expanduser().absolute())
        composer.hydra = self.hydra
        return composer, BY_PATH

    @contextmanager
    def explained(self, culprit: object) -> Iterator[None]:
        """Hydra's errors, in one line."""
        try:
            with resolving(culprit, self.hydra.value):
                yield
        except MissingConfigException as error:
            missing = str(error.missing_cfg_file)
            if missing.partition("/")[0] in ("kernel", "family", "experiment"):
                self.folders.locate(missing)
            raise ConfigError(f"{culprit}: {' '.join(str(error).partition('Config search path')[0].split())}") from None
        except RecursionError:
            raise ConfigError(f"{culprit}: it refers to itself, by defaults or ${{...}}, or is too deep") from None
        except ConfigError:
            raise
        except (HydraException, OmegaConfBaseException, ValueError, TypeError, AssertionError) as error:
            raise ConfigError(f"{culprit}: {in_plain_words(error) or 'its defaults list is malformed'}") from None

    def experiment(self, name: str | None) -> Composed:
        """The defaults, with an experiment's file over them."""
        if not name:
            return Composed({key: declared.default for key, declared in KEYS.items()}, "", None)
        with self.explained(self.folders.locate(f"experiment/{name}")[1]):
            composed = self.loader.compose_job(PRIMARY, [choice("experiment", name)])
        tree: Any = OmegaConf.to_container(composed.config)
        # An experiment is a sweep in either mode.
        if isinstance(tree.get("hydra"), dict) and list(tree["hydra"]) == ["mode"]:
            del tree["hydra"]
        written = read_yaml(self.folders.locate(f"experiment/{name}")[1])
        is_empty = all(value in (None, {}, []) for key, value in written.items() if key != "about")
        tree |= {"kernel": tree.pop(KERNEL_AS_WRITTEN, composed.kernel), "experiment": name}
        about, sweep = tree.pop("about", None), tree.pop("sweep", None)
        return Composed(flattened(tree), str(about or ""), sweep, is_empty)

    def kernel(self, name: str, overrides: Sequence[str] = (), users: Sequence[Path] = ()) -> Kernel:
        """`overrides` are of its own fields, in Hydra's syntax. `users` are the files of the kernels that use it."""
        composer, served_as = self.serving(name)
        path = composer.folders.locate(f"kernel/{served_as}")[1]
        if path.resolve() in users:
            raise ConfigError(f"{path.stem} uses itself")
        culprit = f"{path}, with {abbreviated(' '.join(overrides), 200)}" if overrides else path
        fields, folders = composer.kernel_fields(served_as, overrides, culprit)
        try:
            name = path.stem if served_as == BY_PATH else name
            files = KernelFiles(folders, kernel_named=partial(composer.kernel, users=[*users, path.resolve()]))
            return Kernel(name, fields, path.parent, files, seen_from_here(path), path)
        except ConfigError as error:
            raise ConfigError(f"{culprit}: {error}") from None

    def kernel_fields(self, name: str, overrides: Sequence[str], culprit: object) -> tuple[dict[str, Any], list[Path]]:
        """And the folders in which its paths are looked for."""
        with self.explained(culprit):
            forced = (word if word.startswith("~") else f"++{word}" for word in overrides)
            composed = self.loader.compose_job(KERNEL_ALONE, [choice("kernel", name), *forced])
            # On its own, since the run's keys differ from point to point: expressions see those.
            fields = OmegaConf.to_container(OmegaConf.create({"kernel": composed.config.get("kernel")}), resolve=True)
        assert isinstance(fields, dict)
        places = [self.folders.locate(part) for part in reversed(composed.parts)]
        folders = [folder for conf, file in places for folder in (file.parent, root_of(conf).parent / "kernels")]
        return fields["kernel"] or {}, folders
