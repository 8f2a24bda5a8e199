"""Takes timing samples with device events. docs/timing.md gives the method and its reasons."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence

from runner.backends.protocol import Operation, Timer
from runner.measure.bind.binder import Bound
from runner.measure.dispatch import Dispatch
from runner.results.statistics import estimate
from runner.spec.plan import Plan

LEAST_SAMPLES = 20
MOST_AUTO_SAMPLES = 2000
PRECISION = 0.005
_STEP_SAMPLES = 9
# With timing.budget=auto. A sample costs about 0.2 ms however short the kernel is, and for one of a few
# microseconds 0.5% is far finer than events are true: a second spent on it would buy nothing.
_AUTO_BUDGET_IN_SAMPLE_TIMES = 1500
_LONGEST_AUTO_BUDGET_S = 1.0


class _HoldRanOut(Exception):
    pass


class Sampler:
    """`prepare` readies the buffers and L2 for a sample. `unheld` says why the stream is not held, if it is not."""

    def __init__(
        self,
        plan: Plan,
        steps: Sequence[Bound],
        dispatch: Dispatch,
        timer: Timer,
        prepare: Callable[[], None],
        check: Callable[[], None],
    ) -> None:
        self._plan, self._settings, self._steps = plan, plan.settings, steps
        self._dispatch, self._timer, self._prepare, self._check = dispatch, timer, prepare, check
        self.unheld = next((each.unheld for each in steps if each.unheld and each.step.timed), None)

    def measure(self) -> tuple[list[float], list[float | None]]:
        """The samples of one pass, and the median time of each step."""
        try:
            return self._measure()
        except _HoldRanOut:
            self.unheld = "a call synchronises, or more was queued than the driver takes at once"
            return self._measure()

    def _measure(self) -> tuple[list[float], list[float | None]]:
        steps, batch = self._plan.steps, self._settings.batch
        timed_count = sum(step.timed for step in steps)
        self._sample(1, by_step=False)
        self._timer.take_clock_mhz()
        # Events between the steps of a stream slow it a little, so they get samples of their own.
        separate = self._settings.stream and timed_count > 1
        by_step = [self._sample(1, by_step=True) for _ in range(_STEP_SAMPLES if separate else 0)]
        samples: list[float] = []
        started = time.perf_counter()
        while not self._enough(samples, time.perf_counter() - started):
            spans = self._sample(batch, by_step=False)
            samples.append(sum(spans) / batch)
            if not separate:
                by_step.append([sum(spans[at::timed_count]) / batch for at in range(timed_count)])
        medians = (statistics.median(times) for times in zip(*by_step, strict=True))
        return samples, [next(medians) if step.timed else None for step in steps]

    def _enough(self, samples: list[float], elapsed: float) -> bool:
        if isinstance(self._settings.samples, int):
            return len(samples) >= self._settings.samples
        if len(samples) < LEAST_SAMPLES:
            return False
        if elapsed > self._budget_s(samples) or len(samples) >= MOST_AUTO_SAMPLES:
            return True
        return len(samples) % 5 == 0 and estimate(samples).is_known_to(PRECISION)

    def _budget_s(self, samples: list[float]) -> float:
        if isinstance(self._settings.budget, float):
            return self._settings.budget
        one_sample_s = statistics.median(samples[:LEAST_SAMPLES]) * self._settings.batch / 1e3
        return min(_AUTO_BUDGET_IN_SAMPLE_TIMES * one_sample_s, _LONGEST_AUTO_BUDGET_S)

    def _sample(self, passes: int, by_step: bool) -> list[float]:
        # Once may be the host losing its time slice; twice is in the nature of the steps.
        for _ in range(2):
            with self._dispatch.watch(passes):
                self._prepare()
                spans = self._timed_passes(passes, by_step)
            if spans is not None:
                if passes == 1 or self.leaves_checkable_outputs:
                    self._check()
                return spans
        raise _HoldRanOut

    @property
    def leaves_checkable_outputs(self) -> bool:
        """In a batch, what works in place is applied many times over, which the reference does not describe."""
        return self._settings.batch == 1 or all(buffer.role != "inout" for buffer in self._plan.outputs)

    def _timed_passes(self, passes: int, by_step: bool) -> list[float] | None:
        queue = [(each.step.timed, each.operation) for each in self._steps]
        spans: list[float] = []
        for timed, group in itertools.groupby(queue * passes, key=lambda entry: entry[0]):
            operations = [operation for _, operation in group]
            if not timed:
                self._dispatch.queue(operations)
                continue
            for queued_together in self._split(operations, by_step):
                times = self._timer.time(queued_together, held=not self.unheld)
                if times is None:
                    return None
                spans += times
        self._dispatch.wait()
        return spans

    def _split(self, operations: list[Operation], by_step: bool) -> list[list[list[Operation]]]:
        """Lists of spans; the host waits after each list."""
        if not self._settings.stream:
            return [[[operation]] for operation in operations]
        return [[[operation] for operation in operations] if by_step else [operations]]
