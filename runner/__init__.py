"""Declarative GPU experiments: `run`, `bench`, `sweep`, `check`, `tune` and `load` each return a pandas DataFrame."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from runner.spec.errors import ConfigError
from runner.spec.hardware.systems import require_system

if TYPE_CHECKING:
    from runner.api import CheckFailed, bench, check, emulate_cuda, load, run, sweep, tune

__all__ = ["CheckFailed", "ConfigError", "bench", "check", "emulate_cuda", "load", "run", "sweep", "tune"]

# pyarrow needs it, and it cannot be imported by a thread that has outlived the main one.
import_module("concurrent.futures.thread")
# The first import of the package sweep/ binds its name here, where it would hide the function. Later ones do not.
import_module("runner.sweep")
del globals()["sweep"]


def __getattr__(name: str) -> Any:
    # On first use, so that the worker and the command line do not pay for what they do not import.
    if name not in __all__:
        raise AttributeError(f"module 'runner' has no attribute '{name}'")
    require_system(only_reads=True)
    from runner import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
