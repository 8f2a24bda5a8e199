"""CuPy's arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy

from runner.backends.protocol import Array
from runner.spec.dtypes import DType
from runner.spec.units import Shape
from runner.usercode.arrays import order_of

_MOST_BLOCKS = 256


class CupyArrays:
    device = "cuda"

    def __init__(self) -> None:
        self._pool = cupy.get_default_memory_pool()
        # Its pool does not list its free blocks, but gives them out again for the same sizes.
        self._sizes: set[int] = set()
        self._stream = cupy.cuda.Stream.null

    def view(self, lent: Any, dtype: DType, shape: Shape) -> Any:
        return cupy.empty(shape, dtype.numpy) if 0 in shape else cupy.asarray(lent).view(dtype.numpy).reshape(shape)

    def alias(self, view: Any) -> Any:
        return view.view()

    def copy_of(self, array: Array) -> Any:
        return cupy.asarray(array)

    def dtype(self, dtype: DType) -> Any:
        return dtype.numpy

    def adopted(self, value: Any) -> Any:
        if isinstance(value, cupy.ndarray):
            return value if type(value) is cupy.ndarray else None
        return cupy.asarray(value) if hasattr(value, "__cuda_array_interface__") else None

    def address(self, array: Any) -> int | None:
        return array.data.ptr if array.transpose(order_of(array)).flags.c_contiguous else None

    def is_row_major(self, array: Any) -> bool:
        return bool(array.flags.c_contiguous)

    def dense_copy(self, array: Any) -> Any:
        return array.copy(order="C")

    def copy_into(self, view: Any, array: Any) -> None:
        view.data.copy_from_device_async(cupy.ascontiguousarray(array).data, array.nbytes, self._stream)

    def fill(self, array: Any, byte: int) -> None:
        array.data.memset_async(byte, array.nbytes, self._stream)

    def _allocate(self, nbytes: int) -> Any:
        self._sizes.add(nbytes)
        return self._pool.malloc(nbytes)

    @contextmanager
    def on_stream(self, handle: int) -> Iterator[None]:
        self._stream = cupy.cuda.ExternalStream(handle) if handle else cupy.cuda.Stream.null
        with self._stream, cupy.cuda.using_allocator(self._allocate):
            yield

    def poison_unallocated(self, byte: int) -> None:
        taken, held = list[Any](), self._pool.total_bytes()
        for nbytes in sorted(filter(None, self._sizes), reverse=True):
            while self._pool.free_bytes() >= nbytes and self._pool.total_bytes() == held and len(taken) < _MOST_BLOCKS:
                taken.append(block := self._pool.malloc(nbytes))
                block.memset_async(byte, nbytes, self._stream)
            held = self._pool.total_bytes()

    def guarding(self) -> None:
        """Its allocations get none."""

    def release_if_much(self) -> None:
        if self._pool.total_bytes() > cupy.cuda.runtime.memGetInfo()[0] / 8:
            self._pool.free_all_blocks()
