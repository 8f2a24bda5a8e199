"""Which kernel of a family is faster, and where: each one's ratio to the baseline, problem by problem."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis import axes, wording
from runner.analysis.tables.table import Table
from runner.results.row import CONDITIONS, Row, problem_of
from runner.spec.errors import Status

_MOST_KERNELS, _MOST_PROBLEMS = 12, 200


@dataclass(frozen=True)
class Ratios:
    """`best` has each kernel's row at each of the `problems`: its fastest one that is ok, or else any other."""

    baseline: str
    # The columns in which problems differ, and a row of each problem.
    varied: list[str]
    problems: list[Row]
    best: dict[str, list[Row | None]]

    def label(self, problem: Row) -> str:
        *conditions, shape = (problem.get(column) for column in self.varied)
        return ", ".join(filter(None, [wording.value("shape", shape), axes.label(self.varied[:-1], (*conditions,))]))


def ratio_of(row: Row | None) -> float | None:
    """An unverified time wins nothing."""
    return row.get("vs_baseline") if row and row["status"] == Status.OK else None


def ratios_of(rows: Sequence[Row]) -> Ratios | None:
    """Of one family on one device. None if nothing has been timed against a baseline."""
    rivals = sorted((row for row in rows if not row["baseline"]), key=lambda row: ratio_of(row) or 0)
    if not any(map(ratio_of, rivals)):
        return None
    found = {(row["kernel"], problem_of(row)): row for row in rivals}
    varied = [column for column in CONDITIONS if len({row.get(column) for row in rivals} - {None}) > 1]

    def order(row: Row) -> tuple[list[str], list[int]]:
        return [str(row.get(column)) for column in varied], list(map(int, (row.get("shape") or "0").split("x")))

    problems = {problem_of(row): row for row in sorted(rivals, key=order)}
    kernels = sorted({row["kernel"] for row in rivals})
    best = {kernel: [found.get((kernel, problem)) for problem in problems] for kernel in kernels}
    baseline = ", ".join(sorted({row["kernel"] for row in rows if row["baseline"]})) or "the baseline"
    return Ratios(baseline, [*varied, "shape"], list(problems.values()), best)


def _cell(row: Row | None) -> str:
    if ratio := ratio_of(row):
        return f"{ratio:.2f}x"
    return "" if not row else "no baseline" if row["status"] == Status.OK else str(row["status"])


def _summary(ratios: Ratios, kernel: str) -> list[str]:
    rows = list(filter(None, ratios.best[kernel]))
    timed = [(ratio, row) for row in rows if (ratio := ratio_of(row))]
    others = Counter(_cell(row) for row in rows if not ratio_of(row))
    counts = [f"{len(timed)} of {len(rows)}", ", ".join(f"{count} {status}" for status, count in others.most_common())]
    if not timed:
        return [kernel, "", "", "", *counts]
    worst, where = min(timed, key=lambda pair: pair[0])
    mean = statistics.geometric_mean(ratio for ratio, _ in timed)
    return [kernel, f"{mean:.2f}x", f"{worst:.2f}x", ratios.label(where), *counts]


def ratio_tables(rows: Sequence[Row]) -> list[Table]:
    if not (ratios := ratios_of(rows)):
        return []
    title = f"{rows[0]['family']}: speed against {ratios.baseline}"
    header = ["kernel", "geometric mean", "worst", "worst at", "compared", "not compared"]
    summary = Table(
        f"{title} (over 1 is faster)", header, [_summary(ratios, kernel) for kernel in ratios.best], (1, 2, 4)
    )
    if len(ratios.problems) == 1:
        return [summary]
    kernels, labels = list(ratios.best)[:_MOST_KERNELS], len(ratios.varied)
    cells = [
        [
            *(wording.value(column, problem.get(column)) for column in ratios.varied),
            *(_cell(ratios.best[kernel][at]) for kernel in kernels),
        ]
        for at, problem in enumerate(ratios.problems[:_MOST_PROBLEMS])
    ]
    numeric, hidden = range(labels, labels + len(kernels)), len(ratios.problems) - len(cells)
    return [summary, Table(f"{title}, by shape", [*ratios.varied, *kernels], cells, numeric, hidden)]
