"""The fields of a kernel's YAML."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictInt,
    ValidationError,
    model_validator,
)

from runner.spec.dtypes import DType, parse_dtype
from runner.spec.errors import ConfigError, abbreviated, suggestion
from runner.spec.language.expressions import Expression
from runner.spec.language.fields import (
    Cache,
    Expr,
    Extents,
    FunctionName,
    expression,
    given_fields,
    is_placeholder,
    listed,
)
from runner.spec.language.values import ParamValue, parse_param
from runner.spec.peaks import FLOAT8, TF32
from runner.spec.plan import Role
from runner.spec.settings import GENERATORS
from runner.spec.step_specs import AnyStep
from runner.spec.units import Shape, parse_launch_shape, parse_shape


def _identifier(name: str) -> str:
    if not (name.isidentifier() and name.isascii()):
        raise ValueError("a name is made of letters, digits and _, and starts with no digit")
    return name


def _library(name: str) -> str:
    if not name or name.strip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-"):
        raise ValueError("must be a library's bare name, such as cublas")
    return name


def _unit(path: str) -> str:
    if not path.endswith((".cu", ".cpp", ".cc", ".cxx", ".c")):
        raise ValueError("must be a file of CUDA, C++ or C, such as helpers.cu")
    return path


def _with_reasons(conditions: object) -> object:
    if isinstance(conditions, dict):
        return {str(condition): reason or "" for condition, reason in conditions.items()}
    return dict.fromkeys(map(str, conditions if isinstance(conditions, list) else [conditions]), "")


def is_npy(written: str) -> bool:
    return written.lower().endswith(".npy")


def _init(value: object) -> object:
    if isinstance(value, str) and (value in GENERATORS or is_npy(value) or ".py:" in value or is_placeholder(value)):
        return value
    if isinstance(value, dict) and len(value) == 1:
        [(name, span)] = value.items()
        if name in GENERATORS and isinstance(span, list) and len(span) == 2:
            return name, (expression(span[0]), expression(span[1]))
    if isinstance(value, int | float):
        return value
    if isinstance(value, str):
        return _init_number(value)
    raise ValueError("give a range as {uniform: [low, high]}")


def _init_number(text: str) -> float:
    if re.fullmatch(r"[+-]?\.?(inf|infinity|nan)", text, re.IGNORECASE):
        return float(text.replace(".", ""))
    with suppress(ValueError):
        if not isinstance(number := parse_param(text), str):
            return number
    raise ValueError(f"not a generator, a number, a .npy file or file.py:function; {suggestion(text, GENERATORS)}")


def _quoted_format(value: object) -> object:
    """These are no names of an expression, which has them as strings."""
    return repr(value) if value in (TF32, FLOAT8) else value


def _word_as(word: str | None, meaning: object) -> Callable[[object], object]:
    return lambda value: meaning if value == word else value


Name = Annotated[str, AfterValidator(_identifier)]
Words = Annotated[list[str], BeforeValidator(listed)]
DTypeName = Annotated[DType, PlainValidator(parse_dtype)]
Init = Annotated[str | int | float | tuple[str, tuple[Expression, Expression]], PlainValidator(_init)]


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, given: Any) -> Any:
        return given_fields(given, cls.model_fields)


class ToleranceSpec(_Fields):
    rtol: Expr = 0
    atol: Expr = 0
    rms: Expr = 0
    peak: Expr = 0

    @property
    def terms(self) -> tuple[Expression, ...]:
        return self.rtol, self.atol, self.rms, self.peak


ToleranceField = Annotated[ToleranceSpec, BeforeValidator(_word_as("exact", {}))]


class DefaultSpec(_Fields):
    size: Annotated[Shape, PlainValidator(parse_shape)] | None = None
    emulator_size: Annotated[Shape, PlainValidator(parse_shape)] | None = None
    dtype: DTypeName | None = None
    block: Annotated[Shape, PlainValidator(parse_launch_shape)] = (256,)
    grid: Annotated[Shape, PlainValidator(parse_launch_shape)] | None = None
    cache: Cache = "PREFER_NONE"


class BufferSpec(_Fields):
    role: Role
    shape: Extents | None = None
    dtype: str = "dtype"
    init: Init = "uniform"
    redraw: bool = True
    symbol: str | None = None
    tolerance: ToleranceField | None = None

    @property
    def is_input(self) -> bool:
        return self.role in ("in", "inout")

    @property
    def has_init(self) -> bool:
        return self.is_input or "init" in self.model_fields_set

    @model_validator(mode="after")
    def _outputs_have_no_init(self) -> Self:
        if self.has_init and self.role == "out":
            raise ValueError(
                "a buffer of role out starts poisoned and takes no init: add a 'zero' step, or make it inout"
            )
        return self


class ChoiceSpec(_Fields):
    """A table of named rows. Each has a value for every column, and may have a condition."""

    among: Annotated[dict[str, Annotated[dict[Name, Expr], BeforeValidator(_word_as(None, {}))]], Field(min_length=1)]
    least: Expr | None = None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for cells in self.among.values() for name in cells if name != "when"))

    @model_validator(mode="after")
    def _rows_are_whole(self) -> Self:
        for row, cells in self.among.items():
            if missing := [name for name in self.columns if name not in cells]:
                raise ValueError(f"the row {row} lacks {', '.join(missing)}, which another row has")
        return self


class KernelSpec(_Fields):
    about: str = ""
    family: str | None = None
    baseline: bool = False
    source: Words = []
    code: str | None = None
    units: Annotated[list[Annotated[str, AfterValidator(_unit)]], BeforeValidator(listed)] = []
    include: Words = []
    flags: Words = []
    link: Annotated[list[Annotated[str, AfterValidator(_library)]], BeforeValidator(listed)] = []
    # None stands for `any`.
    dims: Annotated[
        Annotated[list[Name], BeforeValidator(listed), Field(min_length=1)] | None,
        BeforeValidator(_word_as("any", None)),
    ] = ["n"]
    dtypes: Annotated[list[DTypeName], BeforeValidator(listed)] = []
    default: DefaultSpec = Field(default_factory=DefaultSpec)
    params: dict[Name, Annotated[ParamValue, PlainValidator(parse_param)]] = {}
    let: dict[Name, Expr] = {}
    choose: dict[Name, ChoiceSpec] = {}
    defines: dict[Name, Expr] = {}
    require: Annotated[dict[str, str], BeforeValidator(_with_reasons)] = {}
    inputs: FunctionName | None = None
    buffers: Annotated[dict[Name, BufferSpec], Field(min_length=1)]
    setup: list[AnyStep] = []
    steps: Annotated[list[AnyStep], Field(min_length=1)]
    teardown: list[AnyStep] = []
    arrays: Literal["torch", "cupy"] = "torch"
    reference: FunctionName | None = None
    reference_on: Literal["cpu", "gpu"] = "cpu"
    finish: FunctionName | None = None
    check: FunctionName | None = None
    cpu: FunctionName | None = None
    tolerance: ToleranceField | None = None
    allow_races: bool = False
    bytes: Expr | None = None
    flops: Expr | None = None
    computes_in: Annotated[Expr, BeforeValidator(_quoted_format)] | None = None

    @property
    def chosen_names(self) -> list[str]:
        return [name for table, choice in self.choose.items() for name in (table, *choice.columns)]

    @property
    def computed_names(self) -> list[str]:
        return [*self.let, *self.chosen_names]


class BenchSpec(KernelSpec):
    """For `runner.bench`, whose buffers are its function's arguments and results."""

    buffers: dict[Name, BufferSpec] = {}
    backward: bool = False
    mutates: Annotated[list[StrictInt | str], BeforeValidator(listed)] = []


def parse_kernel_spec(fields: object, is_bench: bool = False) -> KernelSpec:
    try:
        return (BenchSpec if is_bench else KernelSpec).model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
        reason = error["msg"].removeprefix("Value error, ")
        if not isinstance(error["input"], dict):
            reason += f" (got {abbreviated(repr(error['input']))})"
        raise ConfigError(f"{where[1:].removesuffix('.[key]')}: {reason}".removeprefix(": ")) from None
