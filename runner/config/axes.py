"""The values of one key: a single one, a list, or a function such as range or geomspace."""

import glob
import math
import os
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, QuotedString, RangeSweep
from hydra.errors import HydraException

from runner.config.syntax.complaints import in_plain_words
from runner.spec.errors import ConfigError, abbreviated
from runner.spec.language.snippets import split_outside_brackets
from runner.spec.language.values import is_path
from runner.spec.settings import FIELD_PREFIX, PARAM_PREFIX, key_named
from runner.spec.units import grouped_number, parse_count, parse_integer

MAX_POINTS = 100_000

# The names in a config group, for glob.
Options = Callable[[str], list[str]]

_FUNCTION = re.compile(r"(range|geomspace|choice|glob|sort|shuffle|interval|int|float|str|bool)\s*\((.*)\)", re.DOTALL)
_RANGE = re.compile(r"\brange\s*\([^()]*\)")
_SCALED = re.compile(r"(?<![\w.])(\d+(\.\d+)?([KMGT]i?|e\d+)|\d+(\*\*|\^)\d+)(?![\w.*])", re.IGNORECASE)


def too_many_points(count: int) -> ConfigError:
    return ConfigError(f"the sweep has {count:,} points, over the limit of {MAX_POINTS:,}")


def is_function(value: object) -> bool:
    return isinstance(value, str) and _FUNCTION.fullmatch(value.strip()) is not None


def unquoted(text: str) -> str | None:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    return None if text == "null" else text


def values_of(key: str, written: object, options: Options) -> list[Any]:
    """`written` is a list, or text in the command line's syntax."""
    if isinstance(written, str):
        parts: Sequence[Any] = split_outside_brackets(written)
    else:
        parts = written if isinstance(written, list) else [written]
    if not (isinstance(written, list) and all(isinstance(part, int) for part in parts)):
        check_commas(key, parts)
    values: list[Any] = []
    for part in parts:
        if not is_function(part):
            values.append(unquoted(part) if isinstance(written, str) else part)
            continue
        try:
            values += _called(key, part.strip(), options)
        except ConfigError:
            raise
        except (HydraException, ValueError, ArithmeticError, RecursionError) as error:
            raise ConfigError(f"{key}={abbreviated(part)}: {in_plain_words(error)}") from None
        if len(values) > MAX_POINTS:
            raise too_many_points(len(values))
    if not values:
        raise ConfigError(f"{key}={abbreviated(written)} gives no values")
    return values


def check_commas(key: str, parts: Sequence[Any]) -> None:
    """A comma separates values, but may have been meant to group digits."""
    if key.startswith(FIELD_PREFIX) or key_named(key).is_free_text:
        return
    if grouped := grouped_number(parts, round_ones_too=key == "size"):
        several = ",".join(f"'{part.lstrip('0') or 0}'" for part in grouped.split(","))
        raise ConfigError(
            f'{key}={grouped}: is that one number, or several? Write {grouped.replace(",", "")}, or "{key}={several}"'
        )


def parse_with_hydra(text: str) -> Override:
    return OverridesParser.create().parse_override(f"key={text}")


def _called(key: str, call: str, options: Options) -> list[Any]:
    name, _, arguments = call[:-1].partition("(")
    if name.strip() == "geomspace":
        return geomspace(split_outside_brackets(arguments))
    if name.strip() == "choice":
        return values_of(key, arguments, options)
    is_of_files = (
        key.startswith(PARAM_PREFIX) or key == "task" or (key == "kernel" and re.search(r"/|\.py|\.json", call))
    )
    if name.strip() == "glob" and is_of_files:
        return _files(split_outside_brackets(arguments))
    if "glob" not in call:
        # Hydra's grammar has no 1M and no 2^20.
        call = _SCALED.sub(lambda size: str(parse_integer(size[0])), call)
        if _RANGE.fullmatch(call):
            return _range(call)
        call = _RANGE.sub(lambda inner: f"choice({','.join(map(repr, _range(inner[0])))})", call)
    override = parse_with_hydra(call)
    sweep = override.value()
    if isinstance(sweep, Glob):
        if key not in ("kernel", "experiment"):
            raise ValueError("glob chooses among files, so it serves only kernel, task, experiment and params")
        return list(sweep.filter(options(key)))
    if not override.is_sweep_override():
        return [sweep]
    if not override.is_discrete_sweep():
        raise ValueError("an interval has no points of its own: use range or geomspace")
    return [value.text if isinstance(value, QuotedString) else value for value in override.sweep_iterator()]


def _files(patterns: Sequence[str]) -> list[str]:
    found = (glob.glob(os.path.expanduser(unquoted(pattern) or ""), recursive=True) for pattern in patterns)  # noqa: PTH111, PTH207
    # A bare name would be taken for a word or a number.
    return [path if is_path(path) else f"./{path}" for paths in found for path in sorted(paths)]


def _range(call: str) -> list[int | float]:
    """In the decimals that were written. Hydra's steps in binary, and shifts a range that it reverses."""
    sweep = parse_with_hydra(call).value()
    assert isinstance(sweep, RangeSweep)
    written = sweep.start, sweep.stop, sweep.step
    start, stop, step = (Fraction(repr(number)) for number in written)
    if not step:
        raise ValueError("the step cannot be 0")
    if (count := math.ceil((stop - start) / step)) > MAX_POINTS:
        raise too_many_points(count)
    kind: Callable[[Fraction], int | float] = int if all(isinstance(number, int) for number in written) else float
    return [kind(start + index * step) for index in range(count)]


def geomspace(arguments: Sequence[str]) -> list[int]:
    """Evenly spaced in the logarithm, each rounded down to a multiple; duplicates are dropped."""
    if len(arguments) not in (3, 4):
        raise ValueError("write geomspace(first, last, count) or geomspace(first, last, count, multiple)")
    first, last, count, multiple = map(parse_count, [*arguments, "1"][:4])
    if count > MAX_POINTS:
        raise too_many_points(count)
    if min(first, last) < multiple:
        raise ValueError(f"{min(first, last)} would round down to 0")
    inner = (first * (last / first) ** (index / (count - 1)) for index in range(1, count - 1))
    # The margin keeps 2047.9999999999998, which stands for 2048, from rounding down.
    exact = [first, *(int(value * (1 + 1e-14)) for value in inner), last][:count]
    return list(dict.fromkeys(value // multiple * multiple for value in exact))
