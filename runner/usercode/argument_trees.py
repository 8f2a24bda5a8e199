"""For `runner.bench`: turns a function's arguments into buffers and back, and names its results."""

import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.backends.protocol import Array
from runner.spec.dtypes import DTYPE_NAMES, DType
from runner.spec.errors import Invalid
from runner.spec.plan import InputShapes
from runner.spec.settings import Settings
from runner.usercode.arrays import Order, converted, host_array, library_of, order_of, restored
from runner.usercode.calls import is_torch_module, signature_of


@dataclass(frozen=True)
class ArrayArgument:
    """An array among the arguments. Its buffer has its dims in the `order` of its strides."""

    buffer: str
    library: str
    order: Order
    needs_grad: bool


@dataclass(frozen=True)
class ArgumentTree:
    """`arguments` is a list or a dict, with an ArrayArgument for each array. `cast` is the dtype that was asked for."""

    arguments: Any
    cast: DType | None

    @classmethod
    def of(cls, shapes: InputShapes | None) -> "ArgumentTree | None":
        """None unless they are for `runner.bench`."""
        return pickle.loads(shapes.argument_tree) if shapes and shapes.argument_tree else None

    @property
    def libraries(self) -> set[str]:
        return {leaf.library for _, leaf in _leaves(self.arguments, "") if isinstance(leaf, ArrayArgument)}

    def library(self, asked: str) -> str:
        """Whose arrays the function is given."""
        return "cupy" if "cupy" in self.libraries else asked

    def adapted(self, function: Any) -> Any:
        """A torch.nn.Module takes the dtype that was asked for, and records no gradients."""
        if not is_torch_module(function):
            return function
        import torch

        if self.cast and not self.cast.is_integer:
            function.to(getattr(torch, self.cast.value))
        return torch.no_grad()(function.__call__)

    def params_for(self, function: Callable[..., Any], settings: Settings) -> dict[str, Any]:
        """Those that it names, and that the arguments leave open."""
        names = list(signature_of(function).parameters)
        left = set(names) - set(self.arguments) if isinstance(self.arguments, dict) else names[len(self.arguments) :]
        return {name: value for name, value in settings.params if name in left}

    def call(
        self, function: Callable[..., Any], array_for: Callable[[ArrayArgument], Any], params: Mapping[str, Any]
    ) -> Callable[[], Any]:
        def filled(_: str, value: object) -> object:
            if not isinstance(value, ArrayArgument):
                return value
            array = restored(array_for(value), value.order) if value.order else array_for(value).reshape(())
            return array.requires_grad_() if value.needs_grad else array

        given = _mapped(self.arguments, "", filled)
        return lambda: function(**given, **params) if isinstance(given, dict) else function(*given, **params)


def _mapped(tree: Any, name: str, change: Callable[[str, Any], Any]) -> Any:
    if isinstance(tree, Mapping):
        return {key: _mapped(branch, f"{name}_{key}", change) for key, branch in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)(_mapped(branch, f"{name}_{place}", change) for place, branch in enumerate(tree))
    return change(name, tree)


def _leaves(tree: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(tree, Mapping | list | tuple):
        for key, branch in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from _leaves(branch, f"{name}_{key}")
    elif tree is not None:
        yield name, tree


def taken_apart(returned: object, cast: DType | None, origin: object) -> tuple[dict[str, Array], bytes]:
    """The arrays by their buffers' names, and the pickled ArgumentTree."""
    arrays: dict[str, Array] = {}

    def as_an_argument(name: str, value: Any) -> object:
        if not (library := library_of(value)):
            return value
        order = order_of(value)
        array = np.atleast_1d(host_array(value).transpose(order))
        is_real = array.dtype.name in DTYPE_NAMES and DTYPE_NAMES[array.dtype.name].kind == "f"
        arrays[name] = converted(array, cast, origin, name) if cast and is_real else array
        return ArrayArgument(name, library, order, getattr(value, "requires_grad", False))

    if not isinstance(returned, Mapping):
        returned = list(returned) if isinstance(returned, list | tuple) else [returned]
    arguments = ArgumentTree(_mapped(returned, "input", as_an_argument), cast)
    if not arrays:
        raise Invalid(f"{origin} must return a list or a dict with at least one array or tensor in it")
    try:
        return arrays, pickle.dumps(arguments)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise Invalid(f"{origin} may return only arrays, tensors and plain values: {error}") from None


def named_results(returned: object) -> dict[str, Any]:
    results = dict(_leaves(returned, "output"))
    return {"output": next(iter(results.values()))} if len(results) == 1 else results
