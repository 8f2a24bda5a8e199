"""NVIDIA's own bindings, for the driver calls that PyCUDA lacks."""

from collections.abc import Callable
from typing import Any

from cuda.bindings import driver as api

from runner.spec.errors import Invalid

__all__ = ["api", "checked", "optional"]


def checked(function: Callable[..., Any], *arguments: object) -> Any:
    """Its result, or a list if it has several."""
    code, *results = function(*arguments)
    if code:
        raise Invalid(f"{function.__name__} failed: {code.name}")
    return results[0] if len(results) == 1 else results


def optional(function: Callable[..., Any], *arguments: object) -> Any:
    """For what only some GPUs have: None on the others."""
    code, *results = function(*arguments)
    return results[0] if results and not code else None
