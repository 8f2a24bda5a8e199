"""A definition with its workloads, of SOL-ExecBench or flashinfer-bench, as a task. Each workload is a row."""

import importlib
import inspect
import math
import sys
from collections.abc import Callable, Collection, Mapping
from itertools import chain, repeat
from pathlib import Path
from types import ModuleType
from typing import Any

from simpleeval import InvalidExpression, simple_eval

from runner.files.paths import seen_from_here
from runner.spec.dtypes import DTYPE_NAMES
from runner.spec.errors import ConfigError, Invalid, Skipped
from runner.spec.language.names import ANY_DIMS, BUILT_IN_NAMES
from runner.spec.plan import Tolerance
from runner.toolchain.cache import cached
from runner.usercode.imports import FromSource
from runner.usercode.reads import note_read
from runner.usercode.tasks.definitions import (
    CompileOptions,
    ConstAxis,
    Definition,
    ExprAxis,
    ScalarInput,
    Solution,
    StoredInput,
    TensorSpec,
    VarAxis,
    Workload,
    checked,
    read_json,
    read_solution,
    read_workloads,
)
from runner.usercode.tasks.task import Params, Task

_WORKLOAD = "workload"
_IN_PYTHON, _IN_CPP = ("python", "pytorch", "triton"), ("cuda", "cuda_cpp", "cpp", "cublas")
_PACKAGE = "runner_solution"


def _param(axis: str) -> str:
    return f"{axis}_" if axis in (*BUILT_IN_NAMES, *ANY_DIMS, "shape", "ndim", "seed", "rng", _WORKLOAD) else axis


def _workloads_file(definition: Path, name: str) -> Path:
    """SOL-ExecBench keeps it beside the definition, and flashinfer-bench in a tree beside that of the definitions."""
    beside = [definition.with_suffix(".jsonl"), definition.with_name("workload.jsonl")]
    trees = (folder.with_name("workloads") for folder in definition.parents if folder.name == "definitions")
    others = (file for tree in trees for file in sorted(tree.rglob("*.jsonl")) if file.stem == name)
    if not (found := next((file for file in (*beside, *others) if file.is_file()), None)):
        places = f"workload.jsonl beside it, and no {name}.jsonl under workloads/"
        raise NoWorkloads(f"{seen_from_here(definition)} has no workloads: there is no {places}")
    return found


class NoWorkloads(ConfigError):
    pass


class WorkloadsTask(Task):
    def __init__(self, path: Path, shown: str) -> None:
        self.path, self._definition = path, checked(Definition, read_json(path), shown)
        self.name, self._file = self._definition.name, _workloads_file(path, self._definition.name)
        self._variable = [name for name, axis in self._definition.axes.items() if isinstance(axis, VarAxis)]
        self._is_sols = self._file.parent == path.parent
        for side in ("inputs", "outputs"):
            for name, spec in getattr(self._definition, side).items():
                if unknown := [
                    axis
                    for axis in map(str, spec.shape or ())
                    if not (axis.isdecimal() or axis in self._definition.axes)
                ]:
                    raise ConfigError(f"{shown}: {side}.{name}.shape: {unknown[0]} is not among the axes")
        workloads = read_workloads(self._file)
        for where, workload in workloads.items():
            if lacking := [axis for axis in self._variable if axis not in workload.axes]:
                raise ConfigError(f"{where}: axes: it lacks {lacking[0]}")
        self._own = [
            {_WORKLOAD: at, **{_param(axis): workload.axes[axis] for axis in self._variable}}
            for at, workload in enumerate(workloads.values())
        ]
        self.params = self._own[0]

    def points(self, chosen: Params) -> list[Params]:
        if _WORKLOAD in chosen and chosen[_WORKLOAD] not in range(len(self._own)):
            raise ConfigError(f"params.workload={chosen[_WORKLOAD]}: {self.name} has {len(self._own)}, counted from 0")
        return [{**own, **chosen} for own in self._own if chosen.get(_WORKLOAD, own[_WORKLOAD]) == own[_WORKLOAD]]

    def candidates_among(self, files: Collection[Path]) -> list[Path]:
        solutions = [file for file in files if file.suffix == ".json" and read_solution(file).definition == self.name]
        named = [file for file in files if file.suffix == ".py" and self.name in (file.stem, file.parent.name)]
        return solutions or named

    def name_of(self, candidate: Path) -> str:
        return read_solution(candidate).name if candidate.suffix == ".json" else candidate.stem

    def _workload(self, params: Params) -> Workload:
        """Read again, so that the row depends on the files."""
        note_read(self.path)
        return list(read_workloads(self._file).values())[params[_WORKLOAD]]

    def _axes(self, params: Params) -> dict[str, int]:
        axes = {name: axis.value for name, axis in self._definition.axes.items() if isinstance(axis, ConstAxis)}
        axes |= {axis: params[_param(axis)] for axis in self._variable}
        for name, axis in self._definition.axes.items():
            try:
                axes |= {name: int(simple_eval(axis.expression, names=axes))} if isinstance(axis, ExprAxis) else {}
            except (InvalidExpression, SyntaxError, ArithmeticError) as error:
                raise Invalid(f"{seen_from_here(self.path)}: axes.{name}.expression: {error}") from None
        return axes

    def _check_supported(self) -> None:
        if self._definition.op_type == "sampling":
            raise Skipped("a sampling task is judged by the distribution of many results, which the runner cannot do")
        for spec in (*self._definition.inputs.values(), *self._definition.outputs.values()):
            if spec.dtype not in DTYPE_NAMES:
                raise Skipped(f"the runner has no dtype {spec.dtype}")

    def _reference(self) -> ModuleType:
        return _module_of(_written({"reference.py": self._definition.reference}) / "reference.py")

    def inputs(self, params: Params, device: str) -> list[Any]:
        import torch

        from runner.usercode.tasks import random_inputs

        self._check_supported()
        given, axes, maker = (
            self._workload(params).inputs,
            self._axes(params),
            self._definition.custom_inputs_entrypoint,
        )
        scalars = {name: source.value for name, source in given.items() if isinstance(source, ScalarInput)}
        custom = _defined(self._reference(), maker)(axes | scalars, torch.device(device)) if maker else {}

        def made(name: str, spec: TensorSpec) -> Any:
            source, (shape, dtype) = given.get(name), _shape_and_dtype(spec, axes)
            if isinstance(source, StoredInput):
                return self._stored(name, source, shape, dtype).to(device)
            if source and source.type == "custom" and name not in custom:
                raise Invalid(f"{name} is a custom input, but no custom_inputs_entrypoint returns it")
            if source and source.type != "random":
                return (scalars | custom)[name]
            if spec.shape is None:
                return random_inputs.plain([], dtype).item()
            with torch.device(device):
                if self._is_sols:
                    return random_inputs.by_name(name, spec.description or "", shape, dtype)
                return random_inputs.plain(shape, dtype)

        return [made(name, spec) for name, spec in self._definition.inputs.items()]

    def _stored(self, name: str, source: StoredInput, shape: list[int], dtype: Any) -> Any:
        from safetensors.torch import load_file

        parts = Path(source.path).parts
        places = (root.joinpath(*parts[at:]) for at in range(len(parts)) for root in self._file.parents)
        if not (file := next((place for place in places if place.is_file()), None)):
            raise Skipped(f"the stored input {name} is missing: there is no {source.path} at or above the workloads")
        note_read(file)
        tensor = load_file(file).get(source.tensor_key)
        if tensor is None or (list(tensor.shape), tensor.dtype) != (shape, dtype):
            found = "nothing" if tensor is None else f"{tensor.dtype}{list(tensor.shape)}"
            raise Invalid(f"{seen_from_here(file)} has {found} as {source.tensor_key}, but {name} is {dtype}{shape}")
        return tensor

    def function(self, candidate: Path | None, params: Params, seed: int) -> Callable[..., Any]:
        if candidate and candidate.suffix == ".json":
            function, passes_destinations = (
                _entry_of(solution := read_solution(candidate)),
                solution.spec.destination_passing_style,
            )
        else:
            function = _defined(_module_of(candidate) if candidate else self._reference(), "run")
            needed = [one for one in inspect.signature(function).parameters.values() if one.default is one.empty]
            passes_destinations = len(needed) == len(self._definition.inputs) + len(self._definition.outputs)
        axes = self._axes(params)
        outputs = {name: _shape_and_dtype(spec, axes) for name, spec in self._definition.outputs.items()}
        return _Entry(function, outputs, passes_destinations, self._is_sols)

    def sizes(self, params: Params) -> dict[str, bool]:
        """A solution is written for the constant axes, and stored inputs have their sizes."""
        if any(isinstance(source, StoredInput) for source in self._workload(params).inputs.values()):
            return {}
        return dict.fromkeys(map(_param, self._variable), False)

    def tolerance(self, params: Params) -> Tolerance:
        own = self._workload(params).tolerance
        is_stated = "required_matched_ratio" in own.model_fields_set
        return Tolerance(
            own.max_rtol,
            own.max_atol,
            outlier_share=1 - own.required_matched_ratio if self._is_sols or is_stated else 0,
            trusts_outliers=is_stated,
            cap=math.inf if own.max_error_cap is None else own.max_error_cap,
        )


def _shape_and_dtype(spec: TensorSpec, axes: Mapping[str, int]) -> tuple[list[int], Any]:
    return [axes[axis] if axis in axes else int(axis) for axis in map(str, spec.shape or ())], getattr(
        sys.modules["torch"], spec.dtype
    )


def _written(sources: Mapping[str, str]) -> Path:
    """The folder that holds them."""

    def write_into(folder: Path) -> list[Path]:
        for name, text in sources.items():
            (path := folder / _PACKAGE / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode(errors="replace"))
        return []

    return cached([part for pair in sources.items() for part in pair], write_into)[0] / _PACKAGE


def _module_of(path: Path) -> ModuleType:
    module = sys.modules["runner_task"] = ModuleType("runner_task")
    module.__file__ = str(path)
    exec(FromSource(module.__name__, str(path)).get_code(module.__name__), vars(module))
    return module


def _defined(module: ModuleType, name: str) -> Any:
    if not callable(function := getattr(module, name, None)):
        raise Invalid(f"{Path(str(module.__file__)).name} defines no function {name}")
    return function


def _entry_of(solution: Solution) -> Any:
    spec, (file, _, name) = solution.spec, solution.spec.entry_point.partition("::")
    languages = [*spec.languages, *filter(None, [spec.language])]
    if others := [language for language in languages if language not in (*_IN_PYTHON, *_IN_CPP)]:
        raise Skipped(f"the runner does not build solutions in {others[0]}")
    folder = _written({source.path: source.content for source in solution.sources})
    if file.endswith(".py"):
        # Its files may import each other by their names, or as a package.
        sys.path[:0] = [str(folder), str(folder.parent)]
        return _defined(importlib.import_module(".".join([_PACKAGE, *Path(file).with_suffix("").parts])), name)
    if (binding := spec.binding or ("tvm-ffi" if spec.language else "torch")) != "torch":
        raise Skipped(f"the runner does not build solutions with the binding {binding}")
    from torch.utils import cpp_extension

    options = spec.compile_options or CompileOptions(cuda_cflags=[], ld_flags=[])
    units = [
        str(folder / source.path) for source in solution.sources if source.path.endswith((".cu", ".cpp", ".cc", ".cxx"))
    ]
    flags = {
        "extra_cflags": options.cflags,
        "extra_cuda_cflags": options.cuda_cflags,
        "extra_ldflags": options.ld_flags,
    }
    return _defined(cpp_extension.load("benchmark_kernel", units, extra_include_paths=[str(folder)], **flags), name)


class _Entry:
    """A solution or a reference, as a function that returns the outputs in their order."""

    def __init__(
        self, function: Any, outputs: Mapping[str, tuple[list[int], Any]], passes_destinations: bool, zeroes: bool
    ) -> None:
        self._function, self._outputs, self._passes_destinations, self._zeroes = (
            function,
            outputs,
            passes_destinations,
            zeroes,
        )
        self._ready: list[Any] = []

    def before_pass(self) -> None:
        """SOL-ExecBench's destinations start as zeros, and making those is not timed."""
        import torch

        make = torch.zeros if self._zeroes else torch.empty
        own = self._outputs.values() if self._passes_destinations else ()
        self._ready = [make(shape, dtype=dtype, device="cuda") for shape, dtype in own]

    def __call__(self, *arguments: Any) -> list[Any]:
        import torch

        if not self._ready:
            self.before_pass()
        destinations, self._ready = self._ready, []
        with torch.no_grad():
            returned = self._function(*arguments, *destinations)
        if self._passes_destinations:
            return destinations
        if isinstance(returned, Mapping):
            returned = [returned.get(name) for name in self._outputs]
        listed = returned if isinstance(returned, tuple | list) else [returned]
        pairs = zip(listed, chain((dtype for _, dtype in self._outputs.values()), repeat(None)), strict=False)
        return [
            torch.tensor(value, dtype=dtype, device="cuda") if isinstance(value, int | float) else value
            for value, dtype in pairs
        ]
