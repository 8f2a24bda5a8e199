"""Shows rows: one in full, one in a line, or a sweep's as a table."""

import textwrap
from collections.abc import Sequence

from runner.analysis import advice, wording
from runner.analysis.tables import ranking
from runner.analysis.tables.tasks import tasks_table
from runner.cli import terminal
from runner.cli.terminal import status_style, text
from runner.results.row import Row
from runner.spec.errors import PASSED

_MOST_STEPS = 8
_MOST_TABLE_ROWS = 100


def _labelled(label: str, content: str, style: str = "") -> None:
    width = max(len(label), 5) + 1
    if content:
        indented = textwrap.indent(content, " " * (width + 2)).lstrip()
        terminal.out.print(text(f"  {label:<{width}}", style) + text(indented))


def show_in_full(row: Row) -> None:
    terminal.out.print(text(wording.point(row), "bold") + text(f"      {row['device']}"))
    unwatched = wording.unwatched(row)
    _labelled(row["status"], "; ".join(filter(None, [wording.verdict(row), unwatched])), status_style(row["status"]))
    if row.get("time_ms") is not None:
        _show_times(row)
    if row["status"] in PASSED:
        _labelled("uses", wording.resources(row))
        _labelled("tuned", wording.autotuned(row))
        _labelled("ncu", wording.counters(row))
        _labelled("lines", "\n".join(advice.in_words(row)))
    for warning in row.get("warnings") or ():
        _labelled("note", warning if warning != unwatched else "", "yellow")


def _show_times(row: Row) -> None:
    _labelled("time", "   ".join(filter(None, [wording.time(row), wording.rates(row), wording.speedups(row)])))
    _labelled("energy", wording.energy(row))
    steps = [f"{step['name']} {wording.figure(step['time_ms'], 2)}" for step in row["steps"] if step["time_ms"]]
    if len(steps) > 1:
        _labelled("steps", "   ".join(steps[:_MOST_STEPS]) + " ms" + ("   ..." if len(steps) > _MOST_STEPS else ""))


def show_in_a_line(row: Row, position: str) -> None:
    first, *rest = (row["message"] or "").splitlines() or [""]
    rest.extend(advice.in_words(row) if row["status"] in PASSED else ())
    result = wording.time(row) if row.get("time_ms") is not None else first or wording.unwatched(row)
    status = text(f"{row['status']:<7}", status_style(row["status"]))
    line = text(f"{position} ") + status + text(f" {wording.point(row)}" + (f":  {result}" if result else ""))
    terminal.out.print(line, *(text(f"\n{' ' * len(position)}   {more}") for more in rest), sep="")


def show_table(rows: Sequence[Row]) -> None:
    tasks = tasks_table(rows)
    # The params of many tasks would each need a column.
    if own := [row for row in rows if len(tasks.cells) == 1 or not row.get("task")]:
        terminal.show(ranking.results_table(own, _MOST_TABLE_ROWS))
    if tasks.cells:
        terminal.show(tasks)


def show_warnings(rows: Sequence[Row]) -> None:
    for warning in ranking.warnings_of(rows):
        terminal.note(warning)
