"""What "the same problem" means: only rows of one problem are ranked, tuned against each other or given a ratio."""

from collections.abc import Hashable, Mapping
from typing import Any

# What is solved and how that is timed, size apart. The kernel, its launch and its params are how it is solved.
CONDITIONS = ("dtype", "stream", "init", "data", "seed", "l2", "batch")
PROBLEM = ("backend", "device", "family", "shape", *CONDITIONS)


def problem_of(columns: Mapping[str, Any]) -> Hashable:
    return tuple(map(columns.get, PROBLEM))
