"""A kernel's checked description: every name that it uses is defined and every file that it names was found."""

import copy
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import ConfigError, suggestion
from runner.spec.language import snippets
from runner.spec.language.names import ANY_DIMS, BUILT_IN_NAMES, YIELDING_NAMES, NameCheck, check_no_cycle
from runner.spec.language.values import ParamValue, is_path
from runner.spec.plan import Function, InputShapes
from runner.spec.schema import BufferSpec, is_npy, parse_kernel_spec
from runner.spec.settings import GENERATORS
from runner.spec.step_specs import check_steps


class Files(Protocol):
    """Finds what the field `where` means, or raises a ConfigError."""

    def path(self, where: str, written: str, is_folder: bool = False) -> Path: ...

    def function(self, where: str, written: str) -> Function: ...

    def parameters(self, function: Function) -> Collection[str]:
        """As far as can be told without running anything."""

    def holding(self, code: str) -> Path: ...

    def kernel(self, where: str, written: str) -> "Kernel": ...

    def functions_of_tensors(self, source: Path, include: Sequence[Path]) -> Collection[str]:
        """The C++ functions that take PyTorch's tensors."""


@dataclass(frozen=True)
class OfATask:
    """`held` are the params that were asked for, which no shrinking changes."""

    held: frozenset[str]
    lacks_negative_values: bool
    is_a_candidate: bool


class Kernel:
    """`folder` holds its YAML file, and `takes` the keys that have an effect on it.

    `defined_in` tells it from other kernels of its name, and stays the same when it is edited.
    One that `is_bench` has one Python function for its steps, and its `inputs` gives that function's arguments.
    """

    def __init__(
        self,
        name: str,
        fields: Mapping[str, Any],
        folder: Path,
        files: Files,
        defined_in: str,
        file: Path | None = None,
        is_bench: bool = False,
        task: OfATask | None = None,
    ) -> None:
        self.name, self.folder, self.file, self.is_bench = name, folder, file, is_bench
        self.fields, self.defined_in, self.task = fields, defined_in, task
        self.spec = spec = parse_kernel_spec(fields, is_bench)
        self.sources = tuple(files.path("source", source) for source in spec.source)
        self.units = tuple(files.path("units", unit) for unit in spec.units)
        self.include = tuple(files.path("include", folder, is_folder=True) for folder in spec.include)
        self.code = files.holding(spec.code) if spec.code else None
        # The source of each function that takes PyTorch's tensors.
        self.of_tensors = {
            name: source
            for source in filter(None, (*self.sources, self.code))
            for name in files.functions_of_tensors(source, self.include)
        }
        self.functions = {
            field: files.function(field, text)
            for field in ("inputs", "reference", "finish", "check", "cpu")
            if (text := getattr(spec, field))
        }
        self.input_files: dict[str, Path | Function] = {
            name: (files.path if is_npy(buffer.init) else files.function)(f"buffers.{name}.init", buffer.init)
            for name, buffer in spec.buffers.items()
            if isinstance(buffer.init, str) and buffer.init not in GENERATORS
        }
        self.shapes: InputShapes | None = None
        names = self._check_names()
        self.uses = {name: self._usable(files.kernel(where, name), where, given) for where, name, given in names.uses}
        if (names.needs_source or not (names.python or self.uses)) and not (self.sources or self.code):
            raise ConfigError("source: Field required, unless the work is done by python steps or other kernels")
        self.step_functions = {text: files.function(where, text) for text, where in names.python.items()}
        for text, function in self.step_functions.items():
            names.use(text, *(name for name in files.parameters(function) if name in self.known))
        self.takes = names.takes | ({"dtype", "init", "layout"} if is_bench else {"dtype"} if spec.dtypes else set())
        self.takes |= {key for other in self.uses.values() for key in other.takes & {"dtype", "cache"}}
        self._used = names.used

    def _usable(self, other: "Kernel", where: str, given: Iterable[str]) -> "Kernel":
        if other.spec.inputs:
            raise ConfigError(f"{where}: {other.name} loads its own data with inputs, so no other kernel can use it")
        for name in set(given) - (settable := {*other.spec.params, *other.spec.let}):
            raise ConfigError(f"{where}.params: {other.name} has no param '{name}'; {suggestion(name, settable)}")
        for name, buffer in other.spec.buffers.items():
            if buffer.role != "scratch" and name not in self.spec.buffers and not self.spec.inputs:
                raise ConfigError(f"{where}: {other.name} works on the buffer '{name}', which this kernel lacks")
        return other

    @property
    def with_used(self) -> list["Kernel"]:
        """Itself, and each kernel that it may use at some point."""
        return [self, *(kernel for other in self.uses.values() for kernel in other.with_used)]

    @property
    def awaits_inputs(self) -> bool:
        return bool(self.spec.inputs and not self.shapes)

    def given(self, shapes: InputShapes) -> "Kernel":
        """With the buffers and the names that its `inputs` returned, and any that its function returned."""
        kernel, returned = copy.copy(self), {}
        for name, (dtype, shape) in shapes.arrays.items():
            declared = self.spec.buffers.get(name) or BufferSpec(role="inout" if name in shapes.mutated else "in")
            if not declared.is_input or "init" in declared.model_fields_set:
                raise ConfigError(f"buffers.{name}: inputs returns it, so it is in or inout, and has no init")
            found: dict[str, Any] = {"dtype": dtype.value, "shape": list(shape)}
            returned[name] = declared.model_copy(
                update={key: found[key] for key in found.keys() - declared.model_fields_set}
            )
        others = {name: buffer for name, buffer in self.spec.buffers.items() if name not in returned}
        for name, (dtype, shape) in (shapes.outputs or {}).items():
            others[name] = BufferSpec(role="out", dtype=dtype.value, shape=list(shape))
        for name, (dtype, shape) in shapes.gradients.items():
            # A backward pass may work in it.
            others[name] = BufferSpec(role="scratch", dtype=dtype.value, shape=list(shape), init="normal")
        kernel.spec, kernel.shapes = self.spec.model_copy(update={"buffers": returned | others}), shapes
        kernel._check_names()
        return kernel

    @property
    def all_functions(self) -> list[Function]:
        inits = (source for source in self.input_files.values() if isinstance(source, Function))
        return [*self.functions.values(), *self.step_functions.values(), *inits]

    def data_params(self, params: Iterable[tuple[str, ParamValue]]) -> str | None:
        """Those that choose what `inputs` loads, and so the problem: paths, and any that no expression uses."""
        chosen = [f"{name}={value}" for name, value in params if is_path(value) or name not in self._used]
        return " ".join(chosen) if chosen and self.spec.inputs else None

    def _check_names(self) -> NameCheck:
        spec, self.known = self.spec, self._declared_names()
        has_launch = any(step.has_grid for step in (*spec.steps, *spec.setup))
        names = NameCheck(self.known, spec.buffers, has_launch, self.awaits_inputs)
        self._check_fields(names)
        for field in ("setup", "steps", "teardown"):
            check_steps(getattr(spec, field), names, field)
        return names

    @property
    def flags(self) -> list[str]:
        """One word each. Spaces within {...} belong to the expression."""
        protected = (snippets.fill_braces(flag, lambda text: shlex.quote(f"{{{text}}}")) for flag in self.spec.flags)
        return [word for flag in protected for word in shlex.split(flag)]

    def _declared_names(self) -> frozenset[str]:
        spec = self.spec
        owners = dict.fromkeys(BUILT_IN_NAMES, "a built-in name")
        dims = [*ANY_DIMS, "shape", "ndim"] if spec.dims is None else spec.dims
        if dims == ["size"]:
            dims = []
        # What `inputs` returns may settle a dim.
        numbers = [
            name for name in (self.shapes.numbers if self.shapes else ()) if name not in (*(spec.dims or ()), "size")
        ]
        declared: dict[str, Iterable[str]] = {"dims": dims, "params": spec.params, "let": spec.let}
        declared |= {"choose": spec.chosen_names, "inputs": numbers, "buffers": spec.buffers}
        for field, names in declared.items():
            for name in names:
                if name in owners:
                    raise ConfigError(f"{field}: '{name}' is already {owners[name]}")
                owners[name] = f"a name under {field}"
        return frozenset({*DTYPE_NAMES, *YIELDING_NAMES, *owners} - set(spec.buffers))

    def _check_fields(self, names: NameCheck) -> None:
        spec = self.spec
        for field, named in (("let", spec.let), ("defines", spec.defines)):
            for name, expression in named.items():
                names.use(f"{field}.{name}", expression)
        check_no_cycle(spec.let)
        for name, table in spec.choose.items():
            names.use(f"choose.{name}.least", table.least)
            for row, cells in table.among.items():
                names.use(f"choose.{name}.among.{row}", *cells.values())
        names.use("require", *spec.require)
        names.use("bytes", spec.bytes)
        names.use("flops", spec.flops)
        names.use("computes_in", spec.computes_in)
        names.use("tolerance", *(spec.tolerance.terms if spec.tolerance else ()))
        try:
            flags = self.flags
        except ValueError as error:
            raise ConfigError(f"flags: {error}") from None
        for flag in flags:
            snippets.fill_braces(flag, names.use_in_text("flags"))
        for name, buffer in spec.buffers.items():
            names.use(f"buffers.{name}.dtype", buffer.dtype)
            names.use(f"buffers.{name}.shape", *(buffer.shape or ()))
            names.use(f"buffers.{name}.tolerance", *(buffer.tolerance.terms if buffer.tolerance else ()))
            if isinstance(buffer.init, tuple):
                names.use(f"buffers.{name}.init", *buffer.init[1])
            if buffer.is_input and name not in self.input_files and not isinstance(buffer.init, int | float):
                names.takes.add("init")
        has_output = self.is_bench or any(buffer.role in ("out", "inout") for buffer in spec.buffers.values())
        if spec.reference and not has_output:
            raise ConfigError("buffers: none has the role out or inout, so the reference has nothing to check")
        if spec.default.dtype and spec.dtypes and spec.default.dtype not in spec.dtypes:
            raise ConfigError(f"default.dtype: {spec.default.dtype} is not among dtypes")
