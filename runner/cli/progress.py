"""Follows a run's events: a bar on a terminal, plain lines elsewhere, and each failure as it happens."""

import time
from collections import Counter
from datetime import timedelta
from typing import Self

from rich.progress import BarColumn, TaskID, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

from runner.cli import result_view, terminal
from runner.results.row import BULKY_COLUMNS, Row
from runner.spec.errors import FAILED, Status
from runner.sweep.events import Event, Lost, Notice, Started, Stored

_TIME_LEFT_EVERY_S = 10


def new_bar() -> Bar:
    return Bar(
        BarColumn(),
        TextColumn("{task.description}"),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=terminal.out,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=120,
    )


class Progress:
    def __init__(self) -> None:
        # Only what the final table needs, as a long sweep piles them up.
        self.rows: list[Row] = []
        self.total = self.resumed = self.lost = 0
        self._budget: float | None = None
        self._started = self._estimated_at = time.monotonic()
        self._bar = new_bar()
        self._task: TaskID | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._task is not None:
            self._bar.stop()

    def show(self, event: Event) -> None:
        if isinstance(event, Notice):
            terminal.note(event.text)
        elif isinstance(event, Lost):
            self.lost += 1
            terminal.error(event.reason)
        elif isinstance(event, Started):
            self._start(event)
        else:
            self._count(event)

    def _start(self, event: Started) -> None:
        self.total += event.point_count
        self._budget, self._started = event.budget, time.monotonic()
        if self.total == 1 and not event.budget:
            return
        limit = f", for about {event.budget:g} s at most" if event.budget else ""
        terminal.out.print(terminal.text(f"{event.point_count:,} points on {event.place}{limit}"))
        if terminal.out.is_interactive and self._task is None:
            self._task = self._bar.add_task("")
            self._bar.start()
        self._advance()

    def _count(self, event: Stored) -> None:
        row = event.row
        unneeded = (*BULKY_COLUMNS, "steps", "message")
        self.rows.append(
            {column: value for column, value in row.items() if value is not None and column not in unneeded}
        )
        self.resumed += event.resumed
        if self.total == 1 and not self._budget:
            result_view.show_in_full(row)
        elif not event.resumed and (self._task is None or row["status"] != Status.OK):
            result_view.show_in_a_line(row, f"[{self._position}]")
        self._advance()

    @property
    def _position(self) -> str:
        return f"{len(self.rows)}" if self._budget else f"{len(self.rows):>{len(str(self.total))}}/{self.total}"

    def _advance(self) -> None:
        now, measured = time.monotonic(), len(self.rows) - self.resumed
        elapsed = now - self._started
        done, total = (elapsed, self._budget) if self._budget else (measured, self.total - self.resumed)
        if self._task is not None:
            self._bar.update(self._task, completed=done, total=total, description=f"{self._position} points")
        elif 0 < done < total and now - self._estimated_at > _TIME_LEFT_EVERY_S:
            self._estimated_at = now
            terminal.out.print(f"about {timedelta(seconds=round(elapsed * (total - done) / done))} left")

    @property
    def tally(self) -> str:
        statuses = Counter(row["status"] for row in self.rows)
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        return counts + (f" ({self.resumed:,} of them from earlier runs)" if self.resumed else "")

    @property
    def exit_code(self) -> int:
        statuses = {row["status"] for row in self.rows}
        if self.lost or FAILED & statuses:
            return 1
        return 2 if statuses == {Status.SKIPPED} else 0
