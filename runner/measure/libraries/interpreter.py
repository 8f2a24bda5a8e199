"""Mends Triton's interpreter and Numba's simulator where they would fail a correct kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from runner.spec.dtypes import DType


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
