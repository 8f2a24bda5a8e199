"""`check`: searches for sizes and inputs that break a kernel, and shows the smallest."""

import signal
import sys
import time
from collections.abc import Sequence

from runner.analysis import checks
from runner.analysis.wording import counted
from runner.cli import terminal
from runner.cli.json_rows import WriteRow, json_rows
from runner.cli.parser import Parser, split_key
from runner.cli.progress import new_bar
from runner.cli.terminal import status_style, text
from runner.config.overrides import Overrides
from runner.config.request import build_request
from runner.spec.points import Request
from runner.studies.check.faults import Fault
from runner.studies.check.study import DEFAULT_BUDGET_S, CheckReport, CheckStarted, check
from runner.studies.check.trials import Result, Tried
from runner.studies.options import parse_budget
from runner.sweep.events import Notice

_A_LINE_EVERY_S = 5


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        prog="python -m runner check",
        description=f"Searches for sizes and inputs that break a kernel, within budget={DEFAULT_BUDGET_S} seconds.",
        epilog="example: python -m runner check kernel=sum dtype=float32 params.loads=1,4 budget=60",
    )
    parser.add_argument(
        "words", nargs="*", metavar="key=values", help="keys to hold to these values, and budget=SECONDS"
    )
    parser.add_argument("-m", "--multirun", action="store_true", help="implied")
    parser.add_config_dir()
    parser.add_json()
    options = parser.parse_intermixed_args(arguments)
    seconds, words = split_key(options.words, "budget", DEFAULT_BUDGET_S)
    budget = parse_budget(seconds)
    request = build_request(Overrides.from_words(words, multirun=True, config_dirs=options.config_dir))
    with json_rows(options.json) as write_row:
        return _check(request, budget, write_row)


def _check(request: Request, budget: float, write_row: WriteRow) -> int:
    reports, progress = [], _Progress()
    try:
        for report in check(request, budget, progress.show):
            progress.stop()
            _show(report, request.points[0].output.rstrip("/"))
            reports.append(report)
            smallest = [fault.smallest for fault in report.faults]
            for trial in (*(trial for trial in report.tried if trial not in smallest), *smallest):
                write_row(trial.row | {"fault": trial in smallest})
    except KeyboardInterrupt:
        progress.stop()
        _show_faults(progress.faults)
        for fault in progress.faults:
            write_row(fault.smallest.row | {"fault": True})
        print("interrupted; any fault above is stored", file=sys.stderr)
        return 128 + signal.SIGINT
    finally:
        progress.stop()
    return 1 if any(report.faults for report in reports) else 0 if any(report.passed for report in reports) else 2


class _Progress:
    """A bar on a terminal, and now and then a line elsewhere."""

    def __init__(self) -> None:
        self._bar = new_bar()
        self._task = self._bar.add_task("")
        self._started = self._printed = 0.0
        self._points = self._failures = 0
        self.faults: list[Fault] = []

    def show(self, event: CheckStarted | Notice | Tried | Fault) -> None:
        now = time.monotonic()
        if isinstance(event, Notice):
            terminal.note(event.text)
        elif isinstance(event, CheckStarted):
            terminal.out.print(text(f"checking {event.kernel} on {event.place}, for {event.budget:.3g} s at most"))
            self._started, self._printed, self._points, self._failures, self.faults = now, now, 0, 0, []
            self._bar.reset(self._task, total=event.budget, description="compiling")
            if terminal.out.is_interactive:
                self._bar.start()
        elif isinstance(event, Fault):
            self.faults.append(event)
            terminal.out.print(text(f"found a fault at {checks.heading(event)}"))
        else:
            self._points += 1
            self._failures += event.result is Result.FAILED
            tally = f"{counted(self._points, 'point')}, {self._failures:,} failed"
            self._bar.update(self._task, completed=now - self._started, description=tally)
            if not terminal.out.is_interactive and now - self._printed > _A_LINE_EVERY_S:
                self._printed = now
                terminal.out.print(f"{now - self._started:.0f} s: {tally}")

    def stop(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def _show(report: CheckReport, folder: str) -> None:
    if report.faults:
        faults, points = counted(len(report.faults), "fault"), counted(len(report.tried), "point")
        terminal.out.print(text(f"{faults} in {points}, saved to {folder}/"))
        _show_faults(report.faults)
    elif report.passed:
        terminal.out.print(text("ok  ", status_style("ok")) + text(checks.coverage(report)))
        for line in filter(None, [checks.omissions(report), checks.not_tried(report)]):
            terminal.out.print(text(f"    {line}"))
    else:
        terminal.error(checks.why_unverified(report))


def _show_faults(faults: Sequence[Fault]) -> None:
    for fault in faults:
        status = fault.smallest.row["status"]
        terminal.out.print(text(f"\n{status}  ", status_style(status)) + text(checks.heading(fault), "bold"))
        terminal.out.print(*(text(f"  {line}") for line in checks.details(fault)), sep="\n")
