"""Gathers a point's times over its loads. Where large buffers lie changes a time, so several places are sampled."""

import statistics
from functools import partial

from runner.backends.protocol import Conditions, Meters
from runner.measure.cases import Case
from runner.measure.diagnose import Checker
from runner.measure.generators import Poison
from runner.measure.job import Timing
from runner.measure.loaded import LoadedKernel
from runner.measure.timing.energy import energy_of
from runner.measure.timing.sampler import LEAST_IN_A_PART, Sampler, Samples
from runner.measure.timing.transfers import Transfers
from runner.measure.workspace import Workspace
from runner.spec.hardware.device import Device
from runner.spec.plan import Plan

_SINGLE_PASSES = 3
_MOST_PLACEMENTS = 8
# In sizes of L2. Smaller buffers leave the time to launch latency and the cache.
_LARGE_FROM = 4
_SHARE_OF_FREE_MEMORY = 0.25
# Each placement costs a setup and a few passes more.
_SLOWEST_PASS_S, _SLOWEST_SETUP_S = 0.1, 1.0


def _placement_count(plan: Plan, device: Device, pass_s: float, setup_s: float) -> int:
    nbytes = sum(buffer.nbytes for buffer in plan.buffers.values() if not buffer.symbol)
    if not 0 < _LARGE_FROM * device.l2_bytes <= nbytes or pass_s > _SLOWEST_PASS_S or setup_s > _SLOWEST_SETUP_S:
        return 1
    count = min(int(_SHARE_OF_FREE_MEMORY * device.free_bytes / nbytes), _MOST_PLACEMENTS)
    if isinstance(plan.settings.samples, int):
        count = min(count, plan.settings.samples // LEAST_IN_A_PART)
    return max(count, 1)


class PointTimer:
    """Each pass that it times is also checked."""

    def __init__(self, plan: Plan, meters: Meters, checker: Checker) -> None:
        self._plan, self._meters, self._checker, self._tick_ms = plan, meters, checker, meters.timer.tick_ms
        self.placements = 1
        self._samples: list[Samples] = []
        self._unheld: str | None = None
        self._setup_ms: float | None = None
        self._joules: float | None = None
        self._copies_ms: tuple[float | None, float | None, float | None] = None, None, None
        self._conditions = Conditions()
        meters.timer.take_clock_mhz()

    def begin(self, loaded: LoadedKernel, pass_s: float, workspace: Workspace) -> None:
        """In the first load: times the copies, and takes that load's share of the samples."""
        self._setup_ms, load_s = loaded.setup_ms, max((loaded.setup_ms or 0) / 1e3, loaded.warming_s)
        self.placements = _placement_count(self._plan, loaded.backend.device, pass_s, load_s)
        # A task's inputs and outputs are never on the host.
        if not self._plan.settings.task:
            with self._checker.after_a_right_pass(loaded):
                transfers = Transfers(loaded, workspace)
                copy_ms = transfers.copy_ms()
                self._copies_ms = *copy_ms, transfers.end_to_end_ms(lambda: self._checker.begin_quick_check(loaded)())
        self.sample(loaded)

    def sample(self, loaded: LoadedKernel) -> None:
        sampler = Sampler(loaded, loaded.case, loaded.poison, self._meters, self._unheld)
        with self._checker.after_a_right_pass(loaded):
            check = partial(self._checker.begin_quick_check, loaded)
            self._samples.append(sampler.measure(check, len(self._samples), self.placements))
            self._unheld, self._conditions = sampler.unheld, self._meters.sensors.read()
            if not sampler.leaves_checkable_outputs:
                loaded.run(loaded.case, loaded.poison)
            self._checker.check(loaded)

    def measure_energy(self, loaded: LoadedKernel) -> None:
        with self._checker.after_a_right_pass(loaded):
            timed_ms = statistics.median(self._samples[-1].samples_ms)
            self._joules, warnings = energy_of(loaded, self._meters.sensors, timed_ms)
            self._checker.warnings += warnings
            self._checker.check(loaded)

    def time_once(self, loaded: LoadedKernel, case: Case, poison: Poison) -> float:
        """One pass, which is left for the caller to check."""
        return Sampler(loaded, case, poison, self._meters, self._unheld).once()

    def single_pass_ms(self, loaded: LoadedKernel) -> float:
        """What `time_once` is to be held against, in the load that was sampled last."""
        if self._plan.settings.batch == 1:
            return statistics.median(self._samples[-1].samples_ms)
        return statistics.median(self.time_once(loaded, loaded.case, loaded.poison) for _ in range(_SINGLE_PASSES))

    def timing(self) -> Timing:
        parts = self._samples
        steps = zip(*(part.steps_ms for part in parts), strict=True)
        return Timing(
            [ms for part in parts for ms in part.samples_ms],
            [statistics.median(part.samples_ms) for part in parts] if len(parts) > 1 else None,
            [None if None in times else statistics.median(times) for times in steps],
            self._unheld,
            self._meters.timer.take_clock_mhz(),
            self._conditions,
            *self._copies_ms,
            self._setup_ms,
            self._tick_ms / self._plan.settings.batch,
            self._joules,
        )
