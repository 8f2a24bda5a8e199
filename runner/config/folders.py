"""Where config files are looked for: the user's folders first, then the built-in one."""

from collections.abc import Sequence
from pathlib import Path

from runner.files.paths import BUILT_IN
from runner.spec.errors import ConfigError, abbreviated, suggestion

BUILT_IN_CONF = BUILT_IN / "conf"
_SUFFIXES = (".yaml", ".yml")


def _group_folders(conf: Path, group: str) -> list[Path]:
    folders = [conf / group]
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
    names = [name] if name.endswith(_SUFFIXES) else [name + suffix for suffix in _SUFFIXES]
    try:
        for folder in _group_folders(conf, group):
            found = [folder / each for each in names if (folder / each).is_file()]
            if len(found) > 1:
                raise ConfigError(f"both {found[0]} and {found[1].name} exist: remove one")
            if found:
                return found[0]
    except OSError:
        pass
    return None


def names_in(conf: Path, group: str) -> list[str]:
    files = (path for folder in _group_folders(conf, group) for path in folder.iterdir())
    return [path.stem for path in files if path.suffix in _SUFFIXES and not path.name.startswith(".")]


def locate_in(folders: Sequence[Path], where: str, written: str, is_folder: bool = False) -> Path:
    """A path of a kernel's YAML, in the first of the folders that has it."""
    candidates = [folder / Path(written.replace("\\", "/")).expanduser() for folder in folders]
    for path in candidates:
        if path.is_dir() if is_folder else path.is_file():
            return path.resolve()
    tried = ", ".join(dict.fromkeys(map(str, candidates)))
    raise ConfigError(f"{where}: there is no {'folder' if is_folder else 'file'} '{written}' (tried {tried})")


class Folders:
    def __init__(self, extra: Sequence[str] = ()) -> None:
        for folder in extra:
            if not Path(folder).is_dir():
                raise ConfigError(f"--config-dir {folder}: there is no such folder")
        own = [Path(folder).resolve() for folder in (*extra, "conf")]
        self.confs = list(dict.fromkeys([*own, BUILT_IN_CONF]))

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
