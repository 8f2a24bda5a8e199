"""The median of timing samples and how well it is known."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from runner.results.row import Row

_TAIL = 0.025
# Device events count in steps of 32 ns; the rest allows for their rounding to float32.
_TICK_MS = 33e-6


@dataclass(frozen=True)
class Estimate:
    median: float
    low: float
    high: float

    @property
    def relative_error(self) -> float:
        """Half the interval's width, as a share of the median."""
        return (self.high - self.low) / 2 / self.median if self.median else 0.0

    def is_known_to(self, share: float) -> bool:
        """Or to a tick of the timer, which more samples would not better."""
        return self.relative_error <= share or self.high - self.low <= 2 * _TICK_MS


def estimate(samples: Sequence[float], group_medians: Sequence[float] | None = None) -> Estimate:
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
    return Estimate(statistics.median(ordered), low, high)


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
