"""The energy of one pass, from the card's counter over many passes back to back. docs/timing.md gives the method."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import linear_regression

from runner.backends.protocol import NoEnergy, Operation, Sensors
from runner.measure.loaded import LoadedKernel
from runner.results.warnings import RowWarning, WarningKind

# The counter is read while the GPU works through a burst of about this length, or longer if reading is slow.
_BURST_S, _READINGS_IN_A_BURST = 0.02, 2
# Clocks and power settle.
_SETTLING_S = 0.5
# The counter steps about ten times a second, and a step is seen up to a burst late: long passes need the longer window.
_WINDOW_S, _LONGEST_WINDOW_S, _WINDOW_IN_BURSTS = 2.0, 5.0, 50
_STUCK_AFTER_S = 3.0
_MOST_IDLE = 0.2

Clock = Callable[[], float]


@dataclass(frozen=True)
class Energy:
    """Of one pass. `seconds` is from its start to the next one's."""

    joules: float
    seconds: float


def energy_of(loaded: LoadedKernel, sensors: Sensors, timed_ms: float) -> tuple[float | None, list[RowWarning]]:
    """What must be restored between passes is measured on its own too, and taken off. It leaves a pass's outputs."""
    *earlier, last = loaded.steps
    steps = [*earlier, replace(last, collect=None)]
    restores = [loaded.buffers.restore_in_place] if loaded.buffers.works_in_place else []

    def run(operations: Sequence[Operation]) -> Energy:
        def queue(passes: int, meanwhile: Operation) -> None:
            for operation in [*operations] * passes:
                operation()
            meanwhile()
            loaded.backend.wait()

        def burst(passes: int, meanwhile: Operation) -> None:
            loaded.run(loaded.case, None, partial(queue, passes, meanwhile), passes)

        return back_to_back(burst, sensors.joules)

    loaded.run(loaded.case, loaded.poison, queue=loaded.backend.wait)
    try:
        restoring = run(restores) if restores else Energy(0, 0)
        whole = run([*restores, *steps])
    except NoEnergy as reason:
        loaded.run(loaded.case, loaded.poison)
        return None, [RowWarning(WarningKind.NO_ENERGY, str(reason))]
    if last.collect:
        loaded.run(loaded.case, None, partial(loaded.queue_and_wait, [last.collect]))
    joules, ms = whole.joules - restoring.joules, 1e3 * (whole.seconds - restoring.seconds)
    if joules <= 0:
        return None, [
            RowWarning(WarningKind.NO_ENERGY, "the steps take too little beside restoring their buffers; raise size")
        ]
    if timed_ms >= (1 - _MOST_IDLE) * ms:
        return joules, []
    remedy = f"back to back a pass takes {ms:.3g} ms, with launches and untimed steps; raise size"
    return joules, [RowWarning(WarningKind.ENERGY_OF_WAITING, remedy)]


def back_to_back(
    run: Callable[[int, Operation], None], read_joules: Callable[[], float], clock: Clock = time.perf_counter
) -> Energy:
    """`run` queues so many passes, calls what it is given, and waits. A line is fitted through the counter's steps."""
    asked_at, counter, started = clock(), read_joules(), clock()
    burst_s = max(_BURST_S, _READINGS_IN_A_BURST * (started - asked_at))
    burst, done, stepped_at = 1, 0, started
    readings, steps = list[float](), list[tuple[int, float, float]]()
    while True:
        burst_started = clock()
        run(burst, lambda: readings.append(read_joules()))
        done, now, reading = done + burst, clock(), readings.pop()
        if reading == counter and burst_started - stepped_at > _STUCK_AFTER_S:
            raise NoEnergy("the GPU's energy counter stands still")
        if burst_started - started < _SETTLING_S:
            burst = min(math.ceil(burst * burst_s / (now - burst_started)), 4 * burst)
        elif reading != counter:
            steps.append((done, reading, now))
            if now - steps[0][2] >= min(max(_WINDOW_IN_BURSTS * (now - burst_started), _WINDOW_S), _LONGEST_WINDOW_S):
                passes, joules, seconds = zip(*steps, strict=True)
                return Energy(linear_regression(passes, joules).slope, linear_regression(passes, seconds).slope)
        if reading != counter:
            counter, stepped_at = reading, now
