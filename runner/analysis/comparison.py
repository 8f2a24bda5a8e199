"""Pairs two sets of rows and says which points got worse. docs/analysis.md gives the rule."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa

from runner.analysis import wording
from runner.analysis.selection import identities, identity_columns, latest_of_each
from runner.analysis.tables.table import Table
from runner.results import store
from runner.results.row import Row, problem_of

# The chance, over all the pairs together, of calling a difference clear when there is none.
_FALSE_ALARMS = 0.05
_MOST_LISTED = 200


class Change(StrEnum):
    BROKEN = "no longer ok"
    SLOWER = "slower"
    UNCLEAR = "unclear"
    FASTER = "faster"
    MENDED = "now ok"
    SAME = "unchanged"


@dataclass(frozen=True)
class Threshold:
    """A difference must pass `share` and `microseconds`, and be clear even without `drift_us` for each timed step.

    A launch's latency differs from one process to the next, which no number of samples from one process shows.
    """

    share: float = 0.05
    microseconds: float = 1.0
    drift_us: float = 0.6

    def is_passed(self, from_ms: float, to_ms: float) -> bool:
        return to_ms - from_ms > max(self.share * from_ms, self.microseconds / 1e3)


@dataclass(frozen=True)
class Pair:
    before: Row
    after: Row
    change: Change


@dataclass(frozen=True)
class PairedRuns:
    pairs: list[Pair]
    only_before: list[Row]
    only_after: list[Row]

    @property
    def has_regression(self) -> bool:
        return any(pair.change in (Change.BROKEN, Change.SLOWER) for pair in self.pairs)

    @property
    def summary(self) -> str:
        counts = Counter(pair.change for pair in self.pairs)
        parts = [f"{counts[change]:,} {change}" for change in Change if counts[change]]
        if unpaired := len(self.only_before) + len(self.only_after):
            parts.append(f"{unpaired:,} unpaired")
        return f"{'Regression' if self.has_regression else 'No regression'}: {', '.join(parts)}"

    @property
    def tables(self) -> list[Table]:
        order = {change: place for place, change in enumerate(Change)}
        pairs = sorted(self.pairs, key=lambda pair: order[pair.change])
        shown = pairs[: max(_MOST_LISTED, sum(pair.change in (Change.BROKEN, Change.SLOWER) for pair in pairs))]
        devices = len({pair.after["device"] for pair in pairs}) > 1
        header = ["point", "A", "B", "change", "verdict", "reason"]
        paired = Table("", header, [_cells(pair, devices) for pair in shown], (1, 2, 3), len(pairs) - len(shown))
        alone = [(side, row) for side, rows in (("A", self.only_before), ("B", self.only_after)) for row in rows]
        cells = [[wording.point(row), side, row["device"], row["status"]] for side, row in alone[:_MOST_LISTED]]
        unpaired = Table(
            "Unpaired points", ["point", "only in", "device", "status"], cells, (), len(alone) - len(cells)
        )
        return [table for table in (paired, unpaired) if table.cells]


def _cells(pair: Pair, with_device: bool) -> list[str]:
    before, after = pair.before, pair.after
    reasons = {Change.BROKEN: after["message"], Change.UNCLEAR: "within the noise: raise timing.samples, or size"}
    return [
        f"{before['kernel']} -> " * (before["kernel"] != after["kernel"])
        + wording.point(after)
        + (f"  on {after['device']}" if with_device else ""),
        *(wording.time(row) if row["time_ms"] else row["status"] for row in (before, after)),
        f"{after['time_ms'] / before['time_ms'] - 1:+.1%}" if before["time_ms"] and after["time_ms"] else "",
        pair.change.value,
        reasons.get(pair.change) or "",
    ]


def compare(before: pa.Table, after: pa.Table, threshold: Threshold) -> PairedRuns:
    before, after = latest_of_each(before), latest_of_each(after)
    rows = wording.labelled([*store.rows_of(before), *store.rows_of(after)])
    points = list(zip(identities(identity_columns(before, after)), rows, strict=True))
    first, second = dict[Hashable, Row](points[: len(before)]), dict[Hashable, Row](points[len(before) :])
    # Namesakes from different files would be taken for one kernel that has changed.
    has_namesakes = set(before["kernel"].to_pylist()) & set(after["kernel"].to_pylist())
    if not has_namesakes and (rivals := _by_problem(list(first.values()), list(second.values()))):
        first, second = rivals
    both = [(row, second[point]) for point, row in first.items() if point in second]
    # Bonferroni's rule: many pairs are many chances to be unlucky.
    level = _FALSE_ALARMS / max(sum(bool(old["time_ms"] and new["time_ms"]) for old, new in both), 1)
    return PairedRuns(
        [Pair(old, new, _change(old, new, threshold, level)) for old, new in both],
        [row for point, row in first.items() if point not in second],
        [row for point, row in second.items() if point not in first],
    )


def _by_problem(*sides: list[Row]) -> list[dict[Hashable, Row]]:
    """For two kernels of a family, one on each side: each one's fastest row at each problem. Otherwise empty."""
    kernels = [{(row["family"], row["kernel"]) for row in rows} for rows in sides]
    if any(len(dict(own)) < len(own) for own in kernels):
        return []
    slowest_first = (sorted(rows, key=lambda row: (row["status"] == "ok", -(row["time_ms"] or 0))) for rows in sides)
    return [{problem_of(row): row for row in rows} for rows in slowest_first]


def _change(before: Row, after: Row, threshold: Threshold, level: float) -> Change:
    if (before["status"] == "ok") != (after["status"] == "ok"):
        return Change.BROKEN if before["status"] == "ok" else Change.MENDED
    if not (before["time_ms"] and after["time_ms"]):
        return Change.SAME
    for quick, slow, change in ((before, after, Change.SLOWER), (after, before, Change.FASTER)):
        if threshold.is_passed(quick["time_ms"], slow["time_ms"]):
            drift_ms = min(_timed_steps(quick), _timed_steps(slow)) * threshold.drift_us / 1e3
            excused = [ms - drift_ms for ms in slow["samples_ms"]]
            is_clear = (
                threshold.is_passed(quick["time_ms"] + _half_tick(quick), slow["time_ms"] - _half_tick(slow))
                and _chance_of_luck(quick["samples_ms"], excused) <= level
                and not _placements_overlap(quick, slow)
            )
            return change if is_clear else Change.UNCLEAR
    return Change.SAME


def _half_tick(row: Row) -> float:
    return float(row["tick_ms"] or 0) / 2


def _placements_overlap(quick: Row, slow: Row) -> bool:
    highest, lowest = (pick(row["placements_ms"] or [row["time_ms"]]) for pick, row in ((max, quick), (min, slow)))
    return bool(highest >= lowest)


def _timed_steps(row: Row) -> int:
    return max(sum(step["time_ms"] is not None for step in row["steps"] or ()), 1)


def _chance_of_luck(quick: list[float], slow: list[float]) -> float:
    """By ranks, as timings are skewed and have outliers."""
    from scipy.stats import mannwhitneyu

    return float(mannwhitneyu(slow, quick, alternative="greater").pvalue)
