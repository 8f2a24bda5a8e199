"""The default command: runs a point or a sweep, and reports each row once it is stored."""

from collections import Counter
from contextlib import closing

from runner.cli import result_view, terminal
from runner.config.overrides import Overrides
from runner.config.request import build_request
from runner.execute.events import Notice, Started
from runner.execute.lane import KEEP_FOLDER
from runner.execute.sweep import execute
from runner.results.row import Row
from runner.spec.errors import FAILED, Status

# The table needs none of these, and a long sweep would pile them up.
_BULKY = ("samples_ms", "steps", "config", "command", "message")


def run(overrides: Overrides) -> int:
    request = build_request(overrides)
    rows: list[Row] = []
    total = 0
    with closing(execute(request)) as events:
        for event in events:
            if isinstance(event, Notice):
                terminal.note(event.text)
            elif isinstance(event, Started):
                total += event.point_count
                if total > 1:
                    terminal.out.print(terminal.text(f"{event.point_count:,} points on {event.device.name}"))
            else:
                rows.append({column: value for column, value in event.row.items() if column not in _BULKY})
                if total == 1:
                    result_view.show_in_full(event.row)
                else:
                    result_view.show_in_a_line(event.row, f"[{len(rows):>{len(str(total))}}/{total}]")
    statuses = Counter(row["status"] for row in rows)
    folder = request.points[0].output.rstrip("/")
    summary = f"saved to {folder}/"
    if len(rows) > 1:
        terminal.out.print()
        result_view.show_table(rows)
        summary = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common()) + f"; {summary}"
    if any(point.keep for point in request.points):
        summary += f", with kept files in {folder}/{KEEP_FOLDER}/{rows[0]['run_id'] if len(rows) == 1 else 'RUN_ID'}/"
    terminal.out.print(terminal.text(summary))
    if FAILED & set(statuses):
        return 1
    return 2 if set(statuses) == {Status.SKIPPED} else 0
