"""The files that a compile's flags lead to, found as the compiler and the linker would find them now.

What a compiler read last time is not enough: a new file earlier in a search path takes an old one's place, and the
device's linker does not say what it read.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_SYSTEM_LIBRARIES = ("/usr/local/lib", "/usr/local/lib64", "/usr/lib", "/usr/lib64", "/usr/lib/*-linux-gnu")
_INCLUDE, _FOLDER, _LIBRARY = "I|isystem|-include-path|-system-include", "L|-library-path", "l|-library"


def named_files(flags: Sequence[str], link: Sequence[str], headers: Iterable[str]) -> list[Path]:
    """`headers` are the names in the sources' #include lines."""
    words = list(_words([*flags, *(os.environ.get(f"NVCC_{end}_FLAGS", "") for end in ("PREPEND", "APPEND"))]))
    include = [*_values(_INCLUDE, words), *_search_path("CPATH", "CPLUS_INCLUDE_PATH")]
    folders = [*_values(_FOLDER, words), *_search_path("LIBRARY_PATH")]
    folders += [str(each) for pattern in _SYSTEM_LIBRARIES for each in Path("/").glob(pattern[1:])]
    found = [
        *(_first([""], [word]) for word in words),
        *(_first(include, [name]) for name in headers),
        *(_first(folders, _file_names(name)) for name in (*link, *_values(_LIBRARY, words))),
    ]
    return list(dict.fromkeys(filter(None, found)))


def _words(flags: Iterable[str]) -> Iterator[str]:
    """With those inside an option for another tool, as in -Xlinker=-L,/opt/lib."""
    for flag in flags:
        with suppress(ValueError):
            for word in [flag] if os.path.exists(flag) else shlex.split(flag):  # noqa: PTH110 - Path's may raise
                yield from [word] if word[:1] == "/" else filter(None, re.split("[=,@]", word))


def _values(option: str, words: Sequence[str]) -> Iterator[str]:
    """An option's value is attached to it, or is the next word."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if match := re.fullmatch(f"-(?:{option})(.*)", word):
            yield match[1] or following


def _search_path(*variables: str) -> list[str]:
    return [folder for name in variables for folder in os.environ.get(name, "").split(os.pathsep)]


def _file_names(library: str) -> list[str]:
    return [library[1:]] if library[:1] == ":" else [f"lib{library}.so", f"lib{library}.a"]


def _first(folders: Sequence[str], names: Sequence[str]) -> Path | None:
    """A relative path leads nowhere, as compilers run in a folder of their own."""
    paths = (Path(folder, name) for folder in folders for name in names)
    return next((path for path in paths if path.is_absolute() and os.path.isfile(path)), None)  # noqa: PTH113
