"""Shows rows: one in full, one in a line, or a sweep's as a table."""

import math
import textwrap
from collections.abc import Callable, Sequence

from rich.text import Text

from runner.cli import terminal, wording
from runner.cli.terminal import text
from runner.results.row import PARAM_PREFIX, Row

_MOST_STEPS = 8
_MOST_TABLE_ROWS = 100
_MOST_TABLE_PROBLEMS = 20
_VARIABLE_COLUMNS = {
    "kernel": "kernel",
    "dtype": "dtype",
    "shape": "size",
    "block_shape": "block",
    "grid_shape": "grid",
    **{name: name for name in ("cache", "stream", "init", "seed", "l2", "batch", "tag", "backend")},
}
# Rows that agree on these solve the same problem, and so can be ranked.
_PROBLEM = ("backend", "device", "family", "dtype", "shape", "init")


def _labelled(label: str, content: str, style: str = "") -> None:
    width = max(len(label), 5) + 1
    terminal.out.print(text(f"  {label:<{width}}", style) + text(textwrap.indent(content, " " * (width + 2)).lstrip()))


def show_in_full(row: Row) -> None:
    terminal.out.print(text(wording.point(row), "bold") + text(f"      {row['device']}"))
    _labelled(row["status"], wording.verdict(row), wording.status_style(row["status"]))
    if row.get("time_ms") is None:
        return
    _labelled("time", "   ".join(filter(None, [wording.time(row), wording.rates(row), wording.speedups(row)])))
    steps = [f"{step['name']} {wording.figure(step['time_ms'], 2)}" for step in row["steps"] if step["time_ms"]]
    if len(steps) > 1:
        _labelled("steps", "   ".join(steps[:_MOST_STEPS]) + " ms" + ("   ..." if len(steps) > _MOST_STEPS else ""))
    if "no hold" in row["timing_method"]:
        _labelled("note", f"the time includes the host's launch cost ({row['timing_method']})")


def show_in_a_line(row: Row, position: str) -> None:
    first, *rest = (row["message"] or "").splitlines() or [""]
    result = wording.time(row) if row.get("time_ms") is not None else first
    status = text(f"{row['status']:<7}", wording.status_style(row["status"]))
    line = text(f"{position} ") + status + text(f" {wording.point(row)}" + (f":  {result}" if result else ""))
    terminal.out.print(line, *(text(f"\n{' ' * len(position)}   {more}") for more in rest), sep="")


def ranked(rows: Sequence[Row]) -> list[list[tuple[Row, bool]]]:
    """Each problem's rows, fastest first. The flag marks those whose interval overlaps the fastest one's."""
    problems: dict[object, list[Row]] = {}
    for row in rows:
        problems.setdefault(tuple(row[column] for column in _PROBLEM), []).append(row)
    rankings = []
    for rivals in problems.values():
        rivals.sort(key=lambda row: row.get("time_ms") or math.inf)
        tied = [bool(row.get("time_ms")) and row["time_low_ms"] <= rivals[0]["time_high_ms"] for row in rivals]
        several = sum(tied) > 1
        rankings.append([(row, is_tied and several) for row, is_tied in zip(rivals, tied, strict=True)])
    return rankings


def _excerpt(rankings: list[list[tuple[Row, bool]]]) -> list[tuple[Row, bool]]:
    """Of a long sweep: problems from all through it, and the fastest rows of each."""
    if sum(map(len, rankings)) > _MOST_TABLE_ROWS:
        rankings = rankings[:: math.ceil(len(rankings) / _MOST_TABLE_PROBLEMS)]
        rankings = [ranking[: _MOST_TABLE_ROWS // len(rankings)] for ranking in rankings]
    return [entry for ranking in rankings for entry in ranking]


def _cell(row: Row, column: str) -> str:
    value = row.get(column)
    if column == "shape":
        return wording.size(row)
    return "-" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _measure(column: str, show: Callable[[float], str] = wording.figure) -> Callable[[Row], str]:
    return lambda row: "" if row.get(column) is None else show(row[column])


def _with_copies(row: Row) -> str:
    return wording.figure(row["flops"] / row["end_to_end_ms"] / 1e6) if row.get("gflops") else ""


_MEASURES: dict[str, Callable[[Row], str]] = {
    "ms": _measure("time_ms", lambda ms: wording.figure(ms, 4)),
    "±": lambda row: wording.spread(row).removeprefix("± ") if row.get("time_ms") else "",
    "GB/s": _measure("gbps"),
    "GFLOP/s": _measure("gflops"),
    "with copies": _with_copies,
    "of peak": _measure("peak_fraction", "{:.0%}".format),
    "x CPU": _measure("speedup"),
    "mean err": _measure("mean_rel_err", lambda error: f"{error:.1e}" if error else ""),
    "max err": _measure("max_rel_err", lambda error: f"{error:.1e}" if error else ""),
}


def show_table(rows: Sequence[Row]) -> None:
    params = {
        column: column.removeprefix(PARAM_PREFIX) for row in rows for column in row if column.startswith(PARAM_PREFIX)
    }
    varied = {
        column: title
        for column, title in (_VARIABLE_COLUMNS | params).items()
        if column == "kernel" or len({row.get(column) for row in rows} - {None}) > 1
    }
    order = _excerpt(ranked(rows))
    measures = {title: show for title, show in _MEASURES.items() if any(show(row) for row, _ in order)}
    table: list[list[str | Text]] = [[text(title, "bold") for title in (*varied.values(), "status", *measures, "")]]
    for row, tied in order:
        status = text(row["status"], wording.status_style(row["status"]))
        table.append(
            [
                *(_cell(row, column) for column in varied),
                status,
                *(show(row) for show in measures.values()),
                "tied" if tied else "",
            ]
        )
    terminal.print_table(table, right=range(len(varied) + 1, len(varied) + 1 + len(measures)))
    if hidden := len(rows) - len(order):
        terminal.out.print(f"... and {hidden:,} more rows, which pandas.read_parquet shows")
