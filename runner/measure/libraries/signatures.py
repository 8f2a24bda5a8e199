"""What a user's callable asks for."""

import inspect
import sys
from collections.abc import Callable
from typing import Any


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
