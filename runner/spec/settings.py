"""The keys of a run. Each is declared here alone: the config, --help and the manual's table are made from this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from typing import Any

from runner.spec.dtypes import DType, parse_dtype
from runner.spec.errors import ConfigError, abbreviated, suggestion
from runner.spec.hardware.architectures import parse_arch
from runner.spec.language.values import (
    CACHE_CONFIGS,
    ParamValue,
    one_of,
    parse_cache,
    parse_device,
    parse_file_stem,
    parse_index,
    parse_param,
    parse_path,
    parse_repeats,
    parse_seconds,
    parse_switch,
    parse_text,
    word_or,
)
from runner.spec.units import Shape, format_shape, parse_count, parse_launch_shape, parse_shape

# The values on which every run also verifies.
SIGNED = "signed8"
# These are for floats that have no stated range.
BEYOND_A_RANGE = (SIGNED, "masked", "offset", "huge", "signed_zeros", "nan")
# These only choose other values for a random input, and so leave an order or a pattern that a kernel relies on.
VALUE_KINDS = ("negative", "signed", "large", "large_negative", "tiny", "equal", "extremes", *BEYOND_A_RANGE)
GENERATORS = ("uniform", "normal", "arange", "zeros", "ones", "sorted", "skewed", *VALUE_KINDS)
LAYOUTS = ("transposed", "sliced", "stepped", "expanded", "offset")
PARAM_PREFIX = "params."
FIELD_PREFIX = "kernel."


class Reach(Enum):
    """What a key says something about."""

    POINT = auto()
    # Where and how thoroughly a point is run: its row's command repeats it, but a saved experiment does not.
    RUN = auto()
    COMMAND = auto()


@dataclass(frozen=True)
class Key:
    """`help` is Markdown, with links relative to docs/. `if_null` says what a default of None leaves it to."""

    default: Any
    parse: Callable[[object], Any]
    help: str
    reach: Reach = Reach.POINT
    group: str = ""
    if_null: str = ""

    @property
    def is_shape(self) -> bool:
        return self.parse in (parse_shape, parse_launch_shape)

    @property
    def is_free_text(self) -> bool:
        return self.parse is parse_text


def _key(default: Any, parse: Callable[[object], Any], help: str, reach: Reach = Reach.POINT, **more: str) -> Any:
    return field(default=default, metadata={"key": Key(default, parse, help, reach, **more)})


def _parse_layout(value: object) -> str:
    kind, colon, position = str(value).partition(":")
    if colon and not position.isdecimal():
        raise ValueError("after the colon comes the position of one array, as in stepped:1")
    return f"{one_of(LAYOUTS)(kind)}{colon}{position}"


def _kernels_own(parse: Callable[[object], Any], help: str) -> Any:
    return _key(None, parse, help, if_null="the kernel's")


@dataclass(frozen=True)
class Settings:
    """One point. None means "the kernel's default" until the point is resolved, then "does not apply"."""

    kernel: str = _key(
        "sort_8",
        parse_path,
        "a file of `conf/kernel/`, or the path of a YAML file. "
        "`kernel.FIELD=value` [overrides one of its fields](running.md#overriding-fields)",
    )
    # Of the kernel's fields, in Hydra's syntax and in the order in which they apply.
    overrides: tuple[str, ...] = ()
    task: str | None = _key(
        None, parse_path, "[a task's file](tasks.md), or a folder of them. `kernel` then names its candidates"
    )
    experiment: str | None = _key(None, parse_file_stem, "a file of `experiments/`")
    size: Shape | None = _kernels_own(
        parse_shape,
        "elements or a shape: `128M` or `128Mi` (powers of 1024), `1e6`, `2**20`, `2^20`, `4096x2048`, "
        "`[4096,2048]`. One number fills every dim",
    )
    dtype: DType | None = _kernels_own(
        parse_dtype,
        "NumPy's names, `bfloat16`, `float8_e4m3fn`, `float8_e5m2`, `f32`, `f64`, `float` (float32), `double`",
    )
    block: Shape | None = _kernels_own(
        parse_launch_shape, "`256`, `32x16`, `[32,16,1]`; serves each launch with none of its own"
    )
    grid: Shape | None = _kernels_own(
        parse_launch_shape, "written as `block` is; replaces the grid of launches marked `grid_stride`"
    )
    cache: str | None = _kernels_own(parse_cache, f"`{'`, `'.join(CACHE_CONFIGS)}`, in any case")
    stream: bool = _key(
        False,
        parse_switch,
        "`false`: the default stream, pageable memory, a wait after each step, and the time is the steps' sum. "
        "`true`: one stream, pinned memory, one wait, one span. Also on/off, yes/no",
    )
    params: tuple[tuple[str, ParamValue], ...] = field(
        default=(),
        metadata={
            "key": Key(
                None, parse_param, "a tunable: a number, a switch, one word or a file's path", if_null="the kernel's"
            )
        },
    )
    init: str | None = _key(
        None,
        one_of(GENERATORS),
        f"`{'`, `'.join(GENERATORS)}`: replaces each input's [generator](kernel-yaml.md#generators), "
        "but not its range, a file or a function",
        if_null="each buffer's",
    )
    layout: str | None = _key(
        None,
        _parse_layout,
        f"`{'`, `'.join(LAYOUTS)}`: gives the arguments of [a function](python.md#layouts) that layout. "
        "`stepped:1` changes only the second array",
        if_null="as they were made",
    )
    seed: int = _key(0, parse_index, "the same seed gives the same inputs on either backend")
    verify: bool = _key(True, parse_switch, "`false` makes rows `unverified`")
    backend: str = _key(
        "auto",
        one_of(("auto", "cuda", "emulator")),
        "`cuda`, `emulator`. `auto` takes [the emulator](emulator.md) only where there is no NVIDIA GPU",
        Reach.RUN,
    )
    device: int | str = _key(
        0, word_or("all", parse_device), "another index, also as `cuda:1`, or [`all`](cluster.md)", Reach.RUN
    )
    arch: str | None = _key(
        None,
        parse_arch,
        "from `sm_75` up: the GPU that [the emulator](emulator.md) stands for. A GPU takes only its own",
        if_null="the GPU's, or sm_90",
    )
    l2: str = _key(
        "cold",
        one_of(("cold", "dirty", "warm")),
        "`dirty`, `warm`: [the state of L2](timing.md#the-time) before each sample",
        group="timing",
    )
    samples: int | str = _key("auto", word_or("auto", parse_repeats), "or a count", group="timing")
    budget: float | str = _key(
        "auto", word_or("auto", parse_seconds), "the most seconds that `timing.samples=auto` may take", group="timing"
    )
    batch: int = _key(
        1, parse_repeats, "passes back to back in each sample; the time is still that of one", group="timing"
    )
    timeout: float = _key(
        60,
        parse_seconds,
        "seconds for one pass; twenty times as long under a sanitizer or the profiler. "
        "A reference, like any `init`, `cpu`, `finish` or `check` function, has ten times as long, and 5 s at least",
    )
    output: str = _key("outputs", parse_text, "the results folder", Reach.COMMAND)
    tag: str | None = _key(None, parse_text, "a free label", Reach.RUN)
    resume: bool = _key(False, parse_switch, "[skips what is already `ok`](running.md#nothing-is-lost)", Reach.COMMAND)
    fail_fast: bool = _key(False, parse_switch, "stops at the first failure", Reach.COMMAND)
    sanitize: bool = _key(False, parse_switch, "also runs [the slow checks](timing.md#the-verdict)", Reach.RUN)
    profile: bool = _key(False, parse_switch, "shows [which lines are slow](profiling.md)", Reach.RUN)
    energy: bool = _key(False, parse_switch, "adds [the joules of one pass](timing.md#energy)", Reach.RUN)
    keep: bool = _key(
        False,
        parse_switch,
        "saves the binary, and the got and expected arrays, under `OUTPUT/_keep/RUN_ID/`",
        Reach.RUN,
    )
    points_per_task: int = _key(
        100, parse_count, "for [Slurm](cluster.md#slurm), with `hydra/launcher=submitit_slurm`", Reach.COMMAND
    )

    @property
    def variant(self) -> str:
        """Names the kernel as it is after the overrides, or for its task."""
        return " ".join([self.kernel, *self.overrides, *([f"for {self.task}"] if self.task else [])])

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any]) -> "Settings":
        """`keys` holds a parsed value for every key, under dotted names."""
        params = {key.removeprefix(PARAM_PREFIX): keys[key] for key in keys if key.startswith(PARAM_PREFIX)}
        overrides = tuple(word for key in keys if key.startswith(FIELD_PREFIX) for word in keys[key])
        plain = {_field(key): keys[key] for key in KEYS}
        return cls(params=tuple(sorted(params.items())), overrides=overrides, **plain)

    def to_keys(self, *reaches: Reach) -> dict[str, Any]:
        """Plain values under dotted names, which parse back to these settings, overrides apart. By default, all."""
        keys = {name: getattr(self, _field(name)) for name, key in KEYS.items() if key.reach in (reaches or Reach)}
        keys |= {PARAM_PREFIX + name: value for name, value in self.params}
        return {key: _plain(value) for key, value in keys.items()}


_DECLARED: dict[str, Key] = {field.name: field.metadata["key"] for field in fields(Settings) if field.metadata}
# By their dotted names. `params` is a group whose names are the kernel's to choose.
KEYS = {f"{key.group}.{name}".lstrip("."): key for name, key in _DECLARED.items() if name != "params"}
GROUPS = {"params", *(key.group for key in KEYS.values() if key.group)}
DOCUMENTED_KEYS = {
    f"{PARAM_PREFIX}NAME" if name == "params" else f"{key.group}.{name}".lstrip("."): key
    for name, key in _DECLARED.items()
}


def nested(keys: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in keys.items():
        group, _, name = key.rpartition(".")
        (tree.setdefault(group, {}) if group else tree)[name] = value
    return tree


def _field(key: str) -> str:
    return key.rpartition(".")[2]


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return value[0] if len(value) == 1 else format_shape(value)
    return value.value if isinstance(value, DType) else value


def key_named(name: str) -> Key:
    if name.startswith(PARAM_PREFIX):
        return _DECLARED["params"]
    if name not in KEYS:
        full = next((known for known in KEYS if _field(known) == name), name)
        known = [*KEYS, PARAM_PREFIX + _field(name)] if name.startswith("par") else KEYS
        raise ConfigError(f"unknown key '{abbreviated(name)}'; {suggestion(full, known)}")
    return KEYS[name]


def parse_key(name: str, value: object) -> Any:
    key = key_named(name)
    if name in KEYS and key.default is None and (value is None or (key.is_free_text and value == "")):
        return None
    try:
        if value is None:
            raise ValueError("needs a value")
        return key.parse(value)
    except ValueError as error:
        shown = "null" if value is None else abbreviated(value)
        raise ConfigError(f"{name}={shown}: {error}") from None
