"""Calls the user's Python, giving it by name whatever it asks for. What it raises fails the point, at its line."""

import copy
import dis
import importlib
import inspect
import itertools
import sys
import time
import traceback
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

import numpy as np

from runner.backends.protocol import Array
from runner.spec.dtypes import NOT_IN_NUMPY, DType
from runner.spec.errors import Invalid, PointFailure, Reason, suggestion
from runner.spec.plan import Function, Plan
from runner.spec.settings import Settings
from runner.usercode.arrays import host_array
from runner.usercode.extensions import is_an_extensions_message
from runner.usercode.imports import FromSource, Imports
from runner.usercode.libraries import as_a_skip, on_the_host
from runner.usercode.pickling import unpickled
from runner.usercode.reads import Reads, is_installed
from runner.usercode.torch_state import TorchState, turn_tf32_off

_SERIALS = itertools.count()


def numeric_array(value: object, origin: str) -> Array:
    try:
        array = np.asarray(host_array(value))
    except (ValueError, TypeError) as error:
        raise Invalid(f"{origin} is not an array: {error}") from None
    if array.dtype.kind not in "biufc" and array.dtype.name not in NOT_IN_NUMPY:
        raise Invalid(
            f"{origin} is {'None' if value is None else f'a {type(value).__name__}'}, not an array of numbers"
        )
    return array


class Maker(ABC):
    """Stands for a function that depends on the point, as a task's model does on its sizes."""

    @abstractmethod
    def made(self, params: Mapping[str, Any], seed: int) -> Callable[..., Any]: ...


class UserCode:
    """The Python of one kernel, with its modules. `reads` are the files that it has depended on so far."""

    def __init__(self, functions: Iterable[Function], reads: Reads | None = None) -> None:
        folders = list(dict.fromkeys(function.folder for function in functions))
        self._imports = {folder: Imports(folder, folders) for folder in folders}
        self._modules: dict[Path, ModuleType] = {}
        self._callables: dict[tuple[Function, str, DType | None], Callable[..., Any]] = {}
        self._made_for: dict[tuple[Function, str, DType | None], object] = {}
        self._signatures: dict[Function, inspect.Signature] = {}
        self._torch, self.reads = TorchState(), reads or Reads()
        # Limits the time of an import or a call, where its caller does not.
        self.watch: Callable[[object], AbstractContextManager[object]] = nullcontext

    @contextmanager
    def active(self, function: Function | None = None) -> Iterator[None]:
        """Its modules and its settings are in force: for one function, or for all."""
        with ExitStack() as entered:
            for imports in [self._imports[function.folder]] if function else self._imports.values():
                entered.enter_context(imports.active())
            with self.reads.noting(), self._torch.in_force():
                yield

    def forget(self) -> None:
        """Frees what its modules hold, whoever may still refer to them."""
        for module in self._modules.values():
            vars(module).clear()
        self._callables.clear()
        self._made_for.clear()

    def _module(self, function: Function) -> ModuleType:
        path = function.path
        if path not in self._modules:
            name = f"runner_user_{next(_SERIALS)}_{path.stem}"
            # Dataclasses and pickle look a module up by its name.
            module = sys.modules[name] = ModuleType(name)
            weakref.finalize(self, sys.modules.pop, name, None)
            module.__file__ = str(path)
            with self.watch(path.name), self.active(function), blamed_on(path.name):
                exec(FromSource(name, str(path)).get_code(name), module.__dict__)
            self._modules[path] = module
        return self._modules[path]

    def _defined(self, function: Function) -> Any:
        defined = {name: value for name, value in vars(self._module(function)).items() if callable(value)}
        if function.name not in defined:
            hint = suggestion(function.name, defined)
            raise Invalid(f"{function.path.name} has no function '{function.name}'; {hint}")
        return defined[function.name]

    def loaded(
        self, function: Function, device: str = "cpu", cast: DType | None = None, settings: Settings | None = None
    ) -> Callable[..., Any]:
        """A torch.nn.Module is moved to `device`, and so is each tensor of a pickled function. A module is `cast`."""
        key, point = (function, device, cast), settings and (settings.params, settings.seed)
        if self._made_for.get(key, point) != point:
            del self._callables[key], self._made_for[key]
        if key not in self._callables:
            target: Any = None if function.pickled else self._defined(function)
            with self.watch(function), self.active(function), blamed_on(function):
                target = unpickled(function.pickled, device) if target is None else target
                if isinstance(target, Maker) and settings:
                    target = target.made(dict(settings.params), settings.seed)
                    self._made_for[key] = point
                if is_torch_module(target) and cast and not cast.is_integer:
                    # One in a file may be cast to another type next.
                    own = target if function.pickled else copy.deepcopy(target)
                    target = own.to(getattr(sys.modules["torch"], cast.value))
                self._callables[key] = target.to(device) if is_torch_module(target) else target
        return self._callables[key]

    def _signature(self, function: Function, device: str) -> inspect.Signature:
        if function not in self._signatures:
            self._signatures[function] = signature_of(self.loaded(function, device))
        return self._signatures[function]

    def asked_for(self, function: Function, offered: Collection[str], device: str = "cpu") -> list[str]:
        asked = []
        for name, parameter in self._signature(function, device).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                return list(offered)
            if name in offered:
                asked.append(name)
            elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
                raise Invalid(f"{function} asks for '{name}', which it cannot be given; {suggestion(name, offered)}")
        return asked

    def call(self, function: Function, arguments: Mapping[str, Any]) -> Any:
        plain = {name: value.numpy if isinstance(value, DType) else value for name, value in arguments.items()}
        return self.timed(function, partial(self.loaded(function), **plain))[0]

    def timed(self, function: Function, call: Callable[[], Any], is_reference: bool = False) -> tuple[Any, float]:
        """What it returns, and its seconds."""
        with self.watch(function), self.active(function), blamed_on(function), on_the_host():
            if is_reference:
                turn_tf32_off()
            started = time.perf_counter()
            return call(), time.perf_counter() - started


_loaded: dict[tuple[Hashable, ...], UserCode] = {}


def forget_code() -> None:
    for code in _loaded.values():
        code.forget()
    _loaded.clear()


def code_of(plan: Plan) -> UserCode:
    """The same object for as long as nothing that it read has changed, so what was computed with it still holds."""
    named = (plan.reference, plan.cpu, plan.finish, plan.check, *(buffer.init for buffer in plan.initialised))
    functions = sorted((source for source in named if isinstance(source, Function)), key=lambda function: function.path)
    key = (
        *dict.fromkeys(function.pickled or function.path for function in functions),
        *(source for source in named if isinstance(source, Path)),
    )
    if key not in _loaded or _loaded[key].reads.are_stale:
        # Functions that came as objects may hold a model each, and a run of tasks has hundreds.
        for other in [other for other in _loaded if any(isinstance(part, bytes) for part in other)]:
            _loaded.pop(other).forget()
        importlib.invalidate_caches()
        _loaded[key] = UserCode(functions)
    return _loaded[key]


def is_torch_module(value: object) -> bool:
    return (torch := sys.modules.get("torch")) is not None and isinstance(value, torch.nn.Module)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """One that is written in C++ may have none, and is then given nothing by name."""
    module: Any = function
    try:
        return inspect.signature(getattr(module, "_orig_mod", module).forward if is_torch_module(module) else function)
    except ValueError:
        return inspect.Signature()


def mentions_torch(function: object) -> bool:
    """And so expects PyTorch's kind of dtype, not NumPy's."""
    code = getattr(function, "__code__", None)
    return bool(code and "torch" in (*code.co_names, *code.co_freevars) and "rng" not in code.co_varnames)


_MOST_LINES = 40
_LIBRARIES = ("torch", "triton", "numpy", "cupy", "numba", "runner")


@contextmanager
def blamed_on(culprit: object) -> Iterator[None]:
    try:
        yield
    except (MemoryError, PointFailure):
        raise
    except (Exception, SystemExit) as error:
        kind = Refusal if _is_deliberate(error) else Reason
        raise as_a_skip(error) or Invalid(kind(_described(culprit, error))) from None


@dataclass(frozen=True)
class Refusal(Reason):
    """The user's code has refused its arguments itself."""


def _is_deliberate(error: BaseException) -> bool:
    """Whether it comes from an assert or a raise of the user's own, in Python, in Triton or in an extension."""
    *_, last = _tracebacks(error.__traceback__)
    if type(_innermost(error)).__name__ == "CompileTimeAssertionFailure":
        return True
    if last.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        return False
    is_raise = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return is_raise or (isinstance(error, RuntimeError) and is_an_extensions_message(str(error)))


def _tracebacks(entry: TracebackType | None) -> Iterator[TracebackType]:
    while entry:
        yield entry
        entry = entry.tb_next


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.__cause__) if hasattr(error.__cause__, "error_message") and error.__cause__ else error


def _described(culprit: object, error: BaseException) -> str:
    """A library's frames are left out: PyTorch and Triton add dozens."""
    described = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = described
    place = ""
    while link:
        link.stack[:] = [
            frame for frame in link.stack if not (is_installed(frame.filename) or frame.filename[:7] == "<frozen")
        ]
        if link.stack:
            place = f" (at {Path(link.stack[-1].filename).name}:{link.stack[-1].lineno})"
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    # Triton's first line is only a position, and the cause comes last.
    summary = str(getattr(_innermost(error), "error_message", None) or error).strip().partition("\n")[0]
    lines = "".join(described.format()).rstrip().splitlines()
    shown = lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES // 2], "...", *lines[-_MOST_LINES // 2 :]]
    return "\n".join([f"{culprit} raised {type(error).__name__}: {summary}{place}", *shown])
