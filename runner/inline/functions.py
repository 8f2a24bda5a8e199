"""The kernels and the keys that the arguments of `runner.bench`, or of `runner.check` for a function, stand for."""

import ast
import inspect
import linecache
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from types import FrameType
from typing import Any

from runner.config.kernel_files import Given, KernelFiles
from runner.inline.kernels import InlineKernel, name_of
from runner.spec.errors import ConfigError, suggestion
from runner.spec.language.fields import listed
from runner.spec.language.names import ANY_DIMS
from runner.spec.settings import GROUPS, KEYS
from runner.usercode.calls import signature_of

Code = Callable[..., Any] | str
Candidates = Code | Mapping[str, Code]

_FIELDS = (
    *("name", "about", "family", "baseline", "dims", "arrays", "reference_on", "tolerance", "check"),
    *("bytes", "flops", "computes_in", "params", "allow_races", "backward", "mutates"),
)
_REFERENCE = "reference"
# By rank: where a check starts from.
_CHECKED_SIZES = {1: [1024], 2: [64, 128]}
_CHECKED_EXTENT = 32
_CHECKED_DTYPES = ["float32", "float16", "bfloat16"]


def bench_keys(
    function: Candidates, inputs: Code, reference: Code | None, keys: Mapping[str, Any], for_check: bool = False
) -> dict[str, Any]:
    """Those of a sweep. Among `keys` are also fields of the kernels."""
    command = "check" if for_check else "bench"
    candidates = dict(function) if isinstance(function, Mapping) else {keys.get("name") or "": function}
    _check_arguments(command, candidates, inputs, reference, keys)
    fields = {name: keys[name] for name in _FIELDS if keys.get(name) is not None}
    others = {key: value for key, value in keys.items() if key not in _FIELDS or key == "params"}
    params = {**fields.get("params", {}), **{key[7:]: keys[key] for key in keys if key.startswith("params.")}}
    baseline, asked = fields.pop("baseline", False), _parameters(inputs)
    if baseline == _REFERENCE and _REFERENCE not in candidates:
        if not reference:
            raise ConfigError("baseline='reference' needs a reference=")
        candidates[_REFERENCE] = reference
    names = {name: name or name_of(code) for name, code in candidates.items()}
    if isinstance(baseline, str) and baseline not in names.values():
        raise ConfigError(
            f"baseline='{baseline}' is no candidate; {suggestion(baseline, [*names.values(), _REFERENCE])}"
        )
    # Whatever is held against one reference solves one problem.
    has_a_name = reference and name_of(reference) != "lambda"
    shared = {
        "family": name_of(reference) if has_a_name else next(iter(names.values())) if len(names) > 1 else None,
        **({} if "dims" in fields else {"dims": "any", "let": {"n": "size"}}),
        "inputs": inputs,
        "reference": reference,
        **(_to_check(asked, fields.get("dims"), keys) if for_check else {}),
        **fields,
        "params": {name: listed(value)[0] if isinstance(value, list) else value for name, value in params.items()},
    }
    kernels, known = [], dict[int, Given]()
    for name, code in candidates.items():
        passes = [{"name": "forward"}, {"name": "backward"}] if fields.get("backward") else [{}]
        own = {
            "name": name,
            "baseline": baseline in (True, names[name]),
            "steps": [{"python": code, **named} for named in passes],
        }
        kernels.append(InlineKernel(shared | {field: value for field, value in own.items() if value}, True, known))
    if not isinstance(function, Mapping) and _is_one_shape(size := keys.get("size"), asked, fields.get("dims")):
        others["size"] = tuple(size)  # type: ignore[arg-type]
    return {"kernel": kernels, **{key: value for key, value in others.items() if value is not None or key != "params"}}


def _check_arguments(
    command: str, candidates: Mapping[str, Code], inputs: Code, reference: Code | None, keys: Mapping[str, Any]
) -> None:
    if "kernel" in keys:
        raise ConfigError(f"{command} takes no kernel= beside a function, which is the kernel; name= names it")
    if not candidates or ("name" in keys and list(candidates) != [keys["name"] or ""]):
        raise ConfigError(f"{command}: a dict of functions needs at least one, and its keys are their names")
    roles = [*(("function", code) for code in candidates.values()), ("inputs", inputs), (_REFERENCE, reference or "")]
    for role, given in roles:
        if not (callable(given) or isinstance(given, str)):
            raise ConfigError(
                f"{command}: {role} must be a function or 'file.py:function', not a {type(given).__name__}"
            )
    for key in keys.keys() - {*_FIELDS, *KEYS, *GROUPS}:
        if "." not in key:
            raise ConfigError(f"{command}: unknown key '{key}'; {suggestion(key, [*_FIELDS, *KEYS])}")


def _parameters(inputs: Code) -> Collection[str]:
    if callable(inputs):
        return signature_of(inputs).parameters
    files = KernelFiles([Path.cwd()], {})
    return files.parameters(files.function("inputs", inputs)) if ":" in inputs else ()


def _rank(asked: Collection[str], dims: Any) -> int:
    """Of the size that `inputs` asks for; 0 if it asks for none."""
    if dims and dims != "any":
        return len(listed(dims)) if {"size", *listed(dims)} & {*asked} else 0
    named = [len(ANY_DIMS) - at for at, name in enumerate(ANY_DIMS) if name in asked]
    return max([*named, 2 * ("shape" in asked), "size" in asked or "n" in asked])


def _is_one_shape(size: object, asked: Collection[str], dims: Any) -> bool:
    """A list is several sizes, unless it is plain numbers, one for each dim that `inputs` asks for."""
    if not (isinstance(size, list) and len(size) > 1 and all(type(extent) is int for extent in size)):
        return False
    return len(size) == _rank(asked, dims) or ("shape" in asked and len(size) <= len(ANY_DIMS))


def _to_check(asked: Collection[str], dims: Any, keys: Mapping[str, Any]) -> dict[str, Any]:
    """The fields by which a check knows what it may vary."""
    rank = int(_rank(asked, dims))
    sized = {"default": {"size": _CHECKED_SIZES.get(rank, [_CHECKED_EXTENT] * rank)}} if rank else {}
    return sized | ({"dtypes": _CHECKED_DTYPES} if "dtype" in asked and not keys.get("dtype") else {})


def call_of_bench(caller: FrameType, keys: Mapping[str, Any], candidate: str) -> str:
    """The call of `check` that the caller is making, as one of `bench` with these keys."""
    call = _call_at(caller) or _call_in("runner.check(function, inputs=inputs, reference=reference)")
    call.func = ast.Attribute(call.func.value if isinstance(call.func, ast.Attribute) else ast.Name("runner"), "bench")
    if call.args and isinstance(candidates := call.args[0], ast.Dict):
        pairs = [
            (key, code)
            for key, code in zip(candidates.keys, candidates.values, strict=True)
            if getattr(key, "value", None) == candidate
        ]
        call.args[0] = ast.Dict([key for key, _ in pairs], [code for _, code in pairs]) if pairs else candidates
    call.keywords = [word for word in call.keywords if word.arg not in (*keys, "budget", "fail_fast", "baseline")]
    call.keywords += [ast.keyword(key, ast.Constant(value)) for key, value in keys.items() if value is not None]
    return ast.unparse(call)


def _call_in(text: str) -> ast.Call:
    return next(node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))


def _call_at(frame: FrameType) -> ast.Call | None:
    """None where Python has kept no source, as at its prompt."""
    place = inspect.getframeinfo(frame, 0).positions
    nodes = ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename))))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    return next(
        (call for call in calls if place and (call.end_lineno, call.end_col_offset) == (place[1], place[3])), None
    )
