"""Where the built-in conf/, kernels/ and experiments/ are: inside a wheel's package, or beside a checkout's."""

import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
BUILT_IN = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parent


def with_relative_paths(text: str) -> str:
    """For text that is shown or stored: no reader needs this machine's folders."""
    here = Path.cwd()
    shortened = {Path.home(): "~/", PACKAGE.parent: "", BUILT_IN: "", here: ""}
    for folder in sorted(set(shortened) - {Path("/")}, key=lambda path: -len(str(path))):
        text = re.sub(rf"(?<![\w./-]){re.escape(str(folder))}/", shortened[folder], text)
    # A compiler's output, like a file's name, may hold bytes that are not UTF-8.
    return text.encode(errors="replace").decode()
