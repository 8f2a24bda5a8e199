"""What the runner asks of the library whose arrays a user's function is given."""

import gc
import importlib
import sys
from contextlib import AbstractContextManager
from typing import Any, Protocol

from runner.backends.protocol import Array
from runner.measure.libraries import failures, torch_state
from runner.spec.dtypes import DType
from runner.spec.errors import Invalid, Skipped
from runner.spec.units import Shape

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
        raise failures.as_a_skip(error) or Invalid(f"{library} cannot be imported: {error}") from None
    if library == "torch":
        from runner.measure.libraries.torch_arrays import TorchArrays

        return TorchArrays(on_gpu)
    if not on_gpu:
        raise Skipped("CuPy's arrays need a GPU; those of arrays: torch do not")
    from runner.measure.libraries.cupy_arrays import CupyArrays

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
