"""For `runner.bench`: turns a function's arguments into buffers and back, and names its results."""

import math
import pickle
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.spec.dtypes import DTYPE_NAMES, DType
from runner.spec.errors import Invalid, suggestion
from runner.spec.plan import InputShapes
from runner.spec.settings import Settings
from runner.spec.units import Shape
from runner.usercode.arrays import converted, library_of
from runner.usercode.calls import signature_of
from runner.usercode.device_arrays import Held, on_host
from runner.usercode.layouts import View, laid_out, stored


@dataclass(frozen=True)
class ArrayArgument:
    name: str
    view: View
    library: str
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
    def arrays(self) -> list[ArrayArgument]:
        return _arrays_in(self.arguments)

    @property
    def largest(self) -> tuple[str, Shape]:
        """The buffer and the shape of the largest array."""
        view = max((array.view for array in self.arrays), key=lambda view: math.prod(view.shape))
        return view.buffer, view.shape or (1,)

    @property
    def libraries(self) -> set[str]:
        return {array.library for array in self.arrays}

    def library(self, asked: str) -> str:
        """Whose arrays the function is given."""
        return "cupy" if "cupy" in self.libraries else asked

    def params_for(self, function: Callable[..., Any], settings: Settings) -> dict[str, Any]:
        """Those that it names, and that the arguments leave open."""
        names = list(signature_of(function).parameters)
        left = set(names) - set(self.arguments) if isinstance(self.arguments, dict) else names[len(self.arguments) :]
        return {name: value for name, value in settings.params if name in left}

    def buffers_of(self, chosen: Sequence[str | int], function: Callable[..., Any]) -> tuple[str, ...]:
        """Those that hold some arguments, which are given by their positions or by the function's names for them."""
        by_name = self.arguments
        if not isinstance(by_name, dict):
            by_name = dict(zip(signature_of(function).parameters, self.arguments, strict=False))
        listed = list(self.arguments.values() if isinstance(self.arguments, dict) else self.arguments)
        known = {**by_name, **dict(enumerate(listed, -len(listed))), **dict(enumerate(listed))}
        for key in chosen:
            if not _arrays_in(known.get(key)):
                names = [name for name, argument in by_name.items() if _arrays_in(argument)]
                hint = suggestion(key, names) if isinstance(key, str) else f"there are {len(listed)}, counted from 0"
                raise Invalid(f"mutates: {key!r} is no array among the arguments; {hint}")
        return tuple(dict.fromkeys(array.view.buffer for key in chosen for array in _arrays_in(known[key])))

    def call(
        self, function: Callable[..., Any], arrays: Mapping[str, Any], params: Mapping[str, Any]
    ) -> Callable[[], Any]:
        """`arrays` has one for each ArrayArgument, by its name."""
        given = _mapped(
            self.arguments, "", lambda _, leaf: arrays[leaf.name] if isinstance(leaf, ArrayArgument) else leaf
        )
        return lambda: function(**given, **params) if isinstance(given, dict) else function(*given, **params)


def _arrays_in(tree: Any) -> list[ArrayArgument]:
    return [leaf for _, leaf in _leaves(tree, "") if isinstance(leaf, ArrayArgument)]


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


def _in_another_layout(arrays: Mapping[str, Any], layout: str) -> dict[str, Any]:
    kind, _, position = layout.partition(":")
    if position and int(position) >= len(arrays):
        raise Invalid(f"layout={layout}: there are only {len(arrays)} arrays among the arguments, counted from 0")
    chosen: Collection[str] = [list(arrays)[int(position)]] if position else arrays
    return {name: laid_out(array, kind) if name in chosen else array for name, array in arrays.items()}


def taken_apart(
    returned: Any, cast: DType | None, layout: str | None, origin: object, keep: Callable[[Any], Held]
) -> tuple[dict[str, Held], bytes]:
    """The arrays by their buffers' names, and the pickled ArgumentTree."""
    if not isinstance(returned, Mapping):
        returned = list(returned) if isinstance(returned, list | tuple) else [returned]
    if not (arrays := {name: leaf for name, leaf in _leaves(returned, "input") if library_of(leaf)}):
        raise Invalid(f"{origin} must return a list or a dict with at least one array or tensor in it")
    buffers, views = stored(_in_another_layout(arrays, layout) if layout else arrays, keep)
    for name, values in buffers.items():
        if cast and (own := DTYPE_NAMES.get(values.dtype.name)) and own.kind == "f" and own is not cast:
            buffers[name] = converted(on_host(values), cast, origin, name)

    def as_an_argument(name: str, value: Any) -> object:
        if not (library := library_of(value)):
            return value
        return ArrayArgument(name, views[name], library, getattr(value, "requires_grad", False))

    try:
        return buffers, pickle.dumps(ArgumentTree(_mapped(returned, "input", as_an_argument), cast))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise Invalid(f"{origin} may return only arrays, tensors and plain values: {error}") from None


def named_results(returned: object) -> dict[str, Any]:
    # A lambda that launches a Triton kernel returns its handle.
    results = {name: leaf for name, leaf in _leaves(returned, "output") if type(leaf).__name__ != "CompiledKernel"}
    return {"output": next(iter(results.values()))} if len(results) == 1 else results
