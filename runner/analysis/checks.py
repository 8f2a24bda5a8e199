"""What a check found, or covered, in words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from runner.analysis import wording
from runner.spec.language.names import ANY_DIMS
from runner.spec.settings import BEYOND_A_RANGE
from runner.spec.units import format_shape
from runner.studies.check.faults import Fault
from runner.studies.check.study import CheckReport
from runner.studies.check.trials import Result, Tried

_MOST_REASONS = 3
_SIGNS_AND_SCALES = ("negative", "signed", "large", "large_negative", "tiny", *BEYOND_A_RANGE)


def heading(fault: Fault) -> str:
    return wording.point(fault.smallest.row) + ("" if fault.is_shrunk else "  (no time was left to shrink it)")


def keys_of(fault: Fault) -> dict[str, Any]:
    """Those that a check of a function varies, as a Python call takes them. None stands for the default."""
    point = fault.smallest.point
    return {
        "size": point.size and (point.size if len(point.size) > 1 else point.size[0]),
        "dtype": point.dtype and point.dtype.value,
        "init": point.init,
        "layout": point.layout,
        "seed": point.seed or None,
        "params": dict(point.params) or None,
        "sanitize": point.sanitize or None,
    }


def advice(fault: Fault) -> str:
    if fault.is_of_a_function:
        if fault.smallest.point.layout:
            return "if the function is not meant for such a layout, let it assert that, or call .contiguous()"
        if fault.needs_inputs and not fault.smallest.point.task:
            return "if the function is not meant for such values, give check init=None"
        conditions = " and ".join(fault.requirement)
        return conditions and f"if the function is not meant for such sizes, let it assert {conditions}"
    if fault.requirement:
        conditions = ", ".join(fault.requirement)
        return f"if the kernel is not meant for such points, say so in its YAML with require: [{conditions}]"
    if fault.needs_inputs and fault.smallest.point.init in _SIGNS_AND_SCALES:
        return "if the kernel is not meant for such values, give its input a range: init: {uniform: [low, high]}"
    return ""


def details(fault: Fault) -> list[str]:
    """The command comes last."""
    row = fault.smallest.row
    return [*row["message"].splitlines(), *filter(None, [advice(fault), row["command"]])]


def coverage(report: CheckReport) -> str:
    passed = [trial.point for trial in report.passed]
    sizes = [tuple(map(int, trial.row["shape"].split("x"))) for trial in report.passed if trial.row["shape"]]
    blocks = sorted({point.block for point in passed if point.block})
    params = {name: _distinct(dict(point.params)[name] for point in passed) for name, _ in passed[0].params}
    sanitized = sum(point.sanitize for point in passed)
    parts = [
        _extents(report.dims, sizes),
        _listed("", _distinct(point.dtype for point in passed)),
        _listed("block ", map(format_shape, blocks)),
        _listed("grid ", map(format_shape, sorted({point.grid for point in passed if point.grid}))),
        *(
            _listed(f"{name} ", (wording.value("", value) for value in values))
            for name, values in params.items()
            if values[1:]
        ),
        _listed("inputs ", _distinct(trial.row["init"] if trial.point.init else "its own" for trial in report.passed)),
        _listed("layouts ", _distinct(point.layout and point.layout.partition(":")[0] for point in passed)),
        f"{sanitized:,} under compute-sanitizer" if report.passed[0].row["backend"] == "cuda" else "",
    ]
    return f"{wording.counted(len(passed), 'point')} in {report.seconds:.0f} s: {'; '.join(filter(None, parts))}"


def omissions(report: CheckReport) -> str:
    """Empty if there are none."""
    passed_over = (trial for trial in report.tried if trial.result is Result.PASSED_OVER)
    alike: dict[str, list[str]] = {}
    for reason in map(_reason, passed_over):
        alike.setdefault(re.sub(r"\d+", "", reason), []).append(reason)
    groups = sorted(alike.values(), key=len, reverse=True)
    parts = [f"{len(group):,} ({'such as: ' * (len(set(group)) > 1)}{group[0]})" for group in groups[:_MOST_REASONS]]
    if others := sum(map(len, groups[_MOST_REASONS:])):
        parts.append(f"{others:,} more")
    if report.left_out:
        parts.append(f"{report.left_out:,} (they need a larger budget=)")
    return f"passed over {', '.join(parts)}" if parts else ""


def not_tried(report: CheckReport) -> str:
    return f"not tried: {'; '.join(report.not_tried)}" if report.not_tried else ""


def why_unverified(report: CheckReport) -> str:
    if not report.tried:
        return f"no point of {report.kernel} ended in time: raise budget=, or run it once, which compiles it"
    message = Counter(trial.row["message"] for trial in report.tried).most_common(1)[0][0]
    return f"no point of {report.kernel} could be verified: {message}"


def _reason(tried: Tried) -> str:
    """Without its advice."""
    if tried.is_declined:
        return "the function or its inputs refuse them"
    if tried.was_refused:
        return "they do not compile, or an expression has no value"
    return str(tried.row["message"]).splitlines()[0].split(": ")[0]


def _distinct(values: Iterable[Any]) -> list[Any]:
    return [value for value in dict.fromkeys(values) if value is not None]


def _listed(label: str, values: Iterable[str]) -> str:
    text = ", ".join(values)
    return text and label + text


def _extents(dims: Sequence[str] | None, sizes: Sequence[tuple[int, ...]]) -> str:
    by_name: dict[str, list[int]] = {}
    for size in sizes:
        for name, extent in zip(dims or ANY_DIMS[-len(size) :], size, strict=False):
            by_name.setdefault(name, []).append(extent)
    ends = {name: dict.fromkeys((f"{min(seen):,}", f"{max(seen):,}")) for name, seen in by_name.items()}
    return ", ".join(f"{name} {' to '.join(span)}" for name, span in ends.items())
