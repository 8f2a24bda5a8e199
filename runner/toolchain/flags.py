"""A kernel's flags: how they join the runner's own, and which files they lead to."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.spec.errors import Invalid, Skipped

_ARCH = ("arch", "gpu-architecture", "gencode", "generate-code")
_CODE = ("code", "gpu-code")
_RELOCATABLE = ("rdc", "relocatable-device-code")
_FOR_ANOTHER_TOOL = re.compile(r"-X\w+|--\w+-options")
_VIRTUAL = re.compile(r"(?:arch=)?(?:sm|compute|lto)_(\d+)([af]?)\b")
_ANY_GPU = ("native", "all", "all-major")


@dataclass(frozen=True)
class Flags:
    words: tuple[str, ...]
    is_relocatable: bool
    links_driver: bool


def flags_for(written: Sequence[str], cc: int, known_archs: Collection[str], usual_standard: str) -> Flags:
    words, archs, is_relocatable, links_driver = list[str](), list[str](), False, False
    for name, value, original in _options(written):
        if name in _ARCH:
            archs.append(value)
        elif name in _RELOCATABLE or name in ("dc", "device-c"):
            is_relocatable = value != "false"
        elif name == "lcuda":
            links_driver = True
        elif name not in _CODE:
            words += original
    standard = [] if any(word.lstrip("-").startswith("std") for word in words) else [usual_standard]
    lines = [] if {"-G", "--device-debug"} & set(words) else ["-lineinfo"]
    return Flags((_gencode(archs, cc, known_archs), *standard, *lines, *words), is_relocatable, links_driver)


def _options(written: Sequence[str]) -> Iterator[tuple[str, str, list[str]]]:
    """The name, the value and the words of each."""
    words, name = iter(written), ""
    for word in words:
        # Within [...], YAML cuts a -gencode at each of its commas.
        if name in (*_ARCH, *_CODE) and re.match(r"code=|(sm|compute|lto)_\d", word):
            continue
        name, equals, value = word.lstrip("-").partition("=") if word[:1] == "-" else ("", "", "")
        if _FOR_ANOTHER_TOOL.fullmatch(word) or (name in (*_ARCH, *_CODE, *_RELOCATABLE) and not equals):
            yield name, (value := next(words, "")), [word, value]
        else:
            yield name, value, [word]


def _gencode(asked: Sequence[str], cc: int, known_archs: Collection[str]) -> str:
    """Machine code for this GPU alone, from the newest of the asked architectures that it can run, as a driver's is."""
    if not asked or any(arch in _ANY_GPU for arch in asked):
        # The "a" targets unlock instructions that only that one chip has, such as Hopper's wgmma.
        number, suffix = cc, "a" if cc >= 90 else ""
    elif runnable := [(number, suffix) for number, suffix in map(_parsed, asked) if _runs_on(cc, number, suffix)]:
        number, suffix = max(runnable, key=lambda parsed: (parsed[0], parsed[1] == "a", parsed[1]))
        # An old Makefile may name one that nvcc has dropped.
        number = min(known for arch in known_archs if (known := _parsed(arch)[0]) >= number)
    else:
        names = ", ".join(dict.fromkeys("sm_{}{}".format(*_parsed(arch)) for arch in asked))
        raise Skipped(f"its flags ask for {names}, which sm_{cc} cannot run")
    return f"-gencode=arch=compute_{number}{suffix},code=sm_{cc}{suffix}"


def _parsed(arch: str) -> tuple[int, str]:
    if not (match := _VIRTUAL.match(arch)):
        raise Invalid(f"flags: '{arch}' names no architecture; write one as -arch=sm_80")
    return int(match[1]), match[2]


def _runs_on(cc: int, number: int, suffix: str) -> bool:
    return {"": number <= cc, "a": number == cc, "f": number <= cc and number // 10 == cc // 10}[suffix]


_SYSTEM_LIBRARIES = ("/usr/local/lib", "/usr/local/lib64", "/usr/lib", "/usr/lib64", "/usr/lib/*-linux-gnu")
_INCLUDE, _FOLDER, _LIBRARY = "I|isystem|-include-path|-system-include", "L|-library-path", "l|-library"


def named_files(flags: Sequence[str], link: Sequence[str], headers: Iterable[str]) -> list[Path]:
    """As the compiler and the linker would find them now. `headers` are the names in the sources' #include lines.

    What a compiler read last time is not enough: a new file earlier in a search path takes an old one's place, and the
    device's linker does not say what it read.
    """
    words = list(_words([*flags, *(os.environ.get(f"NVCC_{end}_FLAGS", "") for end in ("PREPEND", "APPEND"))]))
    include = [*_values(_INCLUDE, words), *_search_path("CPATH", "CPLUS_INCLUDE_PATH")]
    folders = [*_values(_FOLDER, words), *_search_path("LIBRARY_PATH")]
    folders += [str(path) for pattern in _SYSTEM_LIBRARIES for path in Path("/").glob(pattern[1:])]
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
