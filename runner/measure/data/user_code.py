"""Calls the user's Python, giving it by name whatever it asks for."""

import importlib
import inspect
import itertools
import sys
import time
import traceback
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from runner.backends.protocol import Array
from runner.measure.data.imports import FromSource, Imports
from runner.measure.data.reads import Reads
from runner.spec.dtypes import NOT_IN_NUMPY, DType
from runner.spec.errors import Invalid, suggestion
from runner.spec.plan import Function, Plan

_SERIALS = itertools.count()


@contextmanager
def _blamed_on(culprit: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        frames = error.__traceback__
        while frames and Path(frames.tb_frame.f_code.co_filename).parent == Path(__file__).parent:
            frames = frames.tb_next
        details = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise Invalid(f"{culprit} raised {type(error).__name__}: {error}\n{details}") from None


def numeric_array(value: object, origin: str) -> Array:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        raise Invalid(f"{origin} is not an array: {error}") from None
    if array.dtype.kind not in "biufc" and array.dtype.name not in NOT_IN_NUMPY:
        raise Invalid(
            f"{origin} is {'None' if value is None else f'a {type(value).__name__}'}, not an array of numbers"
        )
    return array


class UserCode:
    """The Python files of one kernel, with their modules. `reads` are the files that they have depended on so far."""

    def __init__(self, files: Sequence[Path]) -> None:
        folders = list(dict.fromkeys(file.parent for file in files))
        self._imports = {folder: Imports(folder, folders) for folder in folders}
        self._modules: dict[Path, ModuleType] = {}
        self.reads = Reads()

    @contextmanager
    def _running(self, function: Function, culprit: object) -> Iterator[None]:
        with self._imports[function.path.parent].active(), self.reads.noting(), _blamed_on(culprit):
            yield

    def _module(self, function: Function) -> ModuleType:
        path = function.path
        if path not in self._modules:
            name = f"runner_user_{next(_SERIALS)}_{path.stem}"
            weakref.finalize(self, sys.modules.pop, name, None)
            # Dataclasses and pickle look a module up by its name.
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(path)
            with self._running(function, path.name):
                exec(FromSource(name, str(path)).get_code(name), module.__dict__)
            self._modules[path] = module
        return self._modules[path]

    def _callable(self, function: Function) -> Callable[..., Any]:
        defined: dict[str, Callable[..., Any]] = {
            name: value for name, value in vars(self._module(function)).items() if callable(value)
        }
        if function.name not in defined:
            hint = suggestion(function.name, defined)
            raise Invalid(f"{function.path.name} has no function '{function.name}'; {hint}")
        return defined[function.name]

    def asked_for(self, function: Function, offered: Collection[str]) -> list[str]:
        asked = []
        for name, parameter in inspect.signature(self._callable(function)).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                return list(offered)
            if name in offered:
                asked.append(name)
            elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
                raise Invalid(f"{function} asks for '{name}', which it cannot be given; {suggestion(name, offered)}")
        return asked

    def call(self, function: Function, arguments: Mapping[str, Any]) -> Any:
        return self.timed_call(function, arguments)[0]

    def timed_call(self, function: Function, arguments: Mapping[str, Any]) -> tuple[Any, float]:
        """What it returns, and its seconds."""
        target = self._callable(function)
        plain = {name: value.numpy if isinstance(value, DType) else value for name, value in arguments.items()}
        with self._running(function, function):
            started = time.perf_counter()
            return target(**plain), time.perf_counter() - started


_loaded: dict[tuple[Path, ...], UserCode] = {}


def forget_code() -> None:
    _loaded.clear()


def code_of(plan: Plan) -> UserCode:
    """The same object for as long as nothing that it read has changed, so what was computed with it still holds."""
    named = (plan.reference, plan.cpu, plan.finish, plan.check, *(buffer.init for buffer in plan.initialised))
    files = tuple(sorted({each.path for each in named if isinstance(each, Function)}))
    key = (*files, *(each for each in named if isinstance(each, Path)))
    if key not in _loaded or _loaded[key].reads.are_stale:
        importlib.invalidate_caches()
        _loaded[key] = UserCode(files)
    return _loaded[key]
