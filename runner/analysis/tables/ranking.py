"""Rows as a table of text, each problem's fastest first."""

import math
from collections.abc import Callable, Sequence

from runner.analysis import wording
from runner.analysis.tables.table import Table
from runner.results.row import PARAM_PREFIX, Row, problem_of
from runner.results.warnings import RowWarning

_VARIABLES = (
    *("kernel", "dtype", "shape", "block_shape", "grid_shape", "cache", "stream", "init", "seed", "l2", "batch"),
    *("layout", "overrides", "tag", "device", "arch"),
)
_SHOWN_IF_SET = ("kernel", "overrides")
_LEAST_ROWS_A_PROBLEM = 5

# A row, and whether it is tied for first place.
Placed = tuple[Row, bool]


def ranked(rows: Sequence[Row]) -> list[list[Placed]]:
    """Rows are tied when their interval overlaps the fastest one's. An unverified time is shown, but never leads."""
    problems: dict[object, list[Row]] = {}
    for row in rows:
        problems.setdefault(problem_of(row), []).append(row)
    rankings = []
    for rivals in problems.values():
        rivals.sort(key=lambda row: (row["status"] != "ok", row.get("time_ms") or math.inf))
        limit = rivals[0].get("time_high_ms") or 0
        tied = [row["status"] == "ok" and (row.get("time_low_ms") or math.inf) <= limit for row in rivals]
        several = sum(tied) > 1
        rankings.append([(row, is_tied and several) for row, is_tied in zip(rivals, tied, strict=True)])
    return rankings


def _excerpt(rankings: list[list[Placed]], most: int) -> list[Placed]:
    """Of a long sweep: problems from all through it, and the fastest rows of each."""
    if sum(map(len, rankings)) > most:
        rankings = rankings[:: math.ceil(len(rankings) * _LEAST_ROWS_A_PROBLEM / most)]
        rankings = [ranking[: most // len(rankings)] for ranking in rankings]
    return [entry for ranking in rankings for entry in ranking]


def _measure(column: str, show: Callable[[float], str] = wording.figure) -> Callable[[Row], str]:
    return lambda row: "" if row.get(column) is None else show(row[column])


def _with_copies(row: Row) -> str:
    is_known = row.get("gflops") and row.get("end_to_end_ms")
    return wording.figure(row["flops"] / row["end_to_end_ms"] / 1e6) if is_known else ""


def _share(column: str) -> Callable[[Row], str]:
    return _measure(column, "{:.0%}".format)


def _error(column: str) -> Callable[[Row], str]:
    return _measure(column, lambda error: f"{error:.1e}" if error else "")


_MEASURES: dict[str, Callable[[Row], str]] = {
    "ms": _measure("time_ms", lambda ms: wording.figure(ms, 4)),
    "±": lambda row: wording.spread(row).removeprefix("± ") if row.get("time_ms") else "",
    "mJ": _measure("energy_j", lambda joules: wording.figure(1e3 * joules)),
    "GB/s": _measure("gbps"),
    "GFLOP/s": _measure("gflops"),
    "with copies": _with_copies,
    "of peak": _share("peak_fraction"),
    "x baseline": _measure("vs_baseline", "{:.2f}".format),
    "x CPU": _measure("speedup"),
    "mean rel err": _error("mean_rel_err"),
    "max rel err": _error("max_rel_err"),
    "of tolerance": _measure("tolerance_used", lambda share: wording.percentage(share) if share else ""),
    "DRAM": _share("dram_throughput"),
    "SM": _share("sm_throughput"),
    "L2 hits": _share("l2_hit_rate"),
    "occupancy": _share("achieved_occupancy"),
    "conflicts": _measure("bank_conflicts", "{:,.0f}".format),
}


def results_table(rows: Sequence[Row], most: int, title: str = "") -> Table:
    """Has a column for each thing that differs among the rows; what they share goes in the title."""
    order = _excerpt(ranked(rows), most)
    params = dict.fromkeys(column for row, _ in order for column in row if column.startswith(PARAM_PREFIX))
    values = {column: {row.get(column) for row, _ in order} - {None} for column in (*_VARIABLES, *params)}
    values |= {column: {row.get(column) for row in rows} - {None} for column in ("dtype", "shape")}
    varied = [column for column, found in values.items() if len(found) > (column not in _SHOWN_IF_SET)]
    shared = [wording.value(column, *values[column]) for column in ("dtype", "shape") if len(values[column]) == 1]
    measures = {name: show for name, show in _MEASURES.items() if any(show(row) for row, _ in order)}
    cells = [
        [
            *(wording.value(column, row.get(column)) for column in varied),
            row["status"],
            *(show(row) for show in measures.values()),
            "tied" if tied else "",
        ]
        for row, tied in order
    ]
    return Table(
        ", ".join([title, *shared]) if title else "",
        [*map(wording.title, varied), "status", *measures, ""],
        cells,
        numeric=range(len(varied) + 1, len(varied) + 1 + len(measures)),
        hidden=len(rows) - len(order),
    )


def warnings_of(rows: Sequence[Row]) -> list[str]:
    """One for each kind, with the first point that has it."""
    kinds: dict[str, list[tuple[Row, RowWarning]]] = {}
    for row in rows:
        for warning in map(RowWarning.from_stored, row.get("warnings") or ()):
            kinds.setdefault(warning.kind, []).append((row, warning))
    return [
        f"{wording.point(row)}{f' (and {len(more):,} more)' if more else ''}: {warning}"
        for (row, warning), *more in kinds.values()
    ]
