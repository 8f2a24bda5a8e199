"""PyTorch's tensors, on the GPU or, for the emulator, on the CPU."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from runner.backends.protocol import Array, Region, as_cuda_array
from runner.spec.dtypes import DType
from runner.spec.errors import Skipped
from runner.spec.units import Shape
from runner.usercode.arrays import tensor_of

_M_PERTURB = -6
# The others are CUDA graphs' own.
_COMMON_POOL = (0, 0)


class TorchArrays:
    def __init__(self, on_gpu: bool) -> None:
        if on_gpu and not torch.cuda.is_available():
            raise Skipped(f"torch {torch.__version__} cannot use this GPU: pip install --force-reinstall torch")
        self._on_gpu, self.device = on_gpu, "cuda" if on_gpu else "cpu"
        self._perturbation = 0

    def view(self, lent: Any, dtype: DType, shape: Shape) -> Any:
        if 0 in shape:
            return torch.empty(shape, dtype=self.dtype(dtype), device=self.device)
        return torch.as_tensor(lent, device=self.device).view(self.dtype(dtype)).view(shape)

    def alias(self, view: Any) -> Any:
        return view.detach()

    def copy_of(self, array: Array) -> Any:
        return tensor_of(array).to(self.device)

    def dtype(self, dtype: DType) -> Any:
        return getattr(torch, dtype.value)

    def adopted(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            is_plain = type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout is torch.strided
            return value.detach() if is_plain and value.device.type == self.device else None
        if self._on_gpu:
            return torch.as_tensor(value, device="cuda") if hasattr(value, "__cuda_array_interface__") else None
        return tensor_of(value.copy()) if type(value) is np.ndarray else None

    def address(self, array: Any) -> int | None:
        return array.data_ptr() if array.is_contiguous() and not (array.is_conj() or array.is_neg()) else None

    def dense_copy(self, array: Any) -> Any:
        return torch.empty(array.shape, dtype=array.dtype, device=array.device).copy_(array)

    def copy_into(self, view: Any, array: Any) -> None:
        view.copy_(array.view(view.shape))

    def fill(self, array: Any, byte: int) -> None:
        with torch.inference_mode():
            array.view(-1).view(torch.uint8).fill_(byte)

    @contextmanager
    def on_stream(self, handle: int) -> Iterator[None]:
        if self._on_gpu:
            cuda: Any = torch.cuda
            with cuda.stream(cuda.ExternalStream(handle) if handle else cuda.default_stream()):
                yield
            return
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_PERTURB, self._perturbation)
        try:
            yield
        finally:
            libc.mallopt(_M_PERTURB, 0)

    def poison_unallocated(self, byte: int) -> None:
        # On the CPU, malloc does it: with the complement of this one's low byte, unless it is 0.
        self._perturbation = 0x100 | byte ^ 0xFF
        if not self._on_gpu:
            return
        cuda: Any = torch.cuda
        cuda.synchronize()
        for segment in cuda.memory_snapshot():
            address = segment["address"]
            for block in segment["blocks"] if tuple(segment["segment_pool_id"]) == _COMMON_POOL else ():
                if block["state"] == "inactive":
                    free = as_cuda_array(Region(address, block["size"]))
                    torch.as_tensor(free, device="cuda").fill_(byte)
                address += block["size"]
        cuda.synchronize()

    def release_if_much(self) -> None:
        if self._on_gpu and torch.cuda.memory_reserved() > torch.cuda.mem_get_info()[0] / 8:
            torch.cuda.empty_cache()
