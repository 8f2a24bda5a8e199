"""Finds the functions of a preprocessed source. A template that nothing instantiates is in no binary."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from runner.spec.language.snippets import split_outside_brackets
from runner.toolchain.sources import declared_name

_GLOBAL = "__attribute__((global))"
_ATTRIBUTE = re.compile(r"\b__(attribute|align|launch_bounds|cluster_dims|maxnreg)__\s*(?=\()")
_NAMESPACE = re.compile(r"\bnamespace\s*([\w:]*)\s*$|\bextern\s*\"\"\s*$")
_ENUM = re.compile(r"\benum\s+(?:class\s+|struct\s+)?(\w+)\s*(?::[^(]*)?$")
_CALL = re.compile(r"\b(\w+)\s*(?:<(?!<)[^;]*?>\s*)?(?:<<<[^;]*?>>>\s*)?(?=\()")
_NO_FUNCTIONS = re.compile(r"if|for|while|switch|return|sizeof|\w+_cast|assert|__assert_fail")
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
    is_kernel: bool
    # Whether what it returns, if anything, may be an error code.
    may_return_a_status: bool


def end_of(text: str, start: int) -> int:
    """Just past the bracket that closes the one at `start`."""
    opening, depth = text[start], 0
    # A comparison within a template's brackets is in parentheses.
    passed_over = r"|\([^()]*\)" * (opening == "<")
    for bracket in re.compile(f"[\\{opening}\\{_CLOSING[opening]}]{passed_over}").finditer(text, start):
        if not (depth := depth + (bracket[0] == opening) - (bracket[0] == _CLOSING[opening])):
            return bracket.end()
    return len(text)


def calls_in(body: str) -> Iterator[tuple[str, list[str]]]:
    """Launches too: each one's bare name, and its arguments."""
    for call in _CALL.finditer(body):
        arguments = body[call.end() + 1 : end_of(body, call.end()) - 1]
        if not _NO_FUNCTIONS.fullmatch(call[1]):
            # A call within an argument is listed by itself, and is given what stands in its own brackets.
            own = split_outside_brackets(arguments, "([{", ")]}")
            yield call[1], [re.sub(r"\b(?!\w+_cast)\w+\s*\(.*\)", "", argument) for argument in own]


def functions_in(text: str) -> list[Declaration]:
    """The kernels and the host's functions that it defines, with the defaults that their prototypes give."""
    found = list(_functions_in(text, "", {}))
    defaults = {
        (own.name, at): parameter.default
        for own in found
        for at, parameter in enumerate(own.parameters)
        if parameter.default and not own.body
    }
    return [
        replace(own, parameters=tuple(
            replace(parameter, default=parameter.default or defaults.get((own.name, at), ""))
            for at, parameter in enumerate(own.parameters)
        ))
        for own in found
        if own.body
    ]  # fmt: skip


def _functions_in(text: str, namespace: str, enums: dict[str, str]) -> Iterator[Declaration]:
    """A prototype has an empty body, and a definition has at least its braces."""
    start = 0
    while delimiter := re.compile("[;{]").search(text, start):
        end = delimiter.end() if delimiter[0] == ";" else end_of(text, delimiter.start())
        head, body, start = text[start : delimiter.start()], text[delimiter.start() : end].removeprefix(";"), end
        if body and (inner := _NAMESPACE.search(head)):
            yield from _functions_in(body[1:-1], f"{namespace}{inner[1]}::" if inner[1] else namespace, enums)
        elif enum := _ENUM.search(head):
            enums[enum[1]] = namespace + enum[1]
        elif "((device))" not in head and (declaration := _declaration(head, namespace, body, enums)):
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
    may_fail = bool(re.search(r"\b(void|int|\w*(Error|Status|result)\w*)\s*$", head[: name.start()]))
    return Declaration(namespace + name[1], template, parameters, body, _GLOBAL in written, may_fail)


def _listed(text: str, enums: dict[str, str]) -> tuple[Declared, ...]:
    declared = []
    for part in split_outside_brackets(text, "([<", ")]>"):
        written, _, default = map(str.strip, part.partition("="))
        if written not in ("", "void"):
            name = declared_name(written)
            type_text = written.removesuffix(name).strip()
            declared.append(Declared(name, type_text, default, enums.get(re.split("[: ]", type_text)[-1], "")))
    return tuple(declared)
