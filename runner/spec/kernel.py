"""A kernel's checked description: every name that it uses is defined and every file that it names exists."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import ConfigError, suggestion
from runner.spec.language import expressions, snippets
from runner.spec.language.expressions import Expression, ExpressionError
from runner.spec.plan import Function
from runner.spec.schema import StepSpec, ToleranceSpec, parse_kernel_spec
from runner.spec.settings import GENERATORS

BLOCK_NAMES = frozenset({"block", "block_x", "block_y", "block_z"})
GRID_NAMES = frozenset({"grid", "grid_x", "grid_y", "grid_z"})
ANY_DIMS = ("nz", "ny", "nx")
_BUILT_IN_NAMES = BLOCK_NAMES | GRID_NAMES | {"size", "dtype", "itemsize", "sm_count", "cc", "true", "false"}


class Kernel:
    """`folders` are where relative paths are tried, in order. `takes` holds the keys that have an effect."""

    def __init__(self, name: str, fields: Mapping[str, Any], folders: Sequence[Path]) -> None:
        self.name = name
        self.fields = fields
        self.spec = spec = parse_kernel_spec(fields)
        self._folders = folders
        self.sources = tuple(self._locate("source", source) for source in spec.source)
        self.include = tuple(self._locate("include", folder, is_folder=True) for folder in spec.include)
        self.functions = {
            field: self._function(field, text)
            for field in ("reference", "finish", "check", "cpu")
            if (text := getattr(spec, field))
        }
        self.input_files = {
            name: self._input_file(f"buffers.{name}.init", buffer.init)
            for name, buffer in spec.buffers.items()
            if isinstance(buffer.init, str) and buffer.init not in GENERATORS
        }
        self.known = self._declared_names()
        self.takes: set[str] = {"dtype"} if spec.dtypes else set()
        self._has_launch = any(step.launch for step in self._all_steps([*spec.steps, *spec.setup]))
        self._check_fields()
        for field in ("setup", "steps", "teardown"):
            self._check_steps(field, getattr(spec, field), frozenset())

    @property
    def flags(self) -> list[str]:
        """One word each. Spaces within {...} belong to the expression."""
        protected = (snippets.fill_flag(flag, lambda text: shlex.quote(f"{{{text}}}")) for flag in self.spec.flags)
        return [word for flag in protected for word in shlex.split(flag)]

    def _locate(self, where: str, relative: str, is_folder: bool = False) -> Path:
        candidates = [folder / Path(relative.replace("\\", "/")).expanduser() for folder in self._folders]
        for path in candidates:
            if path.is_dir() if is_folder else path.is_file():
                return path.resolve()
        tried = ", ".join(dict.fromkeys(map(str, candidates)))
        raise ConfigError(f"{where}: there is no {'folder' if is_folder else 'file'} '{relative}' (tried {tried})")

    def _function(self, where: str, text: str) -> Function:
        path, _, name = text.rpartition(":")
        return Function(self._locate(where, path), name)

    def _input_file(self, where: str, text: str) -> Function | Path:
        return self._locate(where, text) if text.endswith(".npy") else self._function(where, text)

    def _declared_names(self) -> frozenset[str]:
        spec = self.spec
        owners = dict.fromkeys(_BUILT_IN_NAMES, "a built-in name")
        dims = [*ANY_DIMS, "shape", "ndim"] if spec.dims is None else spec.dims
        if dims == ["size"]:
            dims = []
        for field, names in (("dims", dims), ("params", spec.params), ("let", spec.let), ("buffers", spec.buffers)):
            for name in names:
                if name in owners:
                    raise ConfigError(f"{field}: '{name}' is already {owners[name]}")
                owners[name] = f"a name under {field}"
        return frozenset({*DTYPE_NAMES, *owners} - set(spec.buffers))

    def _all_steps(self, steps: Sequence[StepSpec]) -> Iterator[StepSpec]:
        for step in steps:
            yield step
            yield from self._all_steps(step.steps)

    def _use(self, where: str, *used: Expression | None, local: frozenset[str] = frozenset()) -> None:
        """Checks expressions and notes the keys that they take. `local` names are the enclosing step's own."""
        for expression in used:
            if expression is None:
                continue
            try:
                names = expressions.names_in(expression)
                if not names:
                    expressions.evaluate(expression, DTYPE_NAMES.__getitem__)
            except ExpressionError as error:
                raise ConfigError(f"{where}: {error}") from None
            for name in sorted(names - local - self.known):
                hint = suggestion(name, (self.known - set(DTYPE_NAMES)) | local | set(self.spec.buffers))
                if name in self.spec.buffers:
                    hint = "a buffer can only be an argument"
                raise ConfigError(f"{where}: unknown name '{name}' in '{expression}'; {hint}")
            names -= local
            if names & BLOCK_NAMES:
                self.takes.add("block")
            if names & {"dtype", "itemsize"}:
                self.takes.add("dtype")
            if names & GRID_NAMES and not self._has_launch:
                self.takes.add("grid")

    def _use_text(self, where: str, local: frozenset[str] = frozenset()) -> snippets.Substitute:
        def use(expression: str) -> str:
            self._use(where, expression, local=local)
            return expression

        return use

    def _use_tolerance(self, where: str, tolerance: ToleranceSpec | None) -> None:
        if tolerance:
            self._use(where, *tolerance.terms)

    def _use_buffers(self, where: str, *names: str) -> None:
        for name in names:
            if name not in self.spec.buffers:
                raise ConfigError(f"{where}: unknown buffer '{name}'; {suggestion(name, self.spec.buffers)}")

    def _check_fields(self) -> None:
        spec = self.spec
        for field, named in (("let", spec.let), ("defines", spec.defines)):
            for name, expression in named.items():
                self._use(f"{field}.{name}", expression)
        self._use("require", *spec.require)
        self._use("bytes", spec.bytes)
        self._use("flops", spec.flops)
        self._use_tolerance("tolerance", spec.tolerance)
        try:
            flags = self.flags
        except ValueError as error:
            raise ConfigError(f"flags: {error}") from None
        for flag in flags:
            snippets.fill_flag(flag, self._use_text("flags"))
        for name, buffer in spec.buffers.items():
            self._use(f"buffers.{name}.dtype", buffer.dtype)
            self._use(f"buffers.{name}.shape", *(buffer.shape or ()))
            self._use_tolerance(f"buffers.{name}.tolerance", buffer.tolerance)
            if isinstance(buffer.init, tuple):
                self._use(f"buffers.{name}.init", *buffer.init[1])
            if buffer.role in ("in", "inout") and name not in self.input_files:
                self.takes.add("init")
        if not any(buffer.role in ("out", "inout") for buffer in spec.buffers.values()) and spec.reference:
            raise ConfigError("buffers: none has the role out or inout, so the reference has nothing to check")
        if spec.default.dtype and spec.dtypes and spec.default.dtype not in spec.dtypes:
            raise ConfigError(f"default.dtype: {spec.default.dtype} is not among dtypes")

    def _check_steps(self, field: str, steps: Sequence[StepSpec], local: frozenset[str]) -> None:
        for index, step in enumerate(steps):
            where = f"{field}[{index}]"
            self._use(where, step.when, step.repeat, local=local)
            self._use_buffers(where, *filter(None, (step.zero, *(step.copy_ or ()), *(step.swap or ()))))
            self._check_steps(f"{where}.steps", step.steps, local | {"i"})
            own = self._check_launch_shape(where, step, local) if step.launch else local
            try:
                if entry := step.launch or step.call:
                    snippets.fill_template(entry, self.known | own, self._use_text(where, own))
                for argument in step.args:
                    pointer = None if argument is None else snippets.split_pointer(argument, self.spec.buffers)
                    self._use(f"{where}.args", pointer[1] if pointer else argument, local=own)
            except ExpressionError as error:
                raise ConfigError(f"{where}: {error}") from None

    def _check_launch_shape(self, where: str, step: StepSpec, local: frozenset[str]) -> frozenset[str]:
        """Returns the names that are the step's own in its other fields."""
        self._use(f"{where}.block", *(step.block or ["block"]), local=local)
        self._use(f"{where}.grid", *(step.grid or ()), local=local | BLOCK_NAMES)
        if step.grid_stride or any(expressions.names_in(part) & GRID_NAMES for part in step.grid or ()):
            self.takes.add("grid")
        if step.cache is None:
            self.takes.add("cache")
        own = local | BLOCK_NAMES | GRID_NAMES
        self._use(f"{where}.shared", step.shared, local=own)
        return own
