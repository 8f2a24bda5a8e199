"""Gathers a point's times over its loads."""

import statistics

from runner.backends.protocol import Conditions, Meters
from runner.measure.loading import Load
from runner.measure.messages import Timing
from runner.measure.timing.energy import energy_of
from runner.measure.timing.sampler import BeginCheck, Sampler, Series
from runner.measure.timing.transfers import Transfers
from runner.results.cautions import Caution

_SINGLE_PASSES = 3


class Stopwatch:
    def __init__(self, meters: Meters, batch: int) -> None:
        self._meters, self._tick_ms, self._batch = meters, meters.timer.tick_ms, batch
        self._joules: float | None = None
        self._series: list[Series] = []
        self._unheld: str | None = None
        self._copies_ms = 0.0, 0.0, 0.0
        self._conditions = Conditions()
        meters.timer.take_clock_mhz()

    def time_copies(self, load: Load, transfers: Transfers, check: BeginCheck) -> None:
        self._copies_ms = (
            *transfers.copy_ms(),
            transfers.end_to_end_ms(load.steps, load.refill.reset, lambda: check()()),
        )

    def sample(self, load: Load, check: BeginCheck, placements: int) -> None:
        """Takes this load's share of the samples, and leaves the outputs of one pass."""
        sampler = Sampler(load, self._meters, self._unheld)
        self._series.append(sampler.measure(check, len(self._series), placements))
        self._unheld, self._conditions = sampler.unheld, self._meters.sensors.read()
        if not sampler.leaves_checkable_outputs:
            load.run()

    def measure_energy(self, load: Load) -> list[Caution]:
        timed_ms = statistics.median(self._series[-1].samples_ms)
        self._joules, cautions = energy_of(load, self._meters.sensors, timed_ms)
        return cautions

    def once(self, load: Load) -> float:
        return Sampler(load, self._meters, self._unheld).once()

    def single_pass_ms(self, load: Load) -> float:
        """What `once` is to be held against, in the load that was sampled last."""
        if load.plan.settings.batch == 1:
            return statistics.median(self._series[-1].samples_ms)
        return statistics.median(self.once(load) for _ in range(_SINGLE_PASSES))

    def timing(self, setup_ms: float | None) -> Timing:
        series = self._series
        steps = zip(*(each.steps_ms for each in series), strict=True)
        return Timing(
            [ms for each in series for ms in each.samples_ms],
            [statistics.median(each.samples_ms) for each in series] if len(series) > 1 else None,
            [None if None in times else statistics.median(times) for times in steps],
            self._unheld,
            self._meters.timer.take_clock_mhz(),
            self._conditions,
            *self._copies_ms,
            setup_ms,
            self._tick_ms / self._batch,
            self._joules,
        )
