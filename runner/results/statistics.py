"""The median of timing samples and how well it is known."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from runner.results.row import Row

_TAIL = 0.025
# No GPU's events tick more finely.
_FINEST_TICK_MS = 32e-6
# Two ticks, and their rounding to float32.
_TICKS_OF_SCATTER = 2.06


@dataclass(frozen=True)
class Estimate:
    """The interval has half of the timer's `tick` at either end."""

    median: float
    low: float
    high: float
    tick: float = 0.0

    @classmethod
    def of_readings(cls, median: float, low: float, high: float, tick: float) -> "Estimate":
        """A timer's commonest reading is the tick nearest to the truth, and so up to half a tick from it."""
        return cls(median, max(low - tick / 2, low / 2), high + tick / 2, tick)

    @property
    def relative_error(self) -> float:
        """Half the interval's width, as a share of the median."""
        return (self.high - self.low) / 2 / self.median if self.median else 0.0

    def is_known_to(self, share: float) -> bool:
        """Or to a tick of the timer, which more samples would not better."""
        scatter = self.high - self.low - self.tick
        return scatter <= max(2 * share * self.median, _TICKS_OF_SCATTER * max(self.tick, _FINEST_TICK_MS))


def estimate(samples: Sequence[float], group_medians: Sequence[float] | None = None, tick: float = 0.0) -> Estimate:
    """The median with its 95% interval, from order statistics: timings are skewed, so no shape is assumed.

    Below six samples no interval reaches 95%, and the whole range is given. Samples that were taken in
    groups are not independent, so the interval then also spans that of the groups' medians.
    """
    ordered = sorted(samples)
    outside = _samples_outside(len(ordered))
    low, high = ordered[outside], ordered[-1 - outside]
    if group_medians:
        groups = estimate(group_medians)
        low, high = min(low, groups.low), max(high, groups.high)
    return Estimate.of_readings(statistics.median(ordered), low, high, tick)


def tick_of(readings: Sequence[float]) -> float:
    """From the times of work whose lengths are spread evenly: the gap between readings that most of their range is in.

    Not the smallest gap, as a coarse timer's readings may stray by a fine step. The slowest may have been interrupted.
    """
    ordered = sorted(readings)[: math.ceil(0.9 * len(readings))]
    gaps = sorted(later - earlier for earlier, later in itertools.pairwise(ordered))
    halfway = (ordered[-1] - ordered[0]) / 2
    return next(gap for gap, total in zip(gaps, itertools.accumulate(gaps), strict=True) if total >= halfway)


def estimate_of(row: Row) -> Estimate:
    return Estimate(row["time_ms"], row["time_low_ms"], row["time_high_ms"])


@lru_cache(maxsize=1024)
def _samples_outside(count: int) -> int:
    """The largest k with P(Binomial(count, 1/2) <= k) <= 2.5%."""
    probability = 0.0
    for k in range(count):
        log_ways = math.lgamma(count + 1) - math.lgamma(k + 1) - math.lgamma(count - k + 1)
        probability += math.exp(log_ways - count * math.log(2))
        if probability > _TAIL:
            return max(k - 1, 0)
    return 0
