"""The fields of a kernel's YAML."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from runner.spec.dtypes import DType, parse_dtype
from runner.spec.errors import ConfigError, abbreviated, suggestion
from runner.spec.language.expressions import Expression
from runner.spec.plan import Role
from runner.spec.settings import GENERATORS, ParamValue, parse_cache, parse_param
from runner.spec.units import Shape, parse_launch_shape, parse_shape

ACTIONS = ("launch", "call", "zero", "copy", "repeat")
_FIELDS_OF_ACTION = {
    "launch": {"args", "grid", "block", "shared", "cache", "grid_stride"},
    "call": {"args"},
    "repeat": {"steps", "swap"},
}


def _expression(value: object) -> Expression:
    if not isinstance(value, int | float | str):
        raise ValueError("must be a number or an expression")
    return value


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _extents(value: object) -> object:
    """One expression, a list of them, or a literal shape such as 32x16."""
    if isinstance(value, str):
        try:
            return list(parse_shape(value)) if "^" not in value else [value]
        except ValueError:
            pass
    return _listed(value)


def _identifier(name: str) -> str:
    if not (name.isidentifier() and name.isascii()):
        raise ValueError("a name is made of letters, digits and _, and starts with no digit")
    return name


def _library(name: str) -> str:
    if not name or name.strip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-"):
        raise ValueError("must be a library's bare name, such as cublas")
    return name


def _with_reasons(conditions: object) -> object:
    if isinstance(conditions, dict):
        return {str(condition): reason or "" for condition, reason in conditions.items()}
    return dict.fromkeys(map(str, conditions if isinstance(conditions, list) else [conditions]), "")


def _init(value: object) -> object:
    if isinstance(value, str) and (value in GENERATORS or value.endswith(".npy") or ".py:" in value):
        return value
    if isinstance(value, dict) and len(value) == 1:
        [(name, span)] = value.items()
        if name in GENERATORS and isinstance(span, list) and len(span) == 2:
            return name, (_expression(span[0]), _expression(span[1]))
    if isinstance(value, str):
        raise ValueError(f"not a generator, a .npy file or file.py:function; {suggestion(value, GENERATORS)}")
    raise ValueError("give a range as {uniform: [low, high]}")


def _function(text: str) -> str:
    path, _, name = text.rpartition(":")
    if not (path.endswith(".py") and name.isidentifier()):
        raise ValueError("must be written file.py:function")
    return text


def _word_as(word: str, meaning: object) -> Callable[[object], object]:
    return lambda value: meaning if value == word else value


Expr = Annotated[Expression, PlainValidator(_expression)]
Extents = Annotated[list[Expr], BeforeValidator(_extents)]
LaunchExtents = Annotated[Extents, Field(min_length=1, max_length=3)]
Name = Annotated[str, AfterValidator(_identifier)]
Words = Annotated[list[str], BeforeValidator(_listed)]
Cache = Annotated[str, PlainValidator(parse_cache)]
DTypeName = Annotated[DType, PlainValidator(parse_dtype)]
FunctionName = Annotated[str, AfterValidator(_function)]
Init = Annotated[str | tuple[str, tuple[Expression, Expression]], PlainValidator(_init)]


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("must be a mapping of fields")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in given:
            if name not in known:
                raise ValueError(f"unknown field '{name}'; {suggestion(str(name), known)}")
        return {name: value for name, value in given.items() if value is not None}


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
    symbol: str | None = None
    tolerance: ToleranceField | None = None

    @model_validator(mode="after")
    def _only_inputs_have_init(self) -> Self:
        if "init" in self.model_fields_set and self.role in ("out", "scratch"):
            raise ValueError(
                f"a buffer of role {self.role} starts poisoned and takes no init: add a 'zero' step, or make it inout"
            )
        return self


class StepSpec(_Fields):
    launch: str | None = None
    call: str | None = None
    zero: str | None = None
    copy_: Annotated[tuple[str, str] | None, Field(alias="copy")] = None
    repeat: Expr | None = None
    name: str | None = None
    when: Expr = True
    timed: bool = True
    args: Annotated[list[Expr | None], BeforeValidator(_listed)] = []
    grid: LaunchExtents | None = None
    block: LaunchExtents | None = None
    shared: Expr = 0
    cache: Cache | None = None
    grid_stride: bool = False
    steps: list["StepSpec"] = []
    swap: tuple[str, str] | None = None

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        given = {name.rstrip("_") for name in self.model_fields_set}
        actions = [action for action in ACTIONS if action in given]
        if len(actions) != 1:
            raise ValueError(f"a step is exactly one of {', '.join(ACTIONS)}")
        [action] = actions
        if stray := given - {action, "name", "when", "timed", *_FIELDS_OF_ACTION.get(action, ())}:
            raise ValueError(f"a {action} step takes no {', '.join(sorted(stray))}")
        if action == "repeat" and not self.steps:
            raise ValueError("a repeat needs its own steps")
        return self


class KernelSpec(_Fields):
    about: str = ""
    family: str | None = None
    baseline: bool = False
    source: Annotated[Words, Field(min_length=1)]
    include: Words = []
    flags: Words = []
    link: Annotated[list[Annotated[str, AfterValidator(_library)]], BeforeValidator(_listed)] = []
    # None stands for `any`.
    dims: Annotated[
        Annotated[list[Name], BeforeValidator(_listed), Field(min_length=1)] | None,
        BeforeValidator(_word_as("any", None)),
    ] = ["n"]
    dtypes: Annotated[list[DTypeName], BeforeValidator(_listed)] = []
    default: DefaultSpec = Field(default_factory=DefaultSpec)
    params: dict[Name, Annotated[ParamValue, PlainValidator(parse_param)]] = {}
    let: dict[Name, Expr] = {}
    defines: dict[Name, Expr] = {}
    require: Annotated[dict[str, str], BeforeValidator(_with_reasons)] = {}
    buffers: Annotated[dict[Name, BufferSpec], Field(min_length=1)]
    setup: list[StepSpec] = []
    steps: Annotated[list[StepSpec], Field(min_length=1)]
    teardown: list[StepSpec] = []
    reference: FunctionName | None = None
    finish: FunctionName | None = None
    check: FunctionName | None = None
    cpu: FunctionName | None = None
    tolerance: ToleranceField | None = None
    bytes: Expr | None = None
    flops: Expr | None = None


def parse_kernel_spec(fields: object) -> KernelSpec:
    try:
        return KernelSpec.model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
        reason = error["msg"].removeprefix("Value error, ")
        if not isinstance(error["input"], dict):
            reason += f" (got {abbreviated(repr(error['input']))})"
        raise ConfigError(f"{where[1:].removesuffix('.[key]')}: {reason}".removeprefix(": ")) from None
