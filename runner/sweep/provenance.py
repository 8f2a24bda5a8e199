"""What a row records of where it came from, with no absolute path in it."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from runner.files.paths import PACKAGE, with_relative_paths
from runner.spec.kernel import Kernel
from runner.spec.points import Request
from runner.spec.settings import Reach, Settings, key_named, nested

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def _git(*arguments: str | Path) -> str:
    """Empty if it fails, as it does outside a repository."""
    command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
    try:
        return os.fsdecode(subprocess.run(command, capture_output=True, check=True).stdout)
    except (OSError, subprocess.CalledProcessError):
        return ""


class Repository:
    """The one around the working directory, if any."""

    def __init__(self) -> None:
        top, _, self._head = _git("rev-parse", "--show-toplevel", "HEAD").strip().rpartition("\n")
        self._top = Path(top)
        self._is_edited = bool(self._head and _git("status", "--porcelain", "--untracked-files=no"))
        self.commit = cache(self._commit)

    def _commit(self, files: tuple[Path, ...]) -> str | None:
        """With -dirty if a tracked file is edited, or one of the point's `files` was never added."""
        if not self._head:
            return None
        real = (file.resolve() for file in files)
        own = [file for file in real if file.is_relative_to(self._top) and not file.is_relative_to(PACKAGE)]
        is_dirty = self._is_edited or (own and _git("status", "--porcelain", "--untracked-files=all", "--", *own))
        return f"{self._head}-dirty" if is_dirty else self._head


def to_yaml(fields: Mapping[str, Any]) -> str:
    text: str = yaml.dump(
        dict(fields), Dumper=_DUMPER, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
    return text


def kernel_yaml(kernel: Kernel) -> str:
    return with_relative_paths(to_yaml({"kernel": {"name": kernel.name, **kernel.fields}}))


def settings_yaml(settings: Settings) -> str:
    keys = settings.to_keys(Reach.POINT, Reach.RUN)
    return to_yaml(nested({key: value for key, value in keys.items() if key != "kernel"}))


def chosen_keys(settings: Settings, *reaches: Reach) -> dict[str, Any]:
    """The keys that give this point with no experiment behind them."""
    return {
        key: value
        for key, value in settings.to_keys(*reaches).items()
        if key == "kernel" or (key != "experiment" and value not in (None, key_named(key).default))
    }


def command(settings: Settings, request: Request) -> str:
    words = [f"{key}={_spelled(value)}" for key, value in chosen_keys(settings, Reach.POINT, Reach.RUN).items()]
    return with_relative_paths(
        shlex.join(["python", "-m", "runner", *words, *settings.overrides, *request.rerun_arguments])
    )


def _spelled(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value).replace("${", "\\${")
    return text if re.fullmatch(r"[\w.:+-]+", text) and text != "null" else f'"{text}"'
