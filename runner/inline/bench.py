"""The kernel that `runner.bench` runs."""

from collections.abc import Callable, Mapping
from typing import Any

from runner.inline.kernels import InlineKernel, name_of
from runner.spec.errors import ConfigError, suggestion
from runner.spec.settings import GROUPS, KEYS

Code = Callable[..., Any] | str
_FIELDS = (
    *("name", "about", "family", "baseline", "dims", "arrays", "reference_on", "tolerance", "check"),
    *("bytes", "flops", "computes_in", "params"),
)


def bench_keys(function: Code, inputs: Code, reference: Code | None, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a run. Among `keys` are also fields of the kernel."""
    if "kernel" in keys:
        raise ConfigError("bench takes no kernel=: its function is the kernel, and name= names it")
    for role, given in (("function", function), ("inputs", inputs), ("reference", reference or "")):
        if not (callable(given) or isinstance(given, str)):
            raise ConfigError(f"bench: {role} must be a function or 'file.py:function', not a {type(given).__name__}")
    for key in keys.keys() - {*_FIELDS, *KEYS, *GROUPS}:
        if "." not in key:
            raise ConfigError(f"bench: unknown key '{key}'; {suggestion(key, [*_FIELDS, *KEYS])}")
    fields = {name: keys[name] for name in _FIELDS if keys.get(name) is not None}
    dotted = {key.removeprefix("params."): value for key, value in keys.items() if key.startswith("params.")}
    # Whatever is held against one reference solves one problem.
    family = name_of(reference) if reference and name_of(reference) != "lambda" else None
    described = {
        "family": family,
        **({} if "dims" in fields else {"dims": "any", "let": {"n": "size"}}),
        "inputs": inputs,
        # The worker replaces it with what the function returns.
        "buffers": {"output": {"role": "out", "dtype": "uint8"}},
        "steps": [{"python": function}],
        "reference": reference,
        **fields,
        "params": {**fields.get("params", {}), **dotted},
    }
    others = {key: value for key, value in keys.items() if key not in _FIELDS}
    return {"kernel": InlineKernel(described, is_bench=True), **others}
