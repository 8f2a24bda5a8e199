"""PyTorch's tensors, on the GPU or, for the emulator, on the CPU."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch

from runner.backends.protocol import Array, Region, as_cuda_array
from runner.spec.dtypes import DType
from runner.spec.errors import Skipped
from runner.spec.units import Shape
from runner.usercode.arrays import order_of, tensor_of
from runner.usercode.torch_guards import StrayWrite, guarding

# The others are CUDA graphs' own.
_COMMON_POOL = (0, 0)


class Tensors:
    device = "cuda"

    def view(self, lent: Any, dtype: DType, shape: Shape) -> Any:
        if 0 in shape:
            return torch.empty(shape, dtype=self.dtype(dtype), device=self.device)
        return (
            torch.as_tensor(lent, device="cpu" if isinstance(lent, np.ndarray) else "cuda")
            .view(self.dtype(dtype))
            .view(shape)
        )

    def alias(self, view: Any) -> Any:
        return view.detach()

    def copy_of(self, array: Array) -> Any:
        return tensor_of(array).to(self.device)

    def dtype(self, dtype: DType) -> Any:
        return getattr(torch, dtype.value)

    def address(self, array: Any) -> int | None:
        is_dense = array.is_contiguous() or array.permute(order_of(array)).is_contiguous()
        return array.data_ptr() if is_dense and not (array.is_conj() or array.is_neg()) else None

    def is_row_major(self, array: Any) -> bool:
        return bool(array.is_contiguous())

    def dense_copy(self, array: Any) -> Any:
        return torch.empty(array.shape, dtype=array.dtype, device=array.device).copy_(array)

    def copy_into(self, view: Any, array: Any) -> None:
        view.copy_(array.reshape(view.shape))

    def fill(self, array: Any, byte: int) -> None:
        with torch.inference_mode():
            array.as_strided([array.numel()], [1]).view(torch.uint8).fill_(byte)


def plain(tensor: Any, device: str) -> Any:
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout is torch.strided
    return tensor.detach() if is_plain and tensor.device.type == device else None


class GpuTensors(Tensors):
    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise Skipped(f"torch {torch.__version__} cannot use this GPU: pip install --force-reinstall torch")

    def adopted(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return plain(value, "cuda")
        return torch.as_tensor(value, device="cuda") if hasattr(value, "__cuda_array_interface__") else None

    @contextmanager
    def on_stream(self, handle: int) -> Iterator[None]:
        cuda: Any = torch.cuda
        with cuda.stream(cuda.ExternalStream(handle) if handle else cuda.default_stream()):
            yield

    def poison_unallocated(self, byte: int) -> None:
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

    def guarding(self) -> AbstractContextManager[list[StrayWrite]]:
        return guarding()

    def release_if_much(self) -> None:
        if torch.cuda.memory_reserved() > torch.cuda.mem_get_info()[0] / 8:
            torch.cuda.empty_cache()
