"""The default command: runs a point or a sweep, and reports each row once it is stored."""

from contextlib import closing

from runner.analysis import wording
from runner.cli import result_view, terminal
from runner.cli.json_rows import WriteRow
from runner.cli.progress import Progress
from runner.config.overrides import Overrides
from runner.config.request import build_request
from runner.sweep.events import Stored
from runner.sweep.execution import execute
from runner.sweep.pool import KEEP_FOLDER


def run(overrides: Overrides, write_row: WriteRow) -> int:
    request = build_request(overrides)
    with Progress() as progress, closing(execute(request)) as events:
        for event in events:
            if isinstance(event, Stored):
                write_row(event.row)
            progress.show(event)
    rows, folder = wording.labelled(progress.rows), request.points[0].output.rstrip("/")
    summary = f"already in {folder}/" if rows and progress.resumed == len(rows) else f"saved to {folder}/"
    if progress.total > 1 and rows:
        result_view.show_table(rows)
        result_view.show_warnings(rows)
        summary = f"{progress.tally}; {summary}"
    if rows and any(point.keep for point in request.points):
        summary += f", with kept files in {folder}/{KEEP_FOLDER}/{rows[0]['run_id'] if len(rows) == 1 else 'RUN_ID'}/"
    if left := progress.total - len(rows):
        summary += f"\n{left:,} of {progress.total:,} points did not run; resume=true runs what is not yet ok"
    terminal.out.print(terminal.text(summary))
    return progress.exit_code
