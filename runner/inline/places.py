"""Where a function is defined, for the column `defined_in`, which tells it from others of its name."""

import inspect
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

from runner.files.digests import digest
from runner.files.paths import seen_from_here, typed_path
from runner.usercode.reads import is_installed


def place_of(function: Any) -> str:
    """`function` may also be its file's path. Editing a function that has a name leaves its place as it is."""
    if isinstance(function, str):
        return seen_from_here(typed_path(function)) if function else "Python"
    if isinstance(function, partial):
        return place_of(function.func) + _variant({**dict(enumerate(function.args)), **function.keywords})
    if original := _uncompiled(function):
        return f"{place_of(original)}, compiled"
    owner: Any = function if inspect.isroutine(function) else type(function)
    # Of a class, any method will do, and only a function knows the file of a script that was run by exec().
    own = next(filter(inspect.isfunction, [inspect.unwrap(owner), *getattr(owner, "__dict__", {}).values()]), None)
    file = own and own.__globals__.get("__file__")
    place = seen_from_here(Path(file)) if file and not is_installed(file) else str(getattr(owner, "__module__", ""))
    if getattr(owner, "__name__", "") == "<lambda>":
        # It has no name, so only its text says which one it is.
        place += f":lambda {_code_digest(owner.__code__)}"
    else:
        place += f":{getattr(owner, '__qualname__', '')}"
    return place + _variant(_captured(function))


def _captured(function: Any) -> dict[str, object]:
    captured = {}
    for at, cell in enumerate(function.__closure__ or () if inspect.isfunction(function) else ()):
        # A cell is empty until its variable is assigned.
        with suppress(ValueError):
            captured[function.__code__.co_freevars[at]] = cell.cell_contents
    return captured


def _uncompiled(function: Any) -> Any:
    """What torch.compile was given, or None."""
    if type(function).__name__ == "OptimizedModule":
        return function._orig_mod
    return vars(function).get("_torchdynamo_orig_callable") if hasattr(function, "get_compiler_config") else None


def _variant(values: Any) -> str:
    """One function that is bound to other numbers or words is another kernel."""
    plain = [f"{name}={value}" for name, value in values.items() if _is_plain(value)]
    return f"({', '.join(plain)})" if plain else ""


def _is_plain(value: object) -> bool:
    return type(value) in (bool, int, float) or (type(value) is str and value.isidentifier())


def _code_digest(code: CodeType) -> str:
    constants = (_code_digest(const) if isinstance(const, CodeType) else repr(const) for const in code.co_consts)
    return digest([code.co_code, *code.co_names, *code.co_freevars, *constants])[:6]
