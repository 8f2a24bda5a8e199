"""Each task's best candidate, and KernelBench's scores."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis.tables.table import Table
from runner.results.row import Row, problem_of
from runner.spec.errors import Status

_MOST_TASKS = 300
# A candidate with several rows has the worst of their statuses.
_FROM_THE_BEST = ("ok", "unverified", "skipped", "wrong", "error", "crashed", "timeout")


@dataclass(frozen=True)
class _Candidate:
    name: str
    status: str
    # The geometric mean over its rows, if all are ok and timed. Otherwise 0.
    speed_up: float


def _candidate(name: str, rows: list[Row], references: Sequence[Row]) -> _Candidate:
    status = max((row["status"] for row in rows), key=_FROM_THE_BEST.index)
    theirs = {problem_of(row): row.get("time_ms") for row in references if row["status"] == Status.OK}
    ratios = [
        row.get("vs_baseline") or (theirs.get(problem_of(row)) or 0) / (row.get("time_ms") or math.inf) for row in rows
    ]
    return _Candidate(name, status, statistics.geometric_mean(ratios) if status == Status.OK and all(ratios) else 0)


def _ranked(rows: list[Row], has_candidates: bool) -> list[_Candidate]:
    references, by_name = [row for row in rows if row["baseline"]], dict[str, list[Row]]()
    for row in rows:
        if row["baseline"] != has_candidates:
            by_name.setdefault(row["kernel"], []).append(row)
    candidates = (_candidate(name, own, references) for name, own in by_name.items())
    return sorted(candidates, key=lambda candidate: (_FROM_THE_BEST.index(candidate.status), -candidate.speed_up))


def tasks_table(rows: Sequence[Row]) -> Table:
    """It has no cells if no row is of a task. With no candidate at all, it is of the tasks' own references."""
    rows, tasks = [row for row in rows if row.get("task")], dict[str, list[Row]]()
    for row in rows:
        tasks.setdefault(row["task"], []).append(row)
    has_candidates, all_best, cells = not all(row["baseline"] for row in rows), list[_Candidate](), []
    for own in tasks.values():
        candidates = _ranked(own, has_candidates)
        all_best.append(best := candidates[0] if candidates else _Candidate("-", "", 0))
        ok = f"{sum(candidate.status == Status.OK for candidate in candidates)} of {len(candidates)}"
        cells.append([own[0]["family"], best.name, best.status, f"{best.speed_up:.2f}x" if best.speed_up else "", ok])
    count, ok_count = max(len(tasks), 1), sum(best.status == Status.OK for best in all_best)
    scores = ", ".join(f"fast_{p} {sum(best.speed_up > p for best in all_best) / count:.0%}" for p in (1, 2))
    if not any(row["backend"] == "cuda" for row in rows):
        scores = "fast_p needs a GPU"
    title = f"{ok_count:,} of {len(tasks):,} tasks ok ({ok_count / count:.0%}); {scores}"
    header = ["task", "best candidate", "status", "speed-up", "candidates ok"]
    return Table(title, header, cells[:_MOST_TASKS], (3, 4), max(len(cells) - _MOST_TASKS, 0))
