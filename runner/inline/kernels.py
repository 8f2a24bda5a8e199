"""Kernels that a Python call describes: as a dict of the YAML's fields."""

import inspect
import itertools
import os
import re
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from runner.config.composer import Composer
from runner.config.kernel_files import Given, KernelFiles
from runner.config.overrides import Overrides
from runner.inline.places import place_of
from runner.spec.errors import ConfigError, abbreviated
from runner.spec.kernel import Kernel
from runner.spec.language.fields import listed
from runner.spec.plan import Function
from runner.sweep.provenance import to_yaml
from runner.usercode.calls import signature_of
from runner.usercode.pickling import pickled

_NAMING_STEPS = ("python", "launch", "call")


class InlineKernel:
    """Its functions are pickled as they are when it is made, unless they are among the `known`, which go by id."""

    def __init__(
        self, described: Mapping[str, Any], is_bench: bool = False, known: dict[int, Given] | None = None
    ) -> None:
        self._folder, self._is_bench, self._known = Path.cwd(), is_bench, {} if known is None else known
        self._given: dict[str, Given] = {}
        self._fields = self._plain(described)
        name, step = self._fields.pop("name", None), _first_step(described)
        self.name = str(name or (step is not None and name_of(step)) or "inline")
        # Whoever gives a name says by it which kernel this is.
        self._defined_in = "Python" if name else place_of(step if callable(step) else _file_of(self._fields, step))
        if not re.fullmatch(r"\w[\w.+ -]*", self.name):
            raise ConfigError(f"'{abbreviated(self.name)}' cannot name a kernel: use letters, digits, _ and -")

    def _plain(self, value: Any) -> Any:
        """As a YAML file would hold it."""
        if isinstance(value, Mapping):
            return {str(key): self._plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._plain, value))
        if value is None or type(value) in (str, bool, int, float):
            return value
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, type) and hasattr(value, "dtype"):
            return value.__name__
        if callable(value):
            return self._placeholder(value)
        return value.tolist() if hasattr(value, "tolist") else str(value).removeprefix("torch.")

    def _placeholder(self, function: Callable[..., Any]) -> str:
        name = name_of(function)
        if inspect.isclass(function):
            raise ConfigError(f"{name} is a class: give an instance, as in {name}()")
        if id(function) not in self._known:
            self._known[id(function)] = Given(
                Function(self._folder, name, pickled(function, name)), signature_of(function)
            )
        given = self._known[id(function)]
        others = [placeholder for placeholder, other in self._given.items() if other is not given]
        self._given[placeholder := _unused(f"<function {name}", others, ">")] = given
        return placeholder

    def kernel(self, name: str, overrides: Sequence[str]) -> Kernel:
        fields, folders = (
            self._composed(name, overrides) if overrides or "defaults" in self._fields else (self._fields, [])
        )
        files = KernelFiles([self._folder, *folders], self._given, lambda other: Composer().kernel(other))
        try:
            return Kernel(name, fields, self._folder, files, self._defined_in, is_bench=self._is_bench)
        except ConfigError as error:
            raise ConfigError(f"{name}: {error}") from None

    def _composed(self, name: str, overrides: Sequence[str]) -> tuple[dict[str, Any], list[Path]]:
        with tempfile.TemporaryDirectory() as folder:
            # Hydra would take ${ in C++ for an interpolation.
            code = {key: value for key, value in self._fields.items() if key == "code"}
            file = Path(folder, "kernel.yaml")
            file.write_text(to_yaml({key: self._fields[key] for key in self._fields if key not in code}), "utf-8")
            composer, served_as = Composer().serving(str(file))
            fields, folders = composer.kernel_fields(served_as, overrides, name)
        return code | fields, folders


def name_of(function: object) -> str:
    if isinstance(function, str):
        return re.sub(r"\W.*", "", function.rpartition(":")[2], flags=re.DOTALL)
    if isinstance(function, partial):
        return name_of(function.func)
    # An autograd.Function goes by its own name.
    if getattr(function, "__name__", "") == "apply" and inspect.isclass(owner := getattr(function, "__self__", None)):
        return owner.__name__
    if type(function).__name__ == "CustomOpDef":
        return str(vars(function)["_name"])
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def _first_step(described: Mapping[str, Any]) -> Any:
    """The function of the first that has one: an object, or its name."""
    steps = described.get("steps")
    mappings = [step for step in steps if isinstance(step, Mapping)] if isinstance(steps, list | tuple) else []
    return next((step[kind] for step in mappings for kind in _NAMING_STEPS if kind in step), None)


def _file_of(fields: Mapping[str, Any], step: object) -> str:
    """The one that holds the step's function, or an empty text."""
    python_file = re.fullmatch(r"(.*\.py):\w+", str(step))
    return python_file[1] if python_file else str(next(iter(listed(fields.get("source") or "")), ""))


def _unused(name: str, taken: Collection[str], ending: str = "") -> str:
    names = (f"{name}_{number}{ending}" if number > 1 else name + ending for number in itertools.count(1))
    return next(candidate for candidate in names if candidate not in taken)


def overrides_of(keys: Mapping[str, Any], sweeping: bool) -> Overrides:
    """Those of a Python call, whose `kernel` may be a dict or a list with dicts in it."""
    given = keys.get("kernel")
    is_list = sweeping and isinstance(given, list | tuple)
    kernels: list[Any] = list(keys["kernel"]) if is_list else [given]
    inline = {}
    for place, kernel in enumerate(kernels):
        if isinstance(made := InlineKernel(kernel) if isinstance(kernel, Mapping) else kernel, InlineKernel):
            kernels[place] = name = _unused(made.name, [other for other in kernels if isinstance(other, str)])
            inline[name] = partial(made.kernel, name)
    named = {"kernel": kernels if sweeping else kernels[0]} if inline else {}
    overrides = Overrides.from_arguments({**keys, **named}, sweeping)
    overrides.inline = inline
    return overrides
