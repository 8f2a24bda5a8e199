"""PyTorch's global state. What a user's code sets holds only while that code runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

_ABSENT = object()


@dataclass(frozen=True, eq=False)
class _Setting:
    read: Callable[[], Any]
    write: Callable[[Any], object]

    @property
    def value(self) -> Any:
        try:
            return self.read()
        except RuntimeError:
            # The older switches for TF32 refuse to be read where the newer ones disagree with them.
            return _ABSENT


def _attribute(owner: object, name: str) -> _Setting:
    return _Setting(partial(getattr, owner, name), partial(setattr, owner, name))


def _settings(torch: Any) -> Iterator[_Setting]:
    """The older switches for TF32 come first, as they also set the newer."""
    yield _Setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision)
    cuda, cudnn, mkldnn = torch.backends.cuda, torch.backends.cudnn, torch.backends.mkldnn
    for name in ("allow_tf32", "benchmark", "deterministic", "enabled"):
        yield _attribute(cudnn, name)
    for name in ("allow_fp16_reduced_precision_reduction", "allow_bf16_reduced_precision_reduction"):
        yield _attribute(cuda.matmul, name)
    with suppress(AttributeError):
        accumulation = _attribute(cuda.matmul, "allow_fp16_accumulation")
        # Older releases lack it, and those that follow.
        accumulation.read()
        yield accumulation
        for owner in (torch.backends, cudnn, cudnn.conv, cudnn.rnn, cuda.matmul, mkldnn.matmul, mkldnn.conv):
            yield _attribute(owner, "fp32_precision")
    for kind in ("flash", "mem_efficient", "math", "cudnn"):
        yield _Setting(getattr(cuda, f"{kind}_sdp_enabled"), getattr(cuda, f"enable_{kind}_sdp"))
    for device in ("cpu", "cuda"):
        yield _Setting(partial(torch.is_autocast_enabled, device), partial(torch.set_autocast_enabled, device))
    yield _Setting(torch.get_default_dtype, torch.set_default_dtype)
    # get_default_device() fails once the default has been reset, up to torch 2.8.
    yield _Setting(partial(getattr, import_module("torch.utils._device"), "CURRENT_DEVICE"), torch.set_default_device)
    yield _Setting(torch.is_grad_enabled, torch.set_grad_enabled)
    yield _Setting(torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms)
    yield _Setting(torch.get_num_threads, torch.set_num_threads)


# As PyTorch was when it had been imported: its settings, its functions by their owner, its compiler's configs.
_start: dict[_Setting, Any] = {}
_functions: list[tuple[Any, dict[str, Any]]] = []
_configs: list[tuple[Any, dict[str, Any]]] = []


def note_start(torch: Any) -> None:
    # It is on by default, and a float32 convolution would then miss float32's tolerance.
    torch.backends.cudnn.allow_tf32 = False
    _start.update({setting: setting.value for setting in _settings(torch)})
    for owner in (torch, torch.nn.functional, torch.Tensor):
        _functions.append((owner, dict(vars(owner))))


def note_config(config: Any) -> None:
    _configs.append((config, config.get_config_copy()))


def forget_compiled() -> None:
    """What it has compiled for one shape would make it compile generic code, or none, for the next."""
    if dynamo := sys.modules.get("torch._dynamo"):
        dynamo.reset()
    for config, start in _configs:
        for name, value in config.get_config_copy().items():
            if value != start.get(name, value):
                setattr(config, name, start[name])


def _write(values: dict[_Setting, Any]) -> None:
    for setting, value in values.items():
        if value is not _ABSENT and setting.value != value:
            setting.write(value)


def _replaced_functions() -> Iterator[tuple[Any, str, Any, Any]]:
    """The owner, the name, what it is and what it was. A tensor's methods are mostly inherited."""
    for owner, start in _functions:
        unless_known = _ABSENT if isinstance(owner, type) else None
        for name, value in vars(owner).items():
            if (was := start.get(name, unless_known)) is not value and was is not None and callable(value):
                yield owner, name, value, was


class TorchState:
    """That of one user's code."""

    def __init__(self) -> None:
        self._values: dict[_Setting, Any] = {}
        self._replaced: list[tuple[Any, str, Any, Any]] = []

    @contextmanager
    def in_force(self) -> Iterator[None]:
        _write(self._values)
        for owner, name, value, _ in self._replaced:
            setattr(owner, name, value)
        try:
            yield
        finally:
            self._replaced = list(_replaced_functions())
            for owner, name, _, was in self._replaced:
                delattr(owner, name) if was is _ABSENT else setattr(owner, name, was)
            values = {setting: setting.value for setting in _start}
            self._values = {} if values == _start else values
            _write(_start if self._values else {})


def turn_tf32_off() -> None:
    """And whatever else makes a reference less precise, within a state that is in force."""
    if _start:
        own_dtype = sys.modules["torch"].set_default_dtype
        _write({setting: value for setting, value in _start.items() if setting.write is not own_dtype})


def callers_settings() -> tuple[str, str, bool] | None:
    """Those that a script sets at its top, to go with a function that is sent to the worker."""
    if not (torch := sys.modules.get("torch")):
        return None
    precision = _Setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision).value
    return "high" if precision is _ABSENT else precision, str(torch.get_default_dtype()), torch.backends.cudnn.benchmark


def adopt_settings(settings: tuple[str, str, bool] | None) -> None:
    if settings and (torch := sys.modules.get("torch")):
        precision, dtype, torch.backends.cudnn.benchmark = settings
        if precision != "highest":
            torch.set_float32_matmul_precision(precision)
        torch.set_default_dtype(getattr(torch, dtype.removeprefix("torch.")))


def promoting(call: Callable[[], Any]) -> Callable[[], Any]:
    """The same call, in which an operator's narrower floats are widened to its widest: a module's weights, say."""
    if not (torch := sys.modules.get("torch")):
        return call
    from torch.utils._python_dispatch import TorchDispatchMode

    def is_float(value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.is_floating_point() and value.ndim > 0

    class Promotion(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            widest = max((arg.dtype for arg in args if is_float(arg)), key=lambda dtype: dtype.itemsize, default=None)
            # One that it writes, or returns a view of, must stay the same tensor.
            aliased = [parameter.alias_info for parameter in operator._schema.arguments]
            args = [arg.to(widest) if is_float(arg) and not aliased[at] else arg for at, arg in enumerate(args)]
            return operator(*args, **kwargs or {})

    def promoted() -> Any:
        with Promotion():
            return call()

    return promoted
