"""Where the built-in conf/, kernels/ and experiments/ are: inside a wheel's package, or beside a checkout's."""

import os
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
BUILT_IN = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parent


def typed_path(written: str | os.PathLike[str]) -> Path:
    """A shell leaves ~ alone within quotes, and after the = of an option."""
    return Path(os.path.expanduser(written))  # noqa: PTH111 - Path.expanduser raises for an unknown user


def seen_from_here(file: Path) -> str:
    """The same for each spelling of its path, and in any copy of the project or installation of the package."""
    real = file.parent.resolve() / file.name
    start = BUILT_IN if real.is_relative_to(BUILT_IN / "conf") else Path.cwd()
    return os.path.relpath(real, start).encode(errors="replace").decode()


@cache
def _shortenings(here: str, home: str) -> list[tuple[re.Pattern[str], str]]:
    shortened = {Path(home): "~/", PACKAGE.parent: "", BUILT_IN: "", Path(here): ""}
    longest_first = sorted(set(shortened) - {Path("/")}, key=lambda path: -len(str(path)))
    return [(re.compile(rf"(?<![\w./-]){re.escape(str(folder))}/"), shortened[folder]) for folder in longest_first]


def with_relative_paths(text: str) -> str:
    """For text that is shown or stored: no reader needs this machine's folders."""
    # Path's own forms of these two cost more than all the rest, several times for each row.
    for folder, short in _shortenings(os.getcwd(), os.path.expanduser("~")):  # noqa: PTH109, PTH111
        text = folder.sub(short, text)
    # A compiler's output, like a file's name, may hold bytes that are not UTF-8.
    return text.encode(errors="replace").decode()
