"""Stand-ins for the rest of what PyTorch offers on a GPU: `torch.cuda`, generators, autocast and CUDA operators."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, wraps
from traceback import walk_stack
from types import SimpleNamespace
from typing import Any, Self

import torch

from runner.backends.emulator.gpu import emulated_gpu
from runner.usercode.emulated.tensors import CUDA, is_called_by_user, names_cuda, pass_for_cuda, works_on_the_device


def _nothing(*_: object, **__: object) -> None:
    pass


def _always(answer: object) -> Callable[..., Any]:
    return lambda *_, **__: answer


class Event:
    """Work is done as it is queued, so there is never anything to wait for."""

    __init__ = record = wait = synchronize = _nothing
    query = _always(True)
    # A time is never made up.
    elapsed_time = _always(math.nan)


class TorchStream:
    __init__ = __exit__ = wait_stream = wait_event = synchronize = _nothing
    query = _always(True)
    cuda_stream = device_index = priority = 0
    device = CUDA

    def __enter__(self) -> Self:
        return self

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


def _properties(device: object = None) -> SimpleNamespace:
    own = emulated_gpu().device
    return SimpleNamespace(
        name=own.name,
        major=own.cc // 10,
        minor=own.cc % 10,
        total_memory=own.memory_bytes,
        multi_processor_count=own.sm_count,
        max_threads_per_multi_processor=own.max_threads_per_sm,
        max_threads_per_block=own.max_threads,
        regs_per_multiprocessor=own.registers_per_sm,
        shared_memory_per_block=48 * 1024,
        shared_memory_per_block_optin=own.max_shared_bytes,
        shared_memory_per_multiprocessor=own.shared_bytes_per_sm,
        L2_cache_size=4 << 20,
        warp_size=32,
        is_integrated=0,
        is_multi_gpu_board=0,
        gcnArchName=own.name,
    )


def _no_graphs(*_: object, **__: object) -> None:
    raise RuntimeError("a CUDA graph requires CUDA")


def _stand_ins() -> dict[str, Callable[..., Any]]:
    by_names: dict[str, Callable[..., Any]] = {
        "is_available is_initialized": _always(True),
        "is_current_stream_capturing": _always(False),
        "is_bf16_supported": lambda *_, **__: emulated_gpu().device.cc >= 80,
        "device_count": _always(1),
        "current_device memory_allocated memory_reserved max_memory_allocated max_memory_reserved": _always(0),
        "init synchronize set_device set_stream empty_cache reset_peak_memory_stats": _nothing,
        "current_stream default_stream": _always(TorchStream()),
        "stream": _always(nullcontext()),
        "get_device_properties": _properties,
        "get_device_name": lambda device=None: emulated_gpu().device.name,
        "get_device_capability": lambda device=None: divmod(emulated_gpu().device.cc, 10),
        "mem_get_info": lambda device=None: (emulated_gpu().device.free_bytes, emulated_gpu().device.memory_bytes),
        "manual_seed manual_seed_all": torch.default_generator.manual_seed,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
    }
    return {name: stand_in for names, stand_in in by_names.items() for name in names.split()}


def _for_users(original: Callable[..., Any], stand_in: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def either(*args: Any, **kwargs: Any) -> Any:
        return (stand_in if is_called_by_user() else original)(*args, **kwargs)

    return either


def _class_for_users(original: type, make: Callable[..., Any]) -> type:
    """It is still a class, as isinstance and annotations need."""

    class Either(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return (make if is_called_by_user() else original)(*args, **kwargs)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original) or type(instance) is make

    return Either(original.__name__, (), {"__module__": original.__module__})


def _autocast_on_the_cpu() -> None:
    original = torch.autocast.__init__

    @wraps(original)
    def begin(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.get_autocast_dtype("cuda")
        original(self, device_type, dtype, *args, **kwargs)

    torch.autocast.__init__ = begin


def _cuda_operators_on_the_cpu() -> None:
    """A custom operator's CUDA kernel is registered for the CPU. If it has both, the running code's place chooses."""
    original, known = torch.library.Library.impl, dict[str, dict[str, Callable[..., Any]]]()

    def chosen(kernels: dict[str, Callable[..., Any]], *args: Any, **kwargs: Any) -> Any:
        kernel = kernels.get("CUDA" if works_on_the_device() else "CPU") or next(iter(kernels.values()))
        return kernel(*args, **kwargs)

    @wraps(original)
    def register(self: Any, op_name: Any, fn: Callable[..., Any], dispatch_key: str = "", **options: Any) -> None:
        if (key := dispatch_key or self.dispatch_key) not in ("CPU", "CUDA") or self.ns in ("aten", "prims"):
            return original(self, op_name, fn, dispatch_key, **options)  # type: ignore[no-any-return]
        name = f"{self.ns}/{(op_name if isinstance(op_name, str) else op_name.name()).rpartition('::')[2]}/CPU"
        if name not in torch.library._impls or name not in known:
            known[name] = {}
            original(self, op_name, partial(chosen, known[name]), "CPU", **options)
        known[name][key] = fn
        return None

    torch.library.Library.impl = register


def _is_in_compiled_code() -> bool:
    frames = (frame for frame, _ in walk_stack(None) if frame.f_globals.get("__name__") == "torch._dynamo.eval_frame")
    return (nearest := next(frames, None)) is not None and "Disable" not in type(nearest.f_locals.get("self")).__name__


def compile_nothing() -> None:
    """torch.compile would see through the pretence, and compile other branches, for the CPU, than a GPU runs."""
    torch.compiler.set_stance("force_eager")
    torch.compiler.is_compiling = _for_users(torch.compiler.is_compiling, _is_in_compiled_code)


def emulate_torch() -> None:
    pass_for_cuda()
    for name, stand_in in _stand_ins().items():
        setattr(torch.cuda, name, _for_users(getattr(torch.cuda, name), stand_in))
    classes = {"Stream": TorchStream, "ExternalStream": TorchStream, "Event": Event, "CUDAGraph": _no_graphs}
    for name, make in (classes | dict.fromkeys(["device", "device_of"], _always(nullcontext()))).items():
        setattr(torch.cuda, name, _class_for_users(getattr(torch.cuda, name), make))
    for name in ("range_push", "range_pop", "mark"):
        setattr(torch.cuda.nvtx, name, _nothing)
    generator = torch.Generator
    torch.Generator = _class_for_users(
        generator, lambda device="cpu": generator("cpu" if names_cuda(device) else device)
    )
    _autocast_on_the_cpu()
    _cuda_operators_on_the_cpu()
