"""Where config files are looked for: the user's folders first, then the built-in one."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from runner.files.paths import BUILT_IN, typed_path
from runner.spec.errors import ConfigError, abbreviated, suggestion
from runner.spec.language.values import parse_file_stem

BUILT_IN_CONF = BUILT_IN / "conf"
_SUFFIXES = (".yaml", ".yml")
# A kernel that is given by its path is served as a conf of its own, under this name.
BY_PATH = "_by_path_"


def is_yaml(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _files_named(path: Path) -> list[Path]:
    """`path` may lack its suffix, which may be in any case."""
    if not path.parent.is_dir():
        return []
    alike = (file for file in path.parent.iterdir() if file.name.startswith(path.name) and is_yaml(file.name))
    return sorted(file for file in alike if path.name in (file.name, file.stem) and file.is_file())


def root_of(conf: Path) -> Path:
    """The conf folder itself, also for a kernel's file that stands for one."""
    if not conf.is_file():
        return conf
    return conf.parents[1] if conf.parent.name == "kernel" else conf.parent


def _group_folders(conf: Path, group: str) -> list[Path]:
    folders = [conf.parent if group == "kernel" and conf.is_file() else root_of(conf) / group]
    if group.partition("/")[0] == "experiment":
        folders.insert(0, conf.parent / group.replace("experiment", "experiments", 1))
    return [folder for folder in folders if folder.is_dir()]


def has_group(conf: Path, group: str) -> bool:
    return bool(_group_folders(conf, group))


def find_file(conf: Path, config_path: str) -> Path | None:
    group, _, name = config_path.rpartition("/")
    # Another program's conf/config.yaml, in the working directory, must not replace our primary config.
    if not group:
        return None
    if name == BY_PATH:
        return conf if conf.is_file() else None
    try:
        for folder in _group_folders(conf, group):
            found = [file for file in _files_named(folder / name) if file != conf]
            if len(found) > 1:
                raise ConfigError(f"both {found[0]} and {found[1].name} exist: remove one")
            if found:
                return found[0]
    except OSError:
        pass
    return None


def names_in(conf: Path, group: str) -> list[str]:
    files = (path for folder in _group_folders(conf, group) for path in folder.iterdir())
    return [path.stem for path in files if is_yaml(path.name) and not path.name.startswith(".")]


class Folders:
    def __init__(self, extra: Sequence[str] = (), kernel_file: Path | None = None) -> None:
        for folder in extra:
            if not typed_path(folder).is_dir():
                raise ConfigError(f"--config-dir {folder}: there is no such folder")
        own = [typed_path(folder).resolve() for folder in (*extra, "conf")]
        self.confs = list(dict.fromkeys([*filter(None, [kernel_file]), *own, BUILT_IN_CONF]))

    def kernel_named(self, written: str) -> str:
        """The name of one in a conf folder, or else a path that ends as a YAML file does."""
        if written.endswith((".cu", ".cuh")):
            name = re.sub(r"\W", "_", Path(written).stem)
            remedy = shlex.join(["python", "-m", "runner", "new", name, "--from", written])
            raise ConfigError(f"kernel={written}: a kernel is run from its YAML. To draft one: {remedy}")
        if written.endswith((".py", ".json")):
            raise ConfigError(
                f"kernel={written}: a candidate needs its task=; for a function of your own, see runner.bench"
            )
        name = parse_file_stem(written)
        homes = [conf for conf in self.confs if find_file(conf, f"kernel/{name}") and written[0] not in "./~"]
        if homes and (name == written or (homes[0] != BUILT_IN_CONF and "/" not in written)):
            return name
        with suppress(OSError):
            for file in _files_named(typed_path(written)):
                return written if is_yaml(written) else written + file.suffix
        if "/" in written and not homes:
            raise ConfigError(
                f"there is no kernel '{abbreviated(written, 200)}': no such file, here or in conf/kernel/"
            )
        return name

    def names(self, group: str) -> list[str]:
        return sorted({name for conf in self.confs for name in names_in(conf, group)})

    def locate(self, config_path: str) -> tuple[Path, Path]:
        """The conf folder that holds a config, and its file."""
        for conf in self.confs:
            if path := find_file(conf, config_path):
                return conf, path
        group, _, name = config_path.partition("/")
        hint = suggestion(name, self.names(group))
        if len(hint) > 100:
            hint = "python -m runner list shows them all"
        raise ConfigError(f"there is no {group} '{abbreviated(name)}'; {hint}")
