"""A kernel's YAML and its reference as they are put together, with the reason for each guess."""

import json
import keyword
import re
from dataclasses import dataclass, field

from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.language.names import BUILT_IN_NAMES

_RESERVED = {*BUILT_IN_NAMES, *DTYPE_NAMES, *keyword.kwlist, "null", "stream"}
_SECTIONS = ("params", "let", "defines", "buffers")
_COMMENTS_FROM = 44


@dataclass(frozen=True)
class Line:
    """`guess` is the reason for it, unless it is certain."""

    text: str
    guess: str = ""

    def written(self, indent: str = "") -> str:
        return f"{indent + self.text:<{_COMMENTS_FROM}}  # guess: {self.guess}" if self.guess else indent + self.text


def quoted(text: str) -> str:
    is_plain = re.fullmatch(r"[\w./][\w./<>, :-]*", text, re.ASCII) and ": " not in text
    return text if is_plain else json.dumps(text, ensure_ascii=False).replace("${", r"\\${")


@dataclass
class Draft:
    """`sections` are the YAML's mappings, and `step` the lines of its launch."""

    top: list[Line] = field(default_factory=list)
    sections: dict[str, list[Line]] = field(default_factory=lambda: {name: [] for name in _SECTIONS})
    zeroed: list[str] = field(default_factory=list)
    step: list[Line] = field(default_factory=list)
    # What the reference is given, and what it returns.
    given: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    _taken: set[str] = field(default_factory=lambda: set(_RESERVED))

    def claim(self, wanted: str) -> str:
        """A name that is free, in expressions and in Python."""
        name = re.sub(r"\W+", "_", wanted, flags=re.ASCII).rstrip("_") or "unnamed"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def param(self, wanted: str, value: object, guess: str) -> str:
        self.sections["params"].append(Line(f"{(name := self.claim(wanted))}: {value}", guess))
        return name

    def yaml(self, reference: str) -> str:
        lines = [line.written() for line in self.top]
        for name, section in self.sections.items():
            if len(section) == 1:
                lines.append(Line(f"{name}: {{{section[0].text}}}", section[0].guess).written())
            elif section:
                lines += [f"{name}:", *(line.written("  ") for line in section)]
        lines += ["steps:", *(Line(f"- zero: {name}", "it accumulates").written("  ") for name in self.zeroed)]
        lines += [line.written("    " if at else "  - ") for at, line in enumerate(self.step)]
        return "\n".join([*lines, f"reference: {reference}", ""])

    def reference(self) -> str:
        answer = ", ".join(f'"{name}": ...' for name in self.outputs)
        head = f"import numpy as np\n\n\ndef reference({', '.join(self.given)}):"
        return f"{head}\n    return NotImplemented  # write: return {{{answer}}}\n"
