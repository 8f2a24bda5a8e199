"""Opens PyTorch, Triton, CuPy and Numba, has them use the emulator without a GPU, and reads their errors."""

import gc
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from runner.backends.protocol import Array
from runner.spec.dtypes import DType
from runner.spec.errors import Invalid, Skipped
from runner.spec.units import Shape
from runner.usercode import autotuning, extensions, torch_state

if TYPE_CHECKING:
    from runner.usercode.torch_guards import StrayWrite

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
_NOT_ON_THE_CPU = re.compile(r"Could not run '(\S+)' with arguments from the 'CPU' backend")
_NOT_SIMULATED = re.compile(
    r"'FakeCUDAModule' object has no attribute '(shfl(?:_up|_down|_xor)?_sync|(?:match_)?a(?:ll|ny)_sync"
    r"|eq_sync|ballot_sync|syncwarp|activemask|lanemask_lt|nanosleep|libdevice)'"
)
NEEDS_A_GPU = "it needs a GPU, and a build of its library for one"
_OLDEST = {"torch": (2, 6), "triton": (3, 2)}
_OLDEST_EMULATED_TRITON = 3, 6


class TooOld(ImportError):
    """An ImportError, so that PyTorch does without a Triton that is too old, as it does without a missing one."""


def _release_of(module: ModuleType) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", str(vars(module).get("__version__", "")))[:2]))


def too_old(module: ModuleType) -> TooOld | None:
    name, version = module.__name__, str(vars(module).get("__version__", ""))
    if not version or _release_of(module) >= _OLDEST.get(name, ()):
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
        return Skipped(f"{NEEDS_A_GPU} ({text.splitlines()[0]})")
    if lacking := _NOT_ON_THE_CPU.search(text):
        return Skipped(f"it needs a GPU: PyTorch has no {lacking[1]} for the CPU")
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
        """None unless its values lie there as they are and side by side, in any order of its dims."""

    def is_row_major(self, array: Any) -> bool: ...

    def dense_copy(self, array: Any) -> Any: ...

    def copy_into(self, view: Any, array: Any) -> None: ...

    def fill(self, array: Any, byte: int) -> None: ...

    def on_stream(self, handle: int) -> AbstractContextManager[object]: ...

    def poison_unallocated(self, byte: int) -> None:
        """From now on, an array that is made and not written is full of it."""

    def guarding(self) -> AbstractContextManager[list["StrayWrite"]] | None:
        """For a pass in which what the library allocates has guards. None if it cannot, or need not."""

    def release_if_much(self) -> None:
        """What it keeps for later allocations, if the runner's own might fail for it."""


def open_arrays(library: str, on_gpu: bool) -> Arrays:
    try:
        importlib.import_module(library)
    except ImportError as error:
        raise as_a_skip(error) or Invalid(f"{library} cannot be imported: {error}") from None
    if library == "torch" and on_gpu:
        from runner.usercode.torch_arrays import GpuTensors

        return GpuTensors()
    if library == "torch":
        from runner.usercode.emulated.arrays import EmulatedTensors

        return EmulatedTensors()
    if not on_gpu:
        raise Skipped("CuPy's arrays need a GPU; those of arrays: torch do not")
    from runner.usercode.cupy_arrays import CupyArrays

    return CupyArrays()


def versions() -> tuple[str, ...]:
    """Of those that are imported."""
    return tuple(f"{name} {sys.modules[name].__version__}" for name in _VERSIONED if sys.modules.get(name))


def uses_other_compilers() -> bool:
    """Of kernels, besides Triton and nvcc."""
    return any(sys.modules.get(name) for name in ("cupy", "numba", "tilelang", "cutlass", "warp", "cuda.tile"))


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
    """In a worker."""
    if not has_gpu:
        emulate_cuda()
        os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    actions: dict[str, _Adapt] = {
        "torch": torch_state.note_start,
        "triton": lambda _: None,
        "torch._dynamo.config": torch_state.note_config,
        "torch._inductor.config": torch_state.note_config,
        "triton.compiler.compiler": autotuning.follow_launches,
    }
    if has_gpu:
        actions["triton.runtime.autotuner"] = partial(autotuning.follow_autotuners, can_time=True)
    else:
        actions["numba.cuda"] = _add_as_cuda_array
    sys.meta_path.insert(0, _AfterImport(actions))
    # PyTorch looks for ninja there, and an environment's Python may be run without activating it.
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])


@cache
def emulate_cuda() -> None:
    """From now on, this process's PyTorch and Triton take the emulator for a GPU."""
    os.environ.pop("TRITON_INTERPRET", None)
    actions: dict[str, _Adapt] = {
        "torch": _emulate_torch,
        "torch._dynamo": _compile_nothing,
        "torch.utils.cpp_extension": extensions.build_for_the_emulator,
        "triton": _emulate_triton,
        "triton.runtime.autotuner": partial(autotuning.follow_autotuners, can_time=False),
    }
    for name in [name for name in actions if sys.modules.get(name)]:
        actions.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(actions))


def _emulate_torch(_: ModuleType) -> None:
    from runner.usercode.emulated.torch_cuda import emulate_torch

    emulate_torch()


def _compile_nothing(_: ModuleType) -> None:
    from runner.usercode.emulated.torch_cuda import compile_nothing

    compile_nothing()


class _Refusing:
    """In place of a driver."""

    def __getattr__(self, name: str) -> None:
        version = sys.modules["triton"].__version__
        raise TooOld(f"the emulator needs triton 3.6 or newer, not {version} (pip install --upgrade triton)")


def _emulate_triton(triton: Any) -> None:
    if _release_of(triton) < _OLDEST_EMULATED_TRITON:
        triton.runtime.driver.set_active(_Refusing())
        return
    from runner.usercode.emulated.triton_driver import EmulatorDriver

    triton.runtime.driver.set_active(EmulatorDriver())


def _add_as_cuda_array(simulator: Any) -> None:
    simulator.as_cuda_array = lambda tensor, sync=True: tensor.numpy()


def on_the_host() -> AbstractContextManager[object]:
    """For the user's functions that work on the CPU. Without a GPU, their tensors would pass for CUDA tensors."""
    tensors = sys.modules.get("runner.usercode.emulated.tensors")
    return tensors.working_on(tensors.Place.HOST) if tensors else nullcontext()
