"""The arithmetic of a kernel's YAML: a small, bounded part of Python, evaluated without `eval`."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from simpleeval import SimpleEval

from runner.spec.dtypes import DType
from runner.spec.errors import abbreviated, suggestion
from runner.spec.units import parse_integer

Value = bool | int | float | str | tuple[int, ...]
Expression = bool | int | float | str
Lookup = Callable[[str], Value]

MAX_LENGTH = 1000
MAX_DEPTH = 50
MAX_BITS = 256


class ExpressionError(ValueError):
    def __init__(self, expression: object, reason: str) -> None:
        super().__init__(f"'{abbreviated(expression)}' {reason}")


def _ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def _divide(dividend: float, divisor: float) -> float:
    """Stays an integer when it can: `tile / 4` may become an array bound, which 256.0 cannot."""
    if isinstance(dividend, int) and isinstance(divisor, int) and dividend % divisor == 0:
        return dividend // divisor
    return dividend / divisor


def _log2(value: float) -> float:
    exponent = math.log2(value)
    return round(exponent) if 2 ** round(exponent) == value else exponent


def _next_pow2(value: float) -> int:
    return 1 << max(math.ceil(value) - 1, 0).bit_length()


def _sizeof(dtype: object) -> int:
    if not isinstance(dtype, DType):
        raise TypeError(f"sizeof takes a dtype, not {dtype}")
    return dtype.itemsize


def _bounded(operation: Callable[[Any, Any], Any], least_bits: Callable[[Any, Any], float] | None = None) -> Any:
    """Arithmetic on numbers alone, which refuses a huge result before computing it."""

    def apply(left: Any, right: Any) -> Any:
        for operand in (left, right):
            if not isinstance(operand, int | float):
                raise TypeError(f"{operand} is not a number")
        if least_bits and least_bits(left, right) > MAX_BITS:
            raise OverflowError
        result = operation(left, right)
        if isinstance(result, complex):
            raise ValueError("the result is not a real number")
        if isinstance(result, int) and result.bit_length() > MAX_BITS:
            raise OverflowError
        return result

    return apply


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ceil_div": _ceil_div,
    "min": min,
    "max": max,
    "log2": _log2,
    "next_pow2": _next_pow2,
    "sizeof": _sizeof,
    "ceil": math.ceil,
    "floor": math.floor,
    "sqrt": math.sqrt,
    "abs": abs,
}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _bounded(operator.add),
    ast.Sub: _bounded(operator.sub),
    ast.Mult: _bounded(operator.mul),
    ast.Div: _bounded(_divide),
    ast.FloorDiv: _bounded(operator.floordiv),
    ast.Mod: _bounded(operator.mod),
    ast.Pow: _bounded(operator.pow, lambda base, exponent: math.log2(abs(base) or 1) * exponent),
    ast.LShift: _bounded(operator.lshift, lambda _, places: places),
    ast.RShift: _bounded(operator.rshift),
    ast.BitAnd: _bounded(operator.and_),
    ast.BitOr: _bounded(operator.or_),
    ast.BitXor: _bounded(operator.xor),
    ast.Invert: lambda value: ~operator.index(value),
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_NODES = (
    *(ast.Constant, ast.Name, ast.Load, ast.Call, ast.Subscript, ast.IfExp),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or, ast.Compare, *_OPERATORS),
)
# Literals that Python would refuse: 64K, 010 and C's 2.0f.
_SCALED_LITERAL = re.compile(r"(?<![\w.'\"])(\d+(\.\d+)?[KMG]i?|0\d+)(?![\w.])")
_C_FLOAT_LITERAL = re.compile(r"(?<![\w.'\"])(\d*\.\d*(e[+-]?\d+)?)f\b")


def _check(node: ast.AST, text: str, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise ExpressionError(text, f"nests deeper than the limit of {MAX_DEPTH}")
    if not isinstance(node, _NODES):
        raise ExpressionError(text, f"uses Python's {type(node).__name__}, which expressions lack")
    if isinstance(node, ast.Constant) and not isinstance(node.value, int | float | str):
        raise ExpressionError(text, f"holds {node.value!r}, which is neither a number nor a word")
    if isinstance(node, ast.Call) and (called := ast.unparse(node.func)) not in _FUNCTIONS:
        raise ExpressionError(text, f"calls the unknown function '{called}'; {suggestion(called, _FUNCTIONS)}")
    for child in ast.iter_child_nodes(node):
        _check(child, text, depth + 1)


@lru_cache(maxsize=4096)
def parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(text, f"is longer than the limit of {MAX_LENGTH:,} characters")
    try:
        python = _SCALED_LITERAL.sub(lambda literal: str(parse_integer(literal[0])), text)
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_C_FLOAT_LITERAL.sub(r"\1", " ".join(python.split())), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        hint = "; write and, or, not and 'a if c else b'" if re.search(r"&&|\|\||\?|![^=]", text) else ""
        raise ExpressionError(text, f"is not an expression: {getattr(error, 'msg', error)}{hint}") from None
    _check(tree, text)
    return tree


@lru_cache(maxsize=4096)
def names_in(expression: Expression) -> frozenset[str]:
    if not isinstance(expression, str):
        return frozenset()
    nodes = list(ast.walk(parse(expression)))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    return frozenset(node.id for node in nodes if isinstance(node, ast.Name) and node not in called)


def names_always_needed(expression: Expression) -> frozenset[str]:
    """Not those that an `if`, an `and` or an `or` may pass over."""

    def needed(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.IfExp | ast.BoolOp):
            yield from needed(node.test if isinstance(node, ast.IfExp) else node.values[0])
        else:
            yield from (name for child in ast.iter_child_nodes(node) for name in needed(child))

    return names_in(expression).intersection(needed(parse(expression)) if isinstance(expression, str) else ())


def evaluate(expression: Expression, lookup: Lookup) -> Value:
    if not isinstance(expression, str):
        return expression
    tree = parse(expression)
    evaluator = SimpleEval(operators=_OPERATORS, functions=_FUNCTIONS, names=lambda node: lookup(node.id))
    try:
        value: Value = evaluator.eval(expression, previously_parsed=tree)
    except ExpressionError:
        raise
    except OverflowError:
        raise ExpressionError(expression, f"is too large: the limit is 2**{MAX_BITS}") from None
    except (ArithmeticError, TypeError, ValueError, IndexError) as error:
        raise ExpressionError(expression, f"cannot be computed: {error}") from None
    return value


def evaluate_number(expression: Expression, lookup: Lookup) -> int | float:
    value = evaluate(expression, lookup)
    if not isinstance(value, int | float):
        raise ExpressionError(expression, f"is {value}, but a number is needed")
    return value


def evaluate_integer(expression: Expression, lookup: Lookup) -> int:
    value = evaluate_number(expression, lookup)
    if isinstance(value, float) and not value.is_integer():
        raise ExpressionError(expression, f"is {value}, but an integer is needed: use ceil_div or //")
    return int(value)
