"""The files of SOL-ExecBench and flashinfer-bench, which have nearly one schema. Other fields are ignored."""

import json
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, StrictBool, StrictInt, ValidationError

from runner.files.paths import seen_from_here
from runner.files.text import decoded
from runner.spec.errors import ConfigError

Name = Annotated[str, Field(min_length=1)]


class ConstAxis(BaseModel):
    type: Literal["const"]
    value: NonNegativeInt


class VarAxis(BaseModel):
    type: Literal["var"]


class ExprAxis(BaseModel):
    type: Literal["expr"]
    expression: Name


class TensorSpec(BaseModel):
    """Without a shape, it is a plain number."""

    shape: list[Name | NonNegativeInt] | None
    dtype: Name
    description: str | None = None


class Definition(BaseModel):
    name: Name
    op_type: str | None = None
    axes: dict[Name, Annotated[ConstAxis | VarAxis | ExprAxis, Field(discriminator="type")]]
    inputs: dict[Name, TensorSpec]
    outputs: Annotated[dict[Name, TensorSpec], Field(min_length=1)]
    reference: Name
    custom_inputs_entrypoint: str | None = None


class DrawnInput(BaseModel):
    type: Literal["random", "custom"]


class ScalarInput(BaseModel):
    type: Literal["scalar"]
    value: StrictBool | StrictInt | float


class StoredInput(BaseModel):
    type: Literal["safetensors"]
    path: Name
    tensor_key: Name


class WorkloadTolerance(BaseModel):
    max_atol: Annotated[float, Field(ge=0)] = 0.01
    max_rtol: Annotated[float, Field(ge=0)] = 0.01
    required_matched_ratio: Annotated[float, Field(gt=0, le=1)] = 0.99
    max_error_cap: float | None = None


class Workload(BaseModel):
    axes: dict[str, NonNegativeInt]
    inputs: dict[str, Annotated[DrawnInput | ScalarInput | StoredInput, Field(discriminator="type")]]
    tolerance: WorkloadTolerance = WorkloadTolerance()


def _within_the_folder(written: str) -> str:
    path = PurePosixPath(written.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in written:
        raise ValueError(f"'{written}' must be a path within the solution's own folder")
    return str(path)


class SourceFile(BaseModel):
    path: Annotated[str, AfterValidator(_within_the_folder)]
    content: str


class CompileOptions(BaseModel):
    cflags: list[str] = []
    cuda_cflags: list[str] = ["-O3", "--use_fast_math"]
    ld_flags: list[str] = ["-lcuda"]


class BuildSpec(BaseModel):
    """flashinfer-bench has one `language`, and SOL-ExecBench several."""

    language: str | None = None
    languages: list[str] = []
    entry_point: Annotated[str, Field(pattern=r"^.+::\w+$"), AfterValidator(_within_the_folder)]
    destination_passing_style: bool = True
    binding: str | None = None
    compile_options: CompileOptions | None = None


class Solution(BaseModel):
    name: Name
    definition: Name
    spec: BuildSpec
    sources: Annotated[list[SourceFile], Field(min_length=1)]


Model = TypeVar("Model", bound=BaseModel)


def json_of(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ConfigError(f"{where} is not JSON: {error}") from None


def checked(model: type[Model], fields: object, where: str) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        field = ".".join(map(str, error["loc"])) or "the whole"
        raise ConfigError(f"{where}: {field}: {error['msg'].removeprefix('Value error, ')}") from None


def read_json(path: Path) -> Any:
    return json_of(decoded(path.read_bytes()), seen_from_here(path))


def read_solution(path: Path) -> Solution:
    solution = checked(Solution, read_json(path), where := seen_from_here(path))
    paths = [source.path for source in solution.sources]
    if (entry := solution.spec.entry_point.partition("::")[0]) not in paths:
        raise ConfigError(f"{where}: spec.entry_point: {entry} is not among the sources")
    for own in paths:
        if sum(f"{other}/".startswith(f"{own}/") for other in paths) > 1:
            raise ConfigError(f"{where}: sources: {own} stands there twice")
    return solution


def read_workloads(path: Path) -> dict[str, Workload]:
    """By where each stands. flashinfer-bench wraps each in a trace."""
    lines = enumerate(decoded(path.read_bytes()).split("\n"), 1)
    texts = {f"{seen_from_here(path)}:{number}": line for number, line in lines if line.strip()}
    if not texts:
        raise ConfigError(f"{seen_from_here(path)} has no workload")
    parsed = {where: json_of(text, where) for where, text in texts.items()}
    return {
        where: checked(Workload, fields.get("workload", fields) if isinstance(fields, dict) else fields, where)
        for where, fields in parsed.items()
    }
