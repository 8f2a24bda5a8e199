"""On a GPU, puts guard bands around each tensor that a step makes. PyTorch's allocator would hide a stray write."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from traceback import walk_stack
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from runner.usercode.arrays import dtype_name
from runner.usercode.reads import is_installed

_GUARD_BYTES, _FILLER = 4096, 0x7A


@dataclass(frozen=True)
class StrayWrite:
    """`index` is the nearest to the tensor of the `count` places."""

    tensor: str
    index: int
    count: int


class _Guarding(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        # The description, the size of an element and the bytes with their guards.
        self.made: list[tuple[str, int, Any]] = []

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operator.namespace != "aten" and any(getattr(arg, "is_cuda", False) for arg in tree_leaves(args)):
            # What a custom operator makes inside counts too.
            with self:
                return operator.redispatch(torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA), *args, **kwargs or {})
        returned = operator(*args, **kwargs or {})
        is_new = not any(result.alias_info for result in operator._schema.returns)
        return tree_map(self._guarded, returned) if is_new else returned

    def _guarded(self, tensor: Any) -> Any:
        if not (type(tensor) is torch.Tensor and tensor.is_cuda and tensor.layout is torch.strided and tensor.numel()):
            return tensor
        nbytes = tensor.untyped_storage().nbytes()
        whole = torch.full((nbytes + 2 * _GUARD_BYTES,), _FILLER, dtype=torch.uint8, device=tensor.device)
        (storage := whole.untyped_storage()[_GUARD_BYTES:-_GUARD_BYTES]).copy_(tensor.untyped_storage())
        lines = ((frame.f_code.co_filename, line) for frame, line in walk_stack(None))
        places = (f" at {Path(file).name}:{line}" for file, line in lines if not is_installed(file))
        words = f"the {dtype_name(tensor)}{list(tensor.shape)} that the function made{next(places, '')}"
        self.made.append((words, tensor.element_size(), whole))
        return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


@contextmanager
def guarding() -> Iterator[list[StrayWrite]]:
    """The list is filled at its end. Until then, no tensor is freed."""
    strays, mode = list[StrayWrite](), _Guarding()
    # Under a mode, torch.compile would give up on a function for good.
    with torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext(), mode:
        yield strays
    torch.cuda.synchronize()
    bands = [band for *_, whole in mode.made for band in (whole[:_GUARD_BYTES], whole[-_GUARD_BYTES:])]
    changed = (torch.stack(bands) != _FILLER).cpu() if bands else torch.zeros(0, 0, dtype=torch.bool)
    for band in changed.any(1).nonzero().flatten().tolist():
        (words, itemsize, whole), is_after = mode.made[band // 2], band % 2
        start = len(whole) - 2 * _GUARD_BYTES if is_after else -_GUARD_BYTES
        places = ((changed[band].nonzero().flatten() + start) // itemsize).unique().tolist()
        strays.append(StrayWrite(words, places[0 if is_after else -1], len(places)))
