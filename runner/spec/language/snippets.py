"""Where expressions meet C++: template arguments, defines, compiler flags and pointer arithmetic."""

import ast
import math
import re
from collections.abc import Callable, Container

from runner.spec.dtypes import DType
from runner.spec.language import expressions
from runner.spec.language.expressions import Expression, ExpressionError, Value
from runner.spec.language.values import PathText

_ENTRY = re.compile(r"\s*((?:::)?[A-Za-z_]\w*(?:::[A-Za-z_]\w*)*)\s*(?:<(.*)>)?\s*", re.DOTALL | re.ASCII)
_IN_BRACES = re.compile(r"\{([^{}]+)\}")
_OVERLOAD = " taking ("

Substitute = Callable[[str], str]


def c_text(value: Value) -> str:
    if isinstance(value, DType):
        return value.c_type
    if isinstance(value, PathText) and not re.fullmatch(r"[\w./:+-]+", value, re.ASCII):
        raise ExpressionError(value, "is a path with characters that a compiler or its shell would interpret")
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    if isinstance(value, float) and math.isfinite(value):
        return repr(value)
    return str(value)


def bare_name(entry: str) -> str:
    """`saxpy` of `blas::saxpy<float, 256>`."""
    return split_overload(entry)[0].partition("<")[0].strip().rpartition("::")[2]


def with_overload(entry: str, parameter_types: str | None) -> str:
    return entry if parameter_types is None else f"{entry}{_OVERLOAD}{parameter_types})"


def split_overload(entry: str) -> tuple[str, str | None]:
    function, is_overloaded, rest = entry.partition(_OVERLOAD)
    return function, rest.removesuffix(")") if is_overloaded else None


def fill_template(entry: str, known: Container[str], substitute: Substitute) -> str:
    """Replaces the template arguments that are expressions. Others, such as a functor's name, are C++."""
    match = _ENTRY.fullmatch(entry)
    if not match:
        raise ExpressionError(entry, "is not the name of a function; its arguments go under args")
    if not match[2]:
        return entry.strip()

    def fill(argument: str) -> str:
        if _is_expression(argument, known):
            return substitute(argument)
        return fill_template(argument, known, substitute) if _ENTRY.fullmatch(argument) else argument

    arguments = split_outside_brackets(match[2])
    if not all(_is_expression(argument, known) for argument in arguments):
        arguments = split_outside_brackets(match[2], "([<", ")]>")
    return f"{match[1]}<{', '.join(map(fill, arguments))}>"


def _is_expression(text: str, known: Container[str]) -> bool:
    try:
        return all(name in known for name in expressions.names_in(text))
    except ExpressionError:
        return False


def fill_braces(text: str, substitute: Substitute) -> str:
    return _IN_BRACES.sub(lambda field: substitute(field[1]), text)


def split_pointer(argument: Expression, buffers: Container[str]) -> tuple[str, Expression] | None:
    """The buffer and the offset of `x` or `x + offset`; None for an argument that mentions no buffer."""
    mentioned = [name for name in expressions.names_in(argument) if name in buffers]
    if not mentioned:
        return None
    node, terms = expressions.parse(str(argument)), ""
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        terms = f"{'+' if isinstance(node.op, ast.Add) else '-'} ({ast.unparse(node.right)}) {terms}"
        node = node.left
    offset = f"0 {terms}"
    if isinstance(node, ast.Name) and not any(name in buffers for name in expressions.names_in(offset)):
        return node.id, offset
    raise ExpressionError(argument, f"uses the buffer '{mentioned[0]}': write 'buffer' or 'buffer + offset'")


def split_outside_brackets(text: str, opening: str = "([{", closing: str = ")]}") -> list[str]:
    """Splits at the commas that no bracket or quote encloses."""
    parts, start, depth, quote = [], 0, 0, ""
    for index, char in enumerate(text):
        if quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and not text[index - 1 : index].isalnum():
            quote = char
        elif char in opening:
            depth += 1
        elif char in closing:
            depth = max(depth - 1, 0)
        elif char == "," and depth == 0:
            parts.append(text[start:index].strip())
            start = index + 1
    return [*parts, text[start:].strip()]
