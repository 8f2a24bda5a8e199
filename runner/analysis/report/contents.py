"""What a report says, whatever its format."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from runner.analysis import wording
from runner.analysis.selection import rows_of
from runner.analysis.tables import ranking
from runner.analysis.tables.dips import dips_table
from runner.analysis.tables.lines import lines_table
from runner.analysis.tables.ratios import ratio_tables
from runner.analysis.tables.table import Table
from runner.analysis.tables.tasks import tasks_table
from runner.results.row import Row

_MOST_ROWS = 600
_MOST_LISTED = 100
_MOST_PROFILES = 20
_MOST_ROWS_IN_ALL = 3000
_EMULATED = "Rows of the CPU emulator have verdicts but no times: it checks a kernel, and only a GPU can time one."


@dataclass(frozen=True)
class Report:
    summary: str
    # With no cells, if no row is of a task.
    tasks: Table
    # By device and family.
    results: dict[tuple[str, str], Table]
    ratios: dict[tuple[str, str], list[Table]]
    profiles: dict[tuple[str, str], list[Table]]
    # Those with any rows, of: failed points, skipped points, dips.
    findings: list[Table]
    notes: list[str]

    @property
    def tables(self) -> list[Table]:
        return [
            *[self.tasks] * bool(self.tasks.cells),
            *(table for key, own in self.results.items() for table in (own, *self.ratios[key], *self.profiles[key])),
            *self.findings,
        ]


def build_report(frame: pd.DataFrame) -> Report:
    rows = rows_of(frame)
    families: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        families.setdefault((row["device"], row["family"]), []).append(row)
    most = min(_MOST_ROWS, max(_MOST_ROWS_IN_ALL // len(families), 10)) if len(rows) > _MOST_ROWS_IN_ALL else _MOST_ROWS
    results = {
        (device, family): ranking.results_table(families[device, family], most, f"{family} on {device}")
        for device, family in sorted(families)
    }
    findings = [
        _reasons("Failed points", [row for row in rows if row["status"] not in ("ok", "unverified", "skipped")]),
        _reasons("Unverified points", [row for row in rows if row["status"] == "unverified"]),
        _reasons("Skipped points", [row for row in rows if row["status"] == "skipped"]),
        dips_table(frame, _MOST_LISTED),
    ]
    notes = [_EMULATED] if (frame.backend == "emulator").any() else []
    return Report(
        _summary(frame),
        tasks_table(rows),
        results,
        {key: ratio_tables(own) for key, own in families.items()},
        {key: [lines_table(row) for row in own if row.get("lines")][-_MOST_PROFILES:] for key, own in families.items()},
        [table for table in findings if table.cells],
        notes + ranking.warnings_of(rows),
    )


def _reasons(title: str, rows: list[Row]) -> Table:
    cells = [[wording.point(row), row["status"], row.get("message") or ""] for row in rows[:_MOST_LISTED]]
    return Table(title, ["point", "status", "reason"], cells, hidden=len(rows) - len(cells))


def _summary(frame: pd.DataFrame) -> str:
    counts = ", ".join(f"{count:,} {status}" for status, count in Counter(frame.status).most_common())
    sweeps = frame.sweep_id.unique()
    origin = f"sweep {sweeps[0]}" if len(sweeps) == 1 else f"{len(sweeps):,} sweeps, the last"
    return f"{counts}; {origin} of {frame.timestamp.max():%Y-%m-%d %H:%M} UTC"
