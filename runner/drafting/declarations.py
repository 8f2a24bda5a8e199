"""Finds the kernels of a preprocessed source. A template that nothing instantiates is in no binary."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from runner.spec.language.snippets import split_outside_brackets
from runner.toolchain.sources import declared_name

_GLOBAL = "__attribute__((global))"
_ATTRIBUTE = re.compile(r"__attribute__\s*(?=\()|__align__\s*(?=\()")
_NAMESPACE = re.compile(r"\bnamespace\s*([\w:]*)\s*$|\bextern\s*\"\"\s*$")
_ENUM = re.compile(r"\benum\s+(?:class\s+|struct\s+)?(\w+)\s*(?::[^(]*)?$")
_CLOSING = {"(": ")", "{": "}", "<": ">", "[": "]"}


@dataclass(frozen=True)
class Declared:
    """A parameter of a function or of a template, as it is written. `enum` is the full name of an enum type."""

    name: str
    type_text: str
    default: str
    enum: str = ""

    @property
    def is_type(self) -> bool:
        return self.type_text in ("class", "typename")


@dataclass(frozen=True)
class Declaration:
    name: str
    template: tuple[Declared, ...]
    parameters: tuple[Declared, ...]
    body: str
    has_launch_bounds: bool


def end_of(text: str, start: int) -> int:
    """Just past the bracket that closes the one at `start`."""
    opening, depth = text[start], 0
    # A comparison within a template's brackets is in parentheses.
    passed_over = r"|\([^()]*\)" * (opening == "<")
    for bracket in re.compile(f"[\\{opening}\\{_CLOSING[opening]}]{passed_over}").finditer(text, start):
        if not (depth := depth + (bracket[0] == opening) - (bracket[0] == _CLOSING[opening])):
            return bracket.end()
    return len(text)


def kernels_in(text: str) -> Iterator[Declaration]:
    return _kernels_in(text, "", {})


def _kernels_in(text: str, namespace: str, enums: dict[str, str]) -> Iterator[Declaration]:
    start = 0
    while delimiter := re.compile("[;{]").search(text, start):
        head, start = text[start : delimiter.start()], delimiter.end()
        if delimiter[0] == ";":
            continue
        body, start = text[start : (end := end_of(text, delimiter.start())) - 1], end
        if inner := _NAMESPACE.search(head):
            yield from _kernels_in(body, f"{namespace}{inner[1]}::" if inner[1] else namespace, enums)
        elif enum := _ENUM.search(head):
            enums[enum[1]] = namespace + enum[1]
        elif _GLOBAL in head and (declaration := _declaration(head, namespace, body, enums)):
            yield declaration


def _without_attributes(text: str) -> str:
    while attribute := _ATTRIBUTE.search(text):
        text = f"{text[: attribute.start()]} {text[end_of(text, attribute.end()) :]}"
    return " ".join(text.split())


def _declaration(written: str, namespace: str, body: str, enums: dict[str, str]) -> Declaration | None:
    """None for a specialisation, which its template stands for."""
    head = _without_attributes(written)
    template: tuple[Declared, ...] = ()
    if header := re.search(r"\btemplate\s*(?=<)", head):
        end = end_of(head, header.end())
        template, head = _listed(head[header.end() + 1 : end - 1], enums), head[end:]
    if not (name := re.search(r"([\w:]+)\s*(?=\()", head)) or (header and not template):
        return None
    parameters = _listed(head[name.end() + 1 : end_of(head, name.end()) - 1], enums)
    return Declaration(namespace + name[1], template, parameters, body, "launch_bounds" in written)


def _listed(text: str, enums: dict[str, str]) -> tuple[Declared, ...]:
    declared = []
    for part in split_outside_brackets(text, "([<", ")]>"):
        written, _, default = map(str.strip, part.partition("="))
        if written not in ("", "void"):
            name = declared_name(written)
            type_text = written.removesuffix(name).strip()
            declared.append(Declared(name, type_text, default, enums.get(re.split("[: ]", type_text)[-1], "")))
    return tuple(declared)
