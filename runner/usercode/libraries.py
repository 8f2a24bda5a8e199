"""Opens PyTorch, Triton, CuPy and Numba for a worker, mends what they lack without a GPU, and reads their errors."""

import gc
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from runner.backends.protocol import Array
from runner.spec.dtypes import DType
from runner.spec.errors import Invalid, Skipped
from runner.spec.units import Shape
from runner.usercode import torch_state

_PACKAGES = {
    **{name: name for name in ("torch", "triton", "ninja", "einops", "jax", "torchvision", "tilelang", "helion")},
    "cupy": "cupy-cuda13x",
    "cupyx": "cupy-cuda13x",
    "numba": "'numba-cuda[cu13]'",
    "warp": "warp-lang",
    "cutlass": "nvidia-cutlass-dsl",
    "flash_attn": "flash-attn",
}
_NO_GPU = re.compile(
    r"not compiled with CUDA|no NVIDIA driver|No CUDA GPUs|CUDA_HOME environment variable is not set|0 active drivers"
    r"|cudaErrorInsufficientDriver|cudaErrorNoDevice|Tried to instantiate dummy base class|requires CUDA"
)
_NOT_INTERPRETED = re.compile(r"\w+ not supported in interpreter mode")
_NOT_SIMULATED = re.compile(
    r"'FakeCUDAModule' object has no attribute '(shfl(?:_up|_down|_xor)?_sync|(?:match_)?a(?:ll|ny)_sync"
    r"|eq_sync|ballot_sync|syncwarp|activemask|lanemask_lt|nanosleep|libdevice)'"
)
NEEDS_A_GPU = "it needs a GPU, and a build of its library for one"
_OLDEST = {"torch": (2, 6), "triton": (3, 2)}


class TooOld(ImportError):
    """An ImportError, so that PyTorch does without a Triton that is too old, as it does without a missing one."""


def too_old(module: ModuleType) -> TooOld | None:
    name, version = module.__name__, str(vars(module).get("__version__", ""))
    if not version or tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST.get(name, ()):
        return None
    oldest = ".".join(map(str, _OLDEST[name]))
    return TooOld(f"{name} {version} is too old: the runner needs {oldest} or newer (pip install --upgrade {name})")


def missing(module: str) -> Skipped:
    return Skipped(f"{module} is not installed: pip install {_PACKAGES[module]}")


def as_a_skip(error: BaseException) -> Skipped | None:
    kind, text = type(error).__name__, str(error).strip()
    if isinstance(error, ModuleNotFoundError) and error.name in _PACKAGES:
        return missing(error.name)
    if isinstance(error, TooOld):
        return Skipped(text)
    if "Ninja is required" in text:
        return missing("ninja")
    if kind in ("OutOfMemoryError", "OutOfResources"):
        return Skipped(text.partition("\n")[0].partition(" GPU ")[0])
    if _NO_GPU.search(text):
        return Skipped(f"{NEEDS_A_GPU} ({text.splitlines()[0]}); x.device names whichever device there is")
    if lacking := _NOT_INTERPRETED.search(text):
        return Skipped(f"it needs a GPU: Triton says {lacking[0]}")
    if lacking := _NOT_SIMULATED.search(text):
        return Skipped(f"it needs a GPU: Numba's simulator lacks cuda.{lacking[1]}")
    return None


_VERSIONED = ("torch", "triton", "cupy", "numba")


class Arrays(Protocol):
    """`device` is PyTorch's name for where they lie."""

    device: str

    def view(self, lent: Any, dtype: DType, shape: Shape) -> Any:
        """Of what `Memory.lend` gave."""

    def alias(self, view: Any) -> Any:
        """Another object for the same memory, which a function may reshape as it likes."""

    def copy_of(self, array: Array) -> Any: ...

    def dtype(self, dtype: DType) -> Any: ...

    def adopted(self, value: object) -> Any:
        """A plain array of its own that lies on the device, or None if the value is no such thing."""

    def address(self, array: Any) -> int | None:
        """None unless its values lie there in order, as they are."""

    def dense_copy(self, array: Any) -> Any: ...

    def copy_into(self, view: Any, array: Any) -> None: ...

    def fill(self, array: Any, byte: int) -> None: ...

    def on_stream(self, handle: int) -> AbstractContextManager[object]: ...

    def poison_unallocated(self, byte: int) -> None:
        """From now on, an array that is made and not written is full of it."""

    def release_if_much(self) -> None:
        """What it keeps for later allocations, if the runner's own might fail for it."""


def open_arrays(library: str, on_gpu: bool) -> Arrays:
    try:
        importlib.import_module(library)
    except ImportError as error:
        raise as_a_skip(error) or Invalid(f"{library} cannot be imported: {error}") from None
    if library == "torch":
        from runner.usercode.torch_arrays import TorchArrays

        return TorchArrays(on_gpu)
    if not on_gpu:
        raise Skipped("CuPy's arrays need a GPU; those of arrays: torch do not")
    from runner.usercode.cupy_arrays import CupyArrays

    return CupyArrays()


def versions() -> tuple[str, ...]:
    """Of those that are imported."""
    return tuple(f"{name} {sys.modules[name].__version__}" for name in _VERSIONED if sys.modules.get(name))


def release_libraries() -> None:
    """Frees what they keep for later: compiled code and memory."""
    torch_state.forget_compiled()
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        # cuBLAS has one for each stream that it has met.
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()


_Adapt = Callable[[ModuleType], None]


class _AfterImport:
    """Acts on a module before whoever imports it can."""

    def __init__(self, actions: dict[str, _Adapt]) -> None:
        self._actions = actions
        # Such a library cannot be imported a second time, so the first refusal is repeated.
        self._too_old: dict[str, TooOld] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in self._too_old:
            raise self._too_old[name]
        if not (adapt := self._actions.pop(name, None)):
            return None
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._actions[name] = adapt
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                if refusal := too_old(module):
                    raise self._too_old.setdefault(name, refusal)
                adapt(module)

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def adapt_libraries(has_gpu: bool) -> None:
    actions: dict[str, _Adapt] = {
        "torch": torch_state.note_start,
        "triton": lambda _: None,
        "torch._dynamo.config": torch_state.note_config,
        "torch._inductor.config": torch_state.note_config,
    }
    if not has_gpu:
        os.environ.update(TRITON_INTERPRET="1", NUMBA_ENABLE_CUDASIM="1")
        actions["numba.cuda"] = add_as_cuda_array
        actions["triton.runtime.autotuner"] = take_the_first_config
        actions["triton.runtime.interpreter"] = mend_triton
    sys.meta_path.insert(0, _AfterImport(actions))
    # PyTorch looks for ninja there, and an environment's Python may be run without activating it.
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])


def add_as_cuda_array(simulator: Any) -> None:
    simulator.as_cuda_array = lambda tensor, sync=True: tensor.numpy()


def take_the_first_config(autotuner: Any) -> None:
    """Timing them needs a GPU."""
    autotuner.Autotuner._bench = lambda *_, **__: [0.0, 0.0, 0.0]


def mend_triton(interpreter: Any) -> None:
    _add_bfloat16(interpreter)
    patch = interpreter._patch_lang_tensor

    def patch_with_an_index(tensor: Any, *scope: Any) -> None:
        patch(tensor, *scope)
        # Up to Triton 3.6 this is int() of an array with one dim, which NumPy 2.4 refuses.
        tensor.__index__ = lambda self: int(self.handle.data.item())

    interpreter._patch_lang_tensor = patch_with_an_index


def _add_bfloat16(interpreter: Any) -> None:
    """It holds such values as uint16, and would compute on those."""
    tl, handle, builder = interpreter.tl, interpreter.TensorHandle, interpreter.InterpreterBuilder

    def is_narrow(value: Any) -> bool:
        return isinstance(value, handle) and value.dtype.scalar == tl.bfloat16

    def widened(value: Any) -> Any:
        if not is_narrow(value):
            return value
        return handle(np.asarray(value.data).view(DType.BFLOAT16.numpy).astype(np.float32), tl.float32)

    def narrowed(value: Any) -> Any:
        return handle(np.asarray(value.data).astype(DType.BFLOAT16.numpy).view(np.uint16), tl.bfloat16)

    def in_float32(operation: Callable[..., Any], typed_as: int) -> Callable[..., Any]:
        def mended(self: Any, *arguments: Any) -> Any:
            result = operation(self, *map(widened, arguments))
            return narrowed(result) if is_narrow(arguments[typed_as]) and result.data.dtype != bool else result

        return mended

    def cast_impl(self: Any, value: Any, target: Any, cast: Any = builder.cast_impl) -> Any:
        return narrowed(widened(value)) if target.scalar == tl.bfloat16 else cast(self, widened(value), target)

    def reduced_sum(self: Any, values: Any, own: Any = interpreter.ReduceOps.sum) -> Any:
        return own(self, values.to(tl.float32)).to(tl.bfloat16) if is_narrow(values.handle) else own(self, values)

    for name, typed_as in (("binary_op", 0), ("unary_op", 0), ("create_fma", 0), ("create_dot", 2)):
        setattr(builder, name, in_float32(getattr(builder, name), typed_as))
    builder.cast_impl, interpreter.ReduceOps.sum = cast_impl, reduced_sum
    builder.get_bf16 = lambda _, value: narrowed(handle(np.array([value], np.float32), tl.float32))
