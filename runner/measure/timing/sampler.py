"""Takes timing samples with device events.

An event is recorded when the GPU reaches it. If the GPU reached the first event before the host had queued the steps,
it would wait for Python, and that wait would be in the sample. So a one-thread kernel holds the stream until the events
and all the steps between them are queued. A step that synchronises outlasts that hold, and is then timed without it.

Timings are skewed and often have two modes, so the figure is the median, and its interval comes from the samples'
order. Sampling stops once that interval is within 0.5% or a tick of the timer, or once the budget is spent.
"""

import itertools
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from runner.backends.protocol import Meters, Operation, Pending
from runner.measure.cases import Case
from runner.measure.generators import Poison
from runner.measure.loaded import LoadedKernel
from runner.measure.steps import BoundStep, fenced
from runner.results.statistics import estimate
from runner.spec.plan import Step

LEAST_SAMPLES = 20
LEAST_IN_A_PART = 5
MOST_AUTO_SAMPLES = 2000
PRECISION = 0.005
_STEP_SAMPLES = 9
# With timing.budget=auto. For a kernel of a few microseconds 0.5% is far finer than events are true: a second spent
# on it would buy nothing. Each sample is charged at least its own time and the overhead, so a quick host ends sooner.
_AUTO_BUDGET_IN_SAMPLE_TIMES = 1500
_LONGEST_AUTO_BUDGET_S = 1.0
_SAMPLE_OVERHEAD_S = 0.00015

BeginCheck = Callable[[], Pending[None]]


class _HoldRanOut(Exception):
    pass


@dataclass(frozen=True)
class Samples:
    """The samples of one pass, and the median time of each step; None for one that is not timed."""

    samples_ms: list[float]
    steps_ms: list[float | None]


class Sampler:
    """`unheld` says why the stream is not held, if it is not. It may be known from an earlier load."""

    def __init__(
        self, loaded: LoadedKernel, case: Case, poison: Poison, meters: Meters, unheld: str | None = None
    ) -> None:
        self._case, self._poison = case, poison
        self._loaded, self._meters, self._plan, self._settings = loaded, meters, loaded.plan, loaded.plan.settings
        self._fence = next((step.fence for step in loaded.steps if step.fence and step.step.timed), None)
        self.unheld = unheld or (self._fence.unheld if self._fence else None)

    def measure(self, check: BeginCheck, part: int = 0, parts: int = 1) -> Samples:
        """Takes one of the `parts` of the point's samples. `check` follows each that leaves outputs to check."""
        try:
            return self._measure(check, part, parts)
        except _HoldRanOut:
            self.unheld = "a call synchronises, or more was queued than the driver takes at once"
            return self._measure(check, part, parts)

    def once(self) -> float:
        """One pass, never repeated. Infinite if it outlasted the hold."""
        return sum(self._attempt(1, by_step=False) or [math.inf])

    def _measure(self, check: BeginCheck, part: int, parts: int) -> Samples:
        steps, batch = self._plan.steps, self._settings.batch
        timed_count = sum(step.timed for step in steps)
        self._sample(1, False, check)
        # Events between the steps of a stream slow it a little, so they get samples of their own.
        separate = self._settings.stream and timed_count > 1
        by_step = [self._sample(1, True, check) for _ in range(math.ceil(_STEP_SAMPLES / parts) if separate else 0)]
        samples: list[float] = []
        started = time.perf_counter()
        while not self._enough(samples, time.perf_counter() - started, part, parts):
            spans = self._sample(batch, False, check)
            samples.append(sum(spans) / batch)
            if not separate:
                by_step.append([sum(spans[at::timed_count]) / batch for at in range(timed_count)])
        medians = (statistics.median(times) for times in zip(*by_step, strict=True))
        return Samples(samples, [next(medians) if step.timed else None for step in steps])

    def _enough(self, samples: list[float], elapsed: float, part: int, parts: int) -> bool:
        if isinstance(self._settings.samples, int):
            return len(samples) >= len(range(part, self._settings.samples, parts))
        if len(samples) < max(LEAST_SAMPLES / parts, LEAST_IN_A_PART):
            return False
        if self._is_spent(samples, elapsed, parts) or len(samples) * parts >= MOST_AUTO_SAMPLES:
            return True
        # The parts' errors average out.
        tick = self._meters.timer.tick_ms / self._settings.batch
        return len(samples) % 5 == 0 and estimate(samples, tick=tick).is_known_to(PRECISION * math.sqrt(parts))

    def _is_spent(self, samples: list[float], elapsed: float, parts: int) -> bool:
        if isinstance(self._settings.budget, float):
            return elapsed * parts > self._settings.budget
        one_sample_s = statistics.median(samples[:LEAST_SAMPLES]) * self._settings.batch / 1e3
        charged = max(elapsed, len(samples) * (one_sample_s + _SAMPLE_OVERHEAD_S))
        return charged * parts > min(_AUTO_BUDGET_IN_SAMPLE_TIMES * one_sample_s, _LONGEST_AUTO_BUDGET_S)

    def _sample(self, passes: int, by_step: bool, check: BeginCheck) -> list[float]:
        is_checkable = passes == 1 or self.leaves_checkable_outputs
        # Once may be the host losing its time slice; twice is in the nature of the steps.
        for _ in range(2):
            if (spans := self._attempt(passes, by_step, check if is_checkable else None)) is not None:
                return spans
        raise _HoldRanOut

    def _attempt(self, passes: int, by_step: bool, check: BeginCheck | None = None) -> list[float] | None:
        loaded = self._loaded

        def queue() -> tuple[list[float] | None, Pending[None] | None]:
            self._meters.l2.condition(self._settings.l2, list(loaded.buffers.regions.values()))
            read_spans = self._queue_passes(passes, by_step)
            # Behind the last event, so that the device need not wait for the host between the two.
            end_check = check() if check else None
            spans = read_spans()
            if not self._plan.steps[-1].timed or loaded.steps[-1].collect:
                loaded.backend.wait()
            return spans, end_check

        spans, end_check = loaded.run(self._case, self._poison, queue, passes)
        if end_check:
            end_check()
        return spans

    @property
    def leaves_checkable_outputs(self) -> bool:
        """In a batch, what works in place is applied many times over, which the reference does not describe."""
        return self._settings.batch == 1 or all(buffer.role != "inout" for buffer in self._plan.outputs)

    def _queue_passes(self, passes: int, by_step: bool) -> Pending[list[float] | None]:
        """Runs them to the end even if a hold runs out, so that they leave their outputs."""
        spans, ran_out = list[float](), False
        pending: list[Pending[list[float] | None]] = []

        def read_spans() -> list[float] | None:
            nonlocal ran_out
            if pending:
                times = pending.pop()()
                spans.extend(times or ())
                ran_out |= times is None
            return None if ran_out else spans

        for timed, group in itertools.groupby(self._batch(passes), key=lambda bound: bound.step.timed):
            if not timed:
                self._loaded.queue(group)
                continue
            for together in self._split([bound.operation for bound in group], by_step):
                read_spans()
                held = not (self.unheld or ran_out)
                pending.append(self._meters.timer.time([fenced(span, self._fence) for span in together], held))
        return read_spans

    def _batch(self, passes: int) -> list[BoundStep]:
        """Left as the last pass left it, a counter in scratch would give the next one nothing to do."""
        buffers, steps = self._loaded.buffers, list[BoundStep]()
        for bound in self._loaded.steps:
            steps.append(replace(bound, collect=None) if bound.collect else bound)
            steps += [BoundStep(Step("collect", timed=False), bound.collect)] if bound.collect else []
        # What the last step returns is needed only from the last pass.
        earlier = steps[:-1] if self._loaded.steps[-1].collect else steps
        between = [BoundStep(Step("restore", timed=False), buffers.restore_scratch)] if buffers.restored_scratch else []
        return (earlier + between) * (passes - 1) + steps

    def _split(self, operations: list[Operation], by_step: bool) -> list[list[list[Operation]]]:
        """Lists of spans; the host waits after each list."""
        if not self._settings.stream:
            return [[[operation]] for operation in operations]
        return [[[operation] for operation in operations] if by_step else [operations]]
