"""Shrinks a task until the emulator is quick on it.

The reference is run on PyTorch's meta device, which has shapes and no values. That shows what some sizes would cost,
and whether the task takes them at all. The largest size is roughly halved, again and again. It keeps its remainder by
every power of two that it still can, so a size of whole tiles stays one, and a ragged size stays ragged.
"""

import math
from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from runner.usercode.tasks.task import Params, Task

_MOST_ELEMENTS, _MOST_PRODUCTS = 2**18, 2**23
_LARGEST_TILE = 256
# A smaller number may well be a stride or a window, unless it is the size of a batch.
_LEAST_SIZE, _LEAST_BATCH = 8, 2
# The sizes that code may be written for count as so many times smaller, and so go last.
_RELUCTANCE = 8
_LEAST_GAIN = 0.99
_LEAST_IN_A_GROUP = 4


class _Costing(TorchFunctionMode):  # type: ignore[misc]
    """`elements` are the most that one operator touches."""

    products, elements = 0.0, 0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        returned = function(*args, **kwargs or {})
        given, made = (
            [leaf.numel() for leaf in tree_leaves(tree) if torch.is_tensor(leaf)] for tree in (args, returned)
        )
        name = getattr(function, "__name__", "")
        is_a_product = any(word in name for word in ("mm", "matmul", "linear", "conv", "einsum", "attention"))
        # Exact for a matrix product. A convolution uses each of its inputs some times more.
        products = math.sqrt(math.prod(given[:2]) * sum(made)) * (4 if "conv" in name else 1) * is_a_product
        self.products, self.elements = self.products + products, max(self.elements, sum(given) + sum(made))
        return returned


def _cost(task: Task, params: Params, runs_the_reference: bool) -> float:
    """1 at the limit, and infinite if the task does not take these sizes."""
    try:
        with torch.device("meta"):
            inputs, reference = task.inputs(params, "meta"), task.function(None, params, 0)
            with torch.no_grad(), _Costing() as costing:
                costing.elements = sum(leaf.numel() for leaf in tree_leaves(inputs) if torch.is_tensor(leaf))
                if runs_the_reference:
                    reference(*inputs)
    except Exception:
        return math.inf
    return float(costing.products / _MOST_PRODUCTS + costing.elements / _MOST_ELEMENTS)


def halved(size: int) -> int:
    tile = min(1 << (size // 2).bit_length() - 1, _LARGEST_TILE)
    return size % tile + tile * (size // tile // 2)


def _steps(params: Params, sizes: dict[str, bool]) -> Iterator[Params]:
    """The likeliest to serve come first. Sizes that are equal may have to stay so."""
    large = [name for name in sizes if params[name] >= 2 * (_LEAST_BATCH if "batch" in name else _LEAST_SIZE)]
    for name in sorted(large, key=lambda name: -params[name] / (_RELUCTANCE if sizes[name] else 1)):
        equal = [other for other in large if params[other] == params[name]]
        for together in ([other for other in equal if sizes[other] == sizes[name]], [name], equal):
            for size in dict.fromkeys([halved(params[name]), params[name] // 2]):
                step = {**params, **dict.fromkeys(together, size)}
                yield {**step, **_fewer_groups(step, sizes, size)} if sizes[name] else step


def _fewer_groups(params: Params, names: Collection[str], size: int) -> Params:
    """A norm over groups of one value gives only zeros."""
    counts = {name: params[name] for name in names if "group" in name and params[name] % 2 == 0}
    return {name: count // 2 for name, count in counts.items() if size < _LEAST_IN_A_GROUP * count}


def shrunk(task: Task, params: Params, held: Collection[str]) -> dict[str, int]:
    """The params that must change."""
    sizes = {name: is_fixed for name, is_fixed in task.sizes(params).items() if name not in held}
    # One that depends on values cannot run on shapes alone.
    runs = _cost(task, params, True) < math.inf
    own, cost = params, _cost(task, params, runs)
    while cost > 1:
        costs = ((step, _cost(task, step, runs)) for step in _steps(own, sizes))
        if not (better := next(((step, less) for step, less in costs if less < _LEAST_GAIN * cost), None)):
            break
        own, cost = better
    return {name: size for name, size in own.items() if size != params[name]}
