"""One call of a function of `runner.bench`, or of its reference: forward and, if that is asked for, backward."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from functools import cache
from typing import Any

from runner.spec.errors import Invalid
from runner.usercode.argument_trees import ArgumentTree, named_results
from runner.usercode.arrays import library_of
from runner.usercode.calls import is_torch_module

GRADIENT = "grad_"


def has_a_gradient(value: Any) -> bool:
    return library_of(value) == "torch" and (value.is_floating_point() or value.is_complex())


class FunctionCall:
    """`buffers` has an array for each of those that hold the arguments. `mutated` are those that may change."""

    def __init__(
        self,
        function: Any,
        tree: ArgumentTree,
        buffers: Mapping[str, Any],
        params: Mapping[str, Any],
        mutated: Collection[str],
        goes_backward: bool,
    ) -> None:
        self._function, self.goes_backward = function, goes_backward
        given = {array.name: array.view.of(buffers[array.view.buffer]) for array in tree.arrays}
        wanted = [array for array in tree.arrays if array.needs_grad]
        if goes_backward and not wanted:
            wanted = [array for array in tree.arrays if has_a_gradient(given[array.name])]
        self._leaves = {array.name: given[array.name].detach().requires_grad_() for array in wanted}
        for array in wanted:
            leaf = self._leaves[array.name]
            given[array.name] = _no_leaf().apply(leaf) if array.view.buffer in mutated else leaf
        self._mutated = {array.name: array.view for array in wanted if array.view.buffer in mutated}
        self._call, self._outputs = tree.call(function, given, params), dict[str, Any]()

    def forward(self) -> dict[str, Any]:
        """The results, by name."""
        is_for_inference = is_torch_module(self._function) and not self.goes_backward
        with _torch().no_grad() if is_for_inference else nullcontext():
            self._outputs = named_results(self._call())
        return self._outputs

    def backward(self, incoming: Mapping[str, Any], expected: Collection[str] = ()) -> dict[str, Any]:
        """The results, and the gradients. Those of parameters take the `expected` names, if they have others."""
        outputs = {
            name: output
            for name, output in self._outputs.items()
            if GRADIENT + name in incoming and getattr(output, "requires_grad", False)
        }
        if not outputs:
            raise Invalid(
                "backward=True, but no result records a gradient: "
                "a kernel needs a torch.autograd.Function or a custom_op that gives its backward pass"
            )
        leaves = {GRADIENT + name: leaf for name, leaf in self._leaves.items()}
        leaves |= self._parameters([name for name in expected if name.startswith(GRADIENT) and name not in leaves])
        given = [incoming[GRADIENT + name].to(output.dtype).reshape(output.shape) for name, output in outputs.items()]
        gradients = _torch().autograd.grad([*outputs.values()], [*leaves.values()], given, materialize_grads=True)
        return self._outputs | dict(zip(leaves, gradients, strict=True))

    def became_gradients(self, results: Mapping[str, Any]) -> tuple[str, ...]:
        """The mutated arguments whose gradients lie in their own memory."""
        gradients = {name: results[GRADIENT + name] for name in self._mutated if self.goes_backward}
        return tuple(name for name, own in gradients.items() if own.data_ptr() == self._leaves[name].data_ptr())

    def overwritten(self, buffers: Mapping[str, Any], names: Collection[str], results: Mapping[str, Any]) -> Any:
        """The buffers as they would be if those arguments had become their gradients."""
        views = {name: self._mutated[name] for name in names}
        copies = {view.buffer: buffers[view.buffer].clone() for view in views.values()}
        for name, view in views.items():
            view.of(copies[view.buffer]).copy_(results[GRADIENT + name])
        return {**buffers, **copies}

    def _parameters(self, expected: list[str]) -> dict[str, Any]:
        named = self._function.named_parameters() if is_torch_module(self._function) else ()
        own = {
            GRADIENT + name.replace("_orig_mod.", "").replace(".", "_"): parameter
            for name, parameter in named
            if parameter.requires_grad
        }
        is_renamed = len(own) == len(expected) and own.keys() != set(expected)
        return dict(zip(expected, own.values(), strict=True)) if is_renamed else own


def _torch() -> Any:
    import torch

    return torch


@cache
def _no_leaf() -> Any:
    """The same memory as the result of an operator, since autograd lets nothing change a leaf in place."""
    methods = {"forward": staticmethod(lambda _, leaf: leaf.data), "backward": staticmethod(lambda _, given: given)}
    return type("NoLeaf", (_torch().autograd.Function,), methods)
