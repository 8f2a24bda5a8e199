"""The worker's side of inline/pickling.py."""

import importlib.util
import io
import linecache
import pickle
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from runner.backends.protocol import Array
from runner.measure.libraries.hosting import Order, restored, tensor_of
from runner.measure.libraries.torch_state import adopt_settings

_device = ContextVar[str]("device")


def remember_source(file: str, lines: list[str]) -> None:
    """Triton compiles from these lines, and a traceback quotes them."""
    linecache.cache[file] = len(lines), None, lines, file


def unpickled(pickled: bytes, device: str) -> Any:
    """With its tensors on `device`."""
    file = io.BytesIO(pickled)
    sources, settings = pickle.load(file)
    for name, lines in sources.items():
        remember_source(name, lines)
    _device.set(device)
    function = pickle.load(file)
    adopt_settings(settings)
    return function


def tensor(array: Array, order: Order, is_parameter: bool, needs_grad: bool) -> Any:
    import torch

    made = restored(tensor_of(array.transpose(order).copy()).to(_device.get()), order)
    return torch.nn.Parameter(made, needs_grad) if is_parameter else made.requires_grad_(needs_grad)


def triton_kernel(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    import triton

    return triton.jit(function, **options)


def compiled(original: Callable[..., Any], backend: Any, dynamic: bool | None) -> Any:
    import torch._dynamo

    return torch._dynamo.optimize(backend, dynamic=dynamic)(original)


def extension(name: str, path: Path, _digest: str) -> ModuleType:
    """The digest is there to change the pickle, on which a row depends."""
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module
