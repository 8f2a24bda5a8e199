"""Reading the user's source without compiling it: its headers and its parameter names."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from runner.files.text import decoded
from runner.spec.errors import Invalid
from runner.spec.language.snippets import bare_name, split_outside_brackets

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)[>"]', re.MULTILINE)
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_LINE_MARKER = re.compile(r'^# \d+ "(.*)"([ \d]*)$', re.MULTILINE)
_TYPE_WORDS = {"int", "char", "short", "long", "float", "double", "unsigned", "const", "__restrict__"}


def read_source(path: Path) -> str:
    return decoded(path.read_bytes()).replace("\r\n", "\n")


def with_headers(sources: Sequence[Path], include: Sequence[Path]) -> dict[Path, str]:
    """The text of the sources and of each local header that they may include."""
    texts: dict[Path, str] = {}
    pending = list(sources)
    for path in pending:
        if path in texts:
            continue
        texts[path] = read_source(path)
        for name in _INCLUDE.findall(texts[path]):
            candidates = (folder / name for folder in (path.parent, *include))
            if header := next((candidate for candidate in candidates if candidate.is_file()), None):
                pending.append(header.resolve())
    return texts


def included(texts: Iterable[str]) -> list[str]:
    return [name for text in texts for name in _INCLUDE.findall(text)]


def users_lines(preprocessed: str, leave_out: Sequence[Path]) -> str:
    """Without the system's headers, which a line marker flags with a 3, and those under `leave_out`."""
    _, *parts = _LINE_MARKER.split(preprocessed)
    is_left_out = cache(lambda name: any(map(Path(name).resolve().is_relative_to, leave_out)))
    stretches = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    own = "".join(text for name, flags, text in stretches if "3" not in flags and not is_left_out(name))
    return _COMMENT_OR_STRING.sub('""', re.sub(r"(?m)^\s*#.*|'(?:\\.|[^'\\])'", "", own))


def check_encodings(files: Iterable[Path]) -> None:
    for path in files:
        if b"\0" in path.read_bytes()[:200]:
            raise Invalid(f"{path} is saved as UTF-16 (or UTF-32), which compilers cannot read: save it as UTF-8")


def parameter_names(entry: str, count: int, texts: Iterable[str]) -> list[str]:
    """Names are not in a binary, so they come from the definition; a macro may hide it, which leaves blanks."""
    definition = re.compile(rf"\b{re.escape(bare_name(entry))}\s*\(((?:[^(){{}};]|\([^()]*\))*)\)\s*\{{")
    for text in texts:
        for match in definition.finditer(_COMMENT_OR_STRING.sub(" ", text)):
            declarations = split_outside_brackets(match[1], "([<", ")]>")
            if len(declarations) == count:
                return [declared_name(declaration) for declaration in declarations]
    return [""] * count


def declared_name(declaration: str) -> str:
    match = re.search(r"[\s*&](\w+)\s*$", re.split(r"[=\[]", declaration.strip())[0])
    return match[1] if match and match[1] not in _TYPE_WORDS else ""
