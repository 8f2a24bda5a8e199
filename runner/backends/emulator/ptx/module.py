"""A file of PTX, cut into its variables and functions. A body is parsed only if a kernel reaches it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from runner.backends.emulator.ptx.declarations import NAME, Variable, variables_of
from runner.files.text import decoded

_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INLINE = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"((?:\\.|[^"\\])*)".*', re.MULTILINE)
_LINE_DIRECTIVE = re.compile(r"^\.(version|target|address_size)\b.*", re.MULTILINE)
_FILE_NUMBER = re.compile(r"((?:\.file|\.loc|inlined_at)\s+)(\d+)")
_PRIVATE = re.compile(
    rf"^\.(?:entry|func\s*(?:\([^)]*\))?|(?:global|const|shared)(?:\s+\.\w+(?:\s+\d+)?)*)\s+({NAME})", re.MULTILINE
)
_HEAD = re.compile(rf"\.(entry|func)\s*(?:\(([^)]*)\))?\s*({NAME})\s*(?:\(([^)]*)\))?(.*)", re.DOTALL)
_DELIMITER, _BRACE = re.compile(r"[;{=]"), re.compile(r"[{}]")


@dataclass(frozen=True)
class PtxFunction:
    name: str
    is_kernel: bool
    results: list[Variable]
    parameters: list[Variable]
    directives: str
    body: str

    def extents(self, directive: str) -> tuple[int, ...]:
        """Such as those of .maxntid. Empty if it has none."""
        match = re.search(rf"\.{directive}\s+([\d, ]+)", self.directives)
        return tuple(map(int, match[1].split(","))) if match else ()

    @cached_property
    def offsets(self) -> list[int]:
        """Of each parameter, and of their end."""
        offsets, end = [], 0
        for parameter in self.parameters:
            offsets.append(math.ceil(end / parameter.alignment) * parameter.alignment)
            end = offsets[-1] + parameter.nbytes
        return [*offsets, end]


class PtxModule:
    """Several units are linked as they are read. `cc` is the compute capability that they were written for."""

    def __init__(self, units: Sequence[str]) -> None:
        self.cc = int(re.findall(r"^\.target sm_(\d+)", units[0], re.MULTILINE)[0])
        self.files: dict[int, str] = {}
        self.functions: dict[str, PtxFunction] = {}
        self.variables: dict[str, Variable] = {}
        for number, text in enumerate(units):
            self._add_unit(self._set_apart(text, number) if number else text)

    def _set_apart(self, text: str, number: int) -> str:
        """Each unit numbers its files from 1, and has private names that others have too, such as $str."""
        shift = max(self.files, default=0)
        text = _FILE_NUMBER.sub(lambda match: f"{match[1]}{int(match[2]) + shift}", text)
        taken = {name for name in _PRIVATE.findall(text) if name in self.functions or name in self.variables}
        return re.sub(NAME, lambda name: f"{name[0]}${number}u" if name[0] in taken else name[0], text)

    def _add_unit(self, text: str) -> None:
        self.files |= {int(number): _unescaped(name) for number, name in _FILE.findall(text)}
        # A recent LLVM gives the second line of a piece of inline PTX to the source's next line, and so on.
        text = _INLINE.sub(lambda piece: re.sub(r"\.loc\b.*", "", piece[0]), text)
        text = _LINE_DIRECTIVE.sub("", _COMMENT.sub(r"\1", _FILE.sub("", text)))
        start = 0
        while delimiter := _DELIMITER.search(text, start):
            head = text[start : delimiter.start()]
            if delimiter[0] == "{":
                start = _closing(text, delimiter.end())
                self._add_function(head, text[delimiter.end() : start - 1])
                continue
            end = text.index(";", delimiter.start())
            if not _HEAD.search(head):
                declared = {variable.name: variable for variable in variables_of(text[start:end])}
                self.variables |= {
                    name: new for name, new in declared.items() if ".extern" not in head or name not in self.variables
                }
            start = end + 1

    def _add_function(self, head: str, body: str) -> None:
        if match := _HEAD.search(head):
            kind, results, name, parameters, directives = match.groups("")
            self.functions[name] = PtxFunction(
                name, kind == "entry", _listed(results), _listed(parameters), directives, body
            )

    @cached_property
    def function_addresses(self) -> dict[str, int]:
        """Numbers that stand for them in pointers."""
        return {name: 16 * index for index, name in enumerate(self.functions, 256)}


@lru_cache(maxsize=8)
def read_module(path: Path) -> PtxModule:
    """`path` is in the compile cache, where a file never changes."""
    return PtxModule([decoded(file.read_bytes()) for file in sorted(path.parent.glob("*.ptx"))])


def _listed(declarations: str) -> list[Variable]:
    return [variable for text in declarations.split(",") for variable in variables_of(text)]


def _closing(text: str, start: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return brace.end()
    return len(text)


def _unescaped(name: str) -> str:
    """nvcc writes each byte outside ASCII in octal."""
    return decoded(name.encode().decode("unicode_escape").encode("latin-1"))
