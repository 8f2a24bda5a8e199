"""Has CPU tensors pass for CUDA tensors.

Every tensor really is on the CPU, where PyTorch's own operators run. So PyTorch's own code is told the truth, and only
other callers see `cuda:0`. A storage remembers where it was asked to be. What an operator returns has no such mark, and
counts as being where the running code works: on the host in a CPU reference, and otherwise on the device.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import cache, wraps
from pathlib import Path
from typing import Any

import torch
import torch.utils._device

from runner.backends.emulator.interface import core
from runner.toolchain.extensions import compile_against_torch

CUDA = torch.device("cuda", 0)
_TOLD_THE_TRUTH = ("torch", "functorch", "runner")
_REAL = torch._C.TensorBase


class Place(Enum):
    DEVICE = auto()
    HOST = auto()
    # On the host, since no device was named. A named "cpu" may be a script's fallback for a machine without a GPU.
    LEFT_ON_THE_HOST = auto()


_unmarked = Place.DEVICE


@contextmanager
def working_on(place: Place) -> Iterator[None]:
    global _unmarked
    outer, _unmarked = _unmarked, place
    try:
        yield
    finally:
        _unmarked = outer


def works_on_the_device() -> bool:
    return _unmarked is Place.DEVICE


@cache
def use_the_emulators_memory() -> None:
    core()
    library = compile_against_torch(Path(__file__).with_name("allocator.cpp"), torch.compiled_with_cxx11_abi())
    ctypes.CDLL(str(library)).install()


def is_called_by_user() -> bool:
    """Of the function that asks."""
    return sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] not in _TOLD_THE_TRUTH


def _is_plain(tensor: Any) -> bool:
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.is_cpu and torch._C._has_storage(tensor)


def _mark_of(tensor: Any) -> Place | None:
    return getattr(tensor.untyped_storage(), "place", None) if _is_plain(tensor) else None


def _marked(tensor: Any, place: Place) -> Any:
    if _is_plain(tensor):
        tensor.untyped_storage().place = place
    return tensor


def _is_reachable(tensor: Any) -> bool:
    storage = tensor.untyped_storage()
    return not storage.nbytes() or bool(core().emu_host_bytes(storage.data_ptr(), 0, False))


def _is_on_the_device(tensor: Any) -> bool:
    if not (_is_plain(tensor) and not _mark_of(tensor)):
        return bool(tensor.is_cpu) and (_mark_of(tensor) or _unmarked) is Place.DEVICE
    return works_on_the_device() and _is_reachable(tensor)


def is_forgotten_on_the_host(tensor: Any) -> bool:
    return _mark_of(tensor) is Place.LEFT_ON_THE_HOST


def names_cuda(device: object) -> bool:
    return type(device) is int or (isinstance(device, str | torch.device) and str(device).startswith("cuda"))


def _on_the_device(tensor: Any) -> Any:
    global _unmarked
    # A reference that moves its inputs there works there from now on.
    _unmarked = Place.DEVICE
    stays = not _is_plain(tensor) or (_mark_of(tensor) in (None, Place.DEVICE) and _is_reachable(tensor))
    return _marked(tensor if stays else tensor.clone(), Place.DEVICE)


def _on_the_host(tensor: Any, original: Any) -> Any:
    if isinstance(original, _REAL) and _is_on_the_device(original):
        core().emu_show_to_host(False)
    return _marked(tensor.clone() if tensor is original and _is_on_the_device(tensor) else tensor, Place.HOST)


def _default_device() -> object:
    modes = reversed(torch.overrides._get_current_function_mode_stack())
    return next((mode.device for mode in modes if isinstance(mode, torch.utils._device.DeviceContext)), None)


def _factory(original: Callable[..., Any], follows_the_default: bool) -> Callable[..., Any]:
    @wraps(original)
    def make(*args: Any, **kwargs: Any) -> Any:
        device = kwargs.get("device")
        if names_cuda(_default_device() if device is None and follows_the_default else device):
            use_the_emulators_memory()
            return _on_the_device(original(*args, **kwargs | {"device": "cpu"}))
        is_pinned = kwargs.pop("pin_memory", False)
        made = original(*args, **kwargs)
        if device is not None:
            return _on_the_host(made, args and args[0]) if is_called_by_user() else made
        if follows_the_default and not any(isinstance(value, _REAL) for value in (*args, *kwargs.values())):
            return _marked(made, Place.HOST if is_pinned else Place.LEFT_ON_THE_HOST)
        return made

    # Pickle finds it by this name.
    make.__qualname__ = original.__name__
    return make


def _to(self: Any, *args: Any, **kwargs: Any) -> Any:
    first = args[0] if args else None
    if isinstance(first, _REAL) and _is_on_the_device(first):
        return _on_the_device(_REAL.to(self, *args, **kwargs))
    device = first if isinstance(first, str | torch.device) or type(first) is int else kwargs.get("device")
    if names_cuda(device):
        use_the_emulators_memory()
        kwargs.pop("device", None)
        return _on_the_device(_REAL.to(self, "cpu", *args[device is first :], **kwargs))
    moved = _REAL.to(self, *args, **kwargs)
    return _on_the_host(moved, self) if device is not None and is_called_by_user() else moved


def _cpu(self: Any, **kwargs: Any) -> Any:
    return _on_the_host(_REAL.cpu(self, **kwargs), self) if is_called_by_user() else _REAL.cpu(self, **kwargs)


def _tolist(self: Any) -> Any:
    _on_the_host(None, self)
    return _REAL.tolist(self)


def _cuda(self: Any, device: object = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    return _to(self, CUDA, **kwargs)


def _answering(real: Callable[[Any], Any], pretended: object) -> Callable[[Any], Any]:
    return lambda self: pretended if is_called_by_user() and _is_on_the_device(self) else real(self)


def pass_for_cuda() -> None:
    tensor: Any = torch.Tensor
    for name, pretended in (("is_cuda", True), ("is_cpu", False), ("device", CUDA)):
        setattr(tensor, name, property(_answering(getattr(_REAL, name).__get__, pretended)))
    tensor.get_device = _answering(_REAL.get_device, CUDA.index)
    tensor.to, tensor.cpu, tensor.cuda, tensor.tolist = _to, _cpu, _cuda, _tolist
    tensor.type_as = lambda self, other: _to(self, other)
    tensor.pin_memory = lambda self, device=None: _marked(self.clone(), Place.HOST)
    tensor.record_stream = lambda self, stream: None

    # PyTorch keeps this set, which must hold its own functions.
    constructors = torch.utils._device._device_constructors()
    for owner in (torch, torch.fft, tensor):
        for name in dir(owner) if owner is tensor else list(vars(owner)):
            is_constructor = owner is not tensor and any(vars(owner)[name] is known for known in constructors)
            if is_constructor or (name.startswith("new_") if owner is tensor else _takes_a_device(name)):
                setattr(owner, name, made := _factory(getattr(owner, name), is_constructor))
                torch.jit._builtins._register_builtin(made, f"aten::{name}")


def _takes_a_device(name: str) -> bool:
    return name == "normal" or (name.endswith("_like") and name != "is_tensor_like")
