"""One result as it is stored, and what makes two results the same point or the same problem."""

import hashlib
import json
from collections.abc import Hashable, Mapping
from typing import Any

from runner.spec.hardware.architectures import DEFAULT_CC, arch_of

Row = dict[str, Any]

SCHEMA_VERSION = 1
PARAM_PREFIX = "param_"
POINT_COLUMNS = (
    *("kernel", "family", "dtype", "size", "shape", "block", "block_shape", "grid", "grid_shape"),
    *("cache", "stream", "init", "seed", "l2", "batch"),
)
# Most of a row's bytes, which tables and plots do not need.
BULKY_COLUMNS = ("samples_ms", "config", "command", "depends_on")


def params_of(row: Row) -> dict[str, Any]:
    return {
        column.removeprefix(PARAM_PREFIX): value
        for column, value in row.items()
        if column.startswith(PARAM_PREFIX) and value is not None
    }


def chosen_arch(row: Row) -> str | None:
    """None where it goes without saying: a GPU's own, and the emulator's default."""
    arch = row.get("arch")
    return arch if row.get("backend") == "emulator" and isinstance(arch, str) and arch != arch_of(DEFAULT_CC) else None


def point_id(row: Row) -> str:
    """Stored rows are paired by this, so a point keeps its id: a newer column counts only where it is set."""
    point = {column: row.get(column) for column in (*POINT_COLUMNS, "backend", "device")}
    point |= {column: row[column] for column in ("overrides", "layout") if row.get(column)}
    if arch := chosen_arch(row):
        point["arch"] = arch
    text = json.dumps([point, params_of(row)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


# What is solved and how that is timed, size apart. The kernel, its launch and its params are how it is solved.
CONDITIONS = ("dtype", "stream", "init", "data", "layout", "seed", "l2", "batch")
PROBLEM = ("backend", "device", "family", "shape", *CONDITIONS)


def problem_of(columns: Mapping[str, Any]) -> Hashable:
    return tuple(map(columns.get, PROBLEM))
