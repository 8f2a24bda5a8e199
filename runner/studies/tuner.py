"""Finds the best of the points that solve one problem: a search, then a final among the best."""

import statistics
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, replace

from runner.results.row import Row
from runner.results.statistics import Estimate, estimate
from runner.results.warnings import WarningKind, warning_about
from runner.spec.errors import FAILED, ConfigError, Status
from runner.spec.settings import Settings
from runner.studies.options import ENERGY, TIME
from runner.sweep.events import Event, Stored

_SEARCH_SHARE = 0.85
_FINALISTS = 5
# A point this much slower than the best was not merely unlucky.
_FINALISTS_WITHIN = 1.1
_LEAST_ROUNDS, _MOST_ROUNDS = 3, 5
PLACING_COLUMNS = ("rank", "tied", "default", "final_ms", "final_j")

Measure = Callable[[Sequence[Settings]], Iterable[Event]]


@dataclass(frozen=True)
class Finalist:
    """Its estimates are over the final's rounds. `tied`: its range overlaps the winner's; `default`: it is untuned."""

    point: Settings
    row: Row
    time: Estimate
    tied: bool
    default: bool = False
    # Only where it is the objective.
    energy: Estimate | None = None

    @property
    def score(self) -> Estimate:
        return self.energy or self.time

    def placing(self, rank: int) -> Row:
        values = rank, self.tied, self.default, self.time.median, self.energy and self.energy.median
        return dict(zip(PLACING_COLUMNS, values, strict=True))


@dataclass(frozen=True)
class Standings:
    """The winner comes first. There are no finalists if no point was ok."""

    finalists: list[Finalist]
    tried: int
    admitted: int

    @property
    def placings(self) -> list[tuple[Row, Row]]:
        """Each finalist's row, and its PLACING_COLUMNS."""
        return [(finalist.row, finalist.placing(rank)) for rank, finalist in enumerate(self.finalists, 1)]


class Tuner:
    """`batch` points are asked for at a time, so that they compile side by side.

    Those in `defaults` are tried first and always reach the final, which then shows what tuning has gained.
    """

    def __init__(
        self,
        points: Sequence[Settings],
        measure: Measure,
        batch: int,
        clock: Callable[[], float] = time.monotonic,
        defaults: Sequence[Settings] = (),
        objective: str = TIME,
    ) -> None:
        self._points, self._measure, self._batch, self._clock = points, measure, batch, clock
        self._defaults, self._objective = defaults, objective
        self._rows: dict[Settings, list[Row]] = {}
        self._stopped = False

    def run(self, budget: float) -> Generator[Event, None, Standings]:
        started = self._clock()
        yield from self._search(started + _SEARCH_SHARE * budget)
        finalists = self._finalists()
        for index in range(_MOST_ROUNDS):
            if self._stopped or (index >= _LEAST_ROUNDS and self._clock() > started + budget):
                break
            # In turn, so that a drifting clock or temperature favours none of them.
            yield from self._run([point for point in finalists if self._is_ok(point)])
        return Standings([] if self._stopped else self._ranked(finalists), len(self._rows), len(self._points))

    def _search(self, deadline: float) -> Generator[Event, None, None]:
        # Optuna is optional, and slow to import.
        from runner.studies.search import Search

        search = Search(self._points, self._points[0].seed)
        points = search.take(self._defaults) + search.take_any(self._batch - len(self._defaults))
        while points and not self._stopped:
            started = self._clock()
            yield from self._run(points)
            for point in filter(self._rows.__contains__, points):
                search.tell(point, self._rows[point][-1][self._objective] if self._is_ok(point) else None)
            point_s = max(self._clock() - started, 1e-9) / len(points)
            affordable = max(int((deadline - self._clock()) / point_s), 0)
            if affordable >= search.untried_count:
                # All of them fit. Longer batches keep the compilers busy, and still let a slow one be noticed.
                points = search.take_any(max(self._batch, affordable // 4))
            else:
                points = search.take_promising(min(self._batch, affordable))

    def _run(self, points: Sequence[Settings]) -> Generator[Event, None, None]:
        for event in self._measure(points):
            if isinstance(event, Stored) and event.point:
                self._rows.setdefault(event.point, []).append(event.row)
                self._stopped |= event.point.fail_fast and event.row["status"] in FAILED
            yield event
            if isinstance(event, Stored) and event.row["status"] == Status.OK and event.row[self._objective] is None:
                reason = warning_about(WarningKind.NO_ENERGY, event.row) or WarningKind.NO_ENERGY
                raise ConfigError(f"objective={self._objective}: {reason}")

    def _is_ok(self, point: Settings) -> bool:
        return all(row["status"] == Status.OK for row in self._rows[point])

    def _finalists(self) -> list[Settings]:
        scores = {point: rows[0][self._objective] for point, rows in self._rows.items() if self._is_ok(point)}
        best = sorted(scores, key=scores.__getitem__)[:_FINALISTS]
        # A runner-up always takes part, in case the leader fails when it is run again.
        close = [point for point in best[2:] if scores[point] <= _FINALISTS_WITHIN * scores[best[0]]]
        return list(dict.fromkeys([*best[:2], *close, *filter(scores.__contains__, self._defaults)]))

    def _ranked(self, finalists: Sequence[Settings]) -> list[Finalist]:
        # The search's own row is left out: it was picked for being low.
        rounds = {point: self._rows[point][1:] for point in finalists if self._is_ok(point)}
        ranked = [self._finalist(point, rows) for point, rows in rounds.items()]
        ranked.sort(key=lambda finalist: finalist.score.median)
        tied = [finalist for finalist in ranked if finalist.score.low <= ranked[0].score.high]
        return [replace(finalist, tied=finalist in tied and len(tied) > 1) for finalist in ranked]

    def _finalist(self, point: Settings, rows: Sequence[Row]) -> Finalist:
        energy = estimate([row[ENERGY] for row in rows]) if self._objective == ENERGY else None
        return Finalist(point, rows[-1], _over_rounds(rows), False, point in self._defaults, energy)


def _over_rounds(rows: Sequence[Row]) -> Estimate:
    """Wide enough for the spread both within a round and between rounds."""
    medians, lows, highs = ([row[column] for row in rows] for column in ("time_ms", "time_low_ms", "time_high_ms"))
    return Estimate(
        statistics.median(medians), min(statistics.median(lows), *medians), max(statistics.median(highs), *medians)
    )
