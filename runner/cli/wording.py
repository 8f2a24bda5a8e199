"""A row's parts in words."""

import math

from runner.results.row import Row, params_of
from runner.spec.units import format_size

STATUS_STYLES = {"ok": "green", "unverified": "yellow", "skipped": "dim"}


def status_style(status: str) -> str:
    return STATUS_STYLES.get(status, "bold red")


def figure(value: float, digits: int = 3) -> str:
    """To that many significant digits, with no exponent."""
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(decimals, 0)}f}"


def size(row: Row) -> str:
    return format_size(tuple(map(int, row["shape"].split("x"))))


def point(row: Row) -> str:
    parts = [
        row["kernel"],
        f"{row['dtype'] or ''}[{size(row)}]",
        row["block"] and f"block {row['block_shape']}",
        row["grid"] and f"grid {row['grid_shape']}",
        *(f"{name} {value}" for name, value in params_of(row).items()),
        row["cache"] != "PREFER_NONE" and row["cache"],
        row["stream"] and "stream",
        row["init"] != "uniform" and row["init"],
        row["seed"] and f"seed {row['seed']}",
        row["l2"] != "cold" and f"{row['l2']} L2",
        row["batch"] > 1 and f"batch {row['batch']}",
    ]
    return "  ".join(filter(None, parts))


def spread(row: Row) -> str:
    arm = max(row["time_high_ms"] - row["time_ms"], row["time_ms"] - row["time_low_ms"])
    return f"± {arm / row['time_ms']:.1%}" if row["time_ms"] else ""


def time(row: Row) -> str:
    return f"{figure(row['time_ms'])} ms {spread(row)}"


def rates(row: Row) -> str:
    parts = [
        f"{figure(row[column])} {unit}" for column, unit in (("gbps", "GB/s"), ("gflops", "GFLOP/s")) if row[column]
    ]
    return ", ".join([*parts, f"{row['peak_fraction']:.0%} of peak"] if parts else [])


def speedups(row: Row) -> str:
    if not row["speedup"]:
        return ""
    return f"{figure(row['speedup'], 2)}x the CPU ({figure(row['speedup_end_to_end'], 2)}x with copies)"


def verdict(row: Row) -> str:
    if row["message"]:
        return str(row["message"])
    if row.get("max_abs_err") is None:
        return "passed its check"
    if row["max_abs_err"] == 0:
        return "exact match with the reference"
    return (
        f"matches the reference: relative error {row['mean_rel_err']:.1e} on average, {row['max_rel_err']:.1e} at most"
    )
