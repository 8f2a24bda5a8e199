"""Calls the user's Python, giving it by name whatever it asks for."""

import inspect
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from runner.files.text import decoded
from runner.spec.dtypes import DType
from runner.spec.errors import Invalid, suggestion
from runner.spec.plan import Function


@contextmanager
def _blamed_on(culprit: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename == __file__:
            frames = frames.tb_next
        details = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise Invalid(f"{culprit} raised {type(error).__name__}: {error}\n{details}") from None


@cache
def _module(path: Path) -> ModuleType:
    name = f"runner_user_{len(sys.modules)}_{path.stem}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.append(str(path.parent))
    with _blamed_on(path.name):
        # Not through import: its bytecode cache misses an edit made within the same second.
        exec(compile(decoded(path.read_bytes()), path, "exec"), module.__dict__)
    return module


def _callable(function: Function) -> Callable[..., Any]:
    defined: dict[str, Callable[..., Any]] = {
        name: value for name, value in vars(_module(function.path)).items() if callable(value)
    }
    if function.name not in defined:
        raise Invalid(f"{function.path.name} has no function '{function.name}'; {suggestion(function.name, defined)}")
    return defined[function.name]


def asked_for(function: Function, offered: Collection[str]) -> list[str]:
    asked = []
    for name, parameter in inspect.signature(_callable(function)).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            return list(offered)
        if name in offered:
            asked.append(name)
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise Invalid(f"{function} asks for '{name}', which it cannot be given; {suggestion(name, offered)}")
    return asked


def call(function: Function, arguments: Mapping[str, Any]) -> Any:
    target = _callable(function)
    plain = {name: value.numpy if isinstance(value, DType) else value for name, value in arguments.items()}
    with _blamed_on(function):
        return target(**plain)
