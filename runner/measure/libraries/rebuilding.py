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

_device = ContextVar[str]("device")


def unpickled(pickled: bytes, device: str) -> Any:
    """With its tensors on `device`."""
    file = io.BytesIO(pickled)
    # Triton compiles from the source, and a traceback quotes it.
    for name, lines in pickle.load(file).items():
        linecache.cache[name] = len(lines), None, lines, name
    _device.set(device)
    return pickle.load(file)


def tensor(array: Array, order: Order, is_parameter: bool) -> Any:
    import torch

    made = restored(tensor_of(array.transpose(order).copy()).to(_device.get()), order)
    return torch.nn.Parameter(made, requires_grad=False) if is_parameter else made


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
