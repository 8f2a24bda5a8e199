"""The runner's own dealings with tensors on the emulator."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from runner.backends.emulator.gpu import emulated_gpu
from runner.backends.emulator.interface import core
from runner.usercode.arrays import tensor_of
from runner.usercode.emulated.tensors import Place, use_the_emulators_memory, working_on
from runner.usercode.torch_arrays import Tensors, plain


class _ShowingValues(TorchDispatchMode):  # type: ignore[misc]
    """Tells the emulator when Python gets to see a value, or a shape that depends on values."""

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(getattr(operator, "tags", ())):
            core().emu_show_to_host(False)
        return operator(*args, **kwargs or {})


class EmulatedTensors(Tensors):
    def __init__(self) -> None:
        use_the_emulators_memory()

    def adopted(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return plain(value, "cpu")
        return tensor_of(value.copy()) if type(value) is np.ndarray else None

    @contextmanager
    def on_stream(self, handle: int) -> Iterator[None]:
        try:
            with working_on(Place.DEVICE), _ShowingValues() if emulated_gpu().watcher.skips_blocks else nullcontext():
                yield
        finally:
            # It is the cause of whatever else went wrong.
            emulated_gpu().raise_fault()

    def poison_unallocated(self, byte: int) -> None:
        core().emu_fill_tensors_with(byte)

    def guarding(self) -> None:
        """The emulator knows the bounds of every tensor."""

    def release_if_much(self) -> None:
        """It keeps nothing."""
