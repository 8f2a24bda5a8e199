"""A row's parts in words."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from runner.results.row import PARAM_PREFIX, Row, chosen_arch, params_of
from runner.results.statistics import estimate_of
from runner.results.warnings import RowWarning, WarningKind
from runner.spec.units import format_size

# Control codes, lone surrogates, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
TITLES = {"shape": "size", "block_shape": "block", "grid_shape": "grid"}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("?", text)


def title(column: str) -> str:
    return TITLES.get(column, column.removeprefix(PARAM_PREFIX))


def value(column: str, held: object) -> str:
    """A value of one of the point's columns, as it would be typed."""
    if held is None or held != held:
        return "-"
    if column == "shape":
        return format_size(tuple(map(int, str(held).split("x"))))
    if isinstance(held, float):
        return f"{held:.12g}"
    return str(held).lower() if isinstance(held, bool | np.bool_) else str(held)


def figure(number: float, digits: int = 3) -> str:
    """To that many significant digits, with no exponent."""
    decimals = digits - 1 - math.floor(math.log10(abs(number))) if number and math.isfinite(number) else 0
    return f"{number:,.{max(decimals, 0)}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percentage(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def kernel_labels(kernels: Iterable[tuple[str, str, str]]) -> dict[tuple[str, str, str], str]:
    """By a kernel's name, where it is defined, and its task. The place is shown only if nothing else tells it apart."""
    distinct = set(kernels)
    counts = Counter((name, task) for name, place, task in distinct if place)
    return {
        (name, place, task): f"{name} ({place})" if place and counts[name, task] > 1 else name
        for name, place, task in distinct
    }


def labelled(rows: Sequence[Row]) -> list[Row]:
    """With those labels in place of the names."""
    kernels = [(row["kernel"], row.get("defined_in") or "", row.get("task") or "") for row in rows]
    labels = kernel_labels(kernels)
    return [row | {"kernel": labels[kernel]} for row, kernel in zip(rows, kernels, strict=True)]


def point(row: Row) -> str:
    parts = [
        row.get("task") and row["family"] != row["kernel"] and f"{row['family']}:",
        row["kernel"],
        f"{row.get('dtype') or ''}[{value('shape', row['shape'])}]",
        row.get("block_shape") and f"block {row['block_shape']}",
        row.get("grid_shape") and f"grid {row['grid_shape']}",
        *(f"{name} {value('', held)}" for name, held in params_of(row).items()),
        row.get("overrides"),
        chosen_arch(row),
        row.get("cache") != "PREFER_NONE" and row.get("cache"),
        row["stream"] and "stream",
        row.get("init") != "uniform" and row.get("init"),
        row.get("layout"),
        row["seed"] and f"seed {row['seed']}",
        row["l2"] != "cold" and f"{row['l2']} L2",
        row["batch"] > 1 and f"batch {row['batch']}",
    ]
    return "  ".join(part for part in parts if part)


def spread(row: Row) -> str:
    return f"± {estimate_of(row).relative_error:.1%}"


def time(row: Row) -> str:
    return f"{figure(row['time_ms'])} ms {spread(row)}"


def rates(row: Row) -> str:
    parts = [
        f"{figure(row[column])} {unit}" for column, unit in (("gbps", "GB/s"), ("gflops", "GFLOP/s")) if row[column]
    ]
    return ", ".join([*parts, f"{row['peak_fraction']:.0%} of peak"] if row["peak_fraction"] else parts)


def speedups(row: Row) -> str:
    if not row["speedup"]:
        return ""
    return f"{figure(row['speedup'], 2)}x the CPU ({figure(row['speedup_end_to_end'], 2)}x with copies)"


def autotuned(row: Row) -> str:
    if not row.get("configs"):
        return ""
    return f"{row['autotuned']}   {row['configs_verified']} of {row['configs']} configs verified"


def resources(row: Row) -> str:
    if row.get("registers") is None:
        return ""
    if row.get("occupancy") is None:
        return f"{row['registers']} registers"
    return f"{row['registers']} registers, {row['occupancy']:.0%} occupancy (limited by {row['occupancy_limit']})"


def counters(row: Row) -> str:
    forms = {
        "dram_throughput": "DRAM {:.0%}",
        "sm_throughput": "SM {:.0%}",
        "l2_hit_rate": "L2 hits {:.0%}",
        "achieved_occupancy": "occupancy {:.0%}",
        "bank_conflicts": "{:,} bank conflicts",
    }
    return ", ".join(form.format(row[column]) for column, form in forms.items() if row.get(column) is not None)


def energy(row: Row) -> str:
    return f"{figure(1e3 * row['energy_j'])} mJ a pass" if row.get("energy_j") else ""


def unwatched(row: Row) -> str:
    """What the emulator did not look for."""
    warnings = map(RowWarning.from_stored, row.get("warnings") or ())
    return next((str(warning) for warning in warnings if warning.kind == WarningKind.PARTLY_WATCHED), "")


def verdict(row: Row) -> str:
    if row["message"]:
        return str(row["message"])
    if row.get("max_abs_err") is None:
        return "passed its check"
    if row["max_abs_err"] == 0:
        return "exact match with the reference"
    if row.get("tolerance_used") is None:
        return f"matches the reference: largest absolute error {row['max_abs_err']:.1e}"
    used = percentage(row["tolerance_used"])
    return f"matches the reference: {used} of the tolerance used, largest absolute error {row['max_abs_err']:.1e}"
