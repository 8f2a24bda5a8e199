"""The energy of one pass, from the card's counter over many passes back to back. docs/timing.md gives the method."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import linear_regression

from runner.backends.protocol import NoEnergy, Operation, Sensors
from runner.measure.loading import Load
from runner.results.cautions import Caution, Concern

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


def energy_of(load: Load, sensors: Sensors, timed_ms: float) -> tuple[float | None, list[Caution]]:
    """What must be restored between passes is measured on its own too, and taken off. It leaves a pass's outputs."""
    *earlier, last = load.steps
    steps = [*earlier, replace(last, collect=None)]
    restores = [load.refill.restore_in_place] if load.refill.works_in_place else []

    def run(operations: Sequence[Operation]) -> Energy:
        def queue(passes: int, meanwhile: Operation) -> None:
            with load.dispatch.watch(passes):
                for _ in range(passes):
                    for operation in operations:
                        operation()
                meanwhile()
                load.dispatch.wait()

        return back_to_back(queue, sensors.joules)

    load.refill.reset()
    try:
        restoring = run(restores) if restores else Energy(0, 0)
        whole = run([*restores, *steps])
    except NoEnergy as reason:
        load.run()
        return None, [Caution(Concern.NO_ENERGY, str(reason))]
    load.dispatch.run([last.collect] if last.collect else [])
    joules, ms = whole.joules - restoring.joules, 1e3 * (whole.seconds - restoring.seconds)
    if joules <= 0:
        return None, [
            Caution(Concern.NO_ENERGY, "the steps take too little beside restoring their buffers; raise size")
        ]
    if timed_ms >= (1 - _MOST_IDLE) * ms:
        return joules, []
    remedy = f"back to back a pass takes {ms:.3g} ms, with launches and untimed steps; raise size"
    return joules, [Caution(Concern.ENERGY_OF_WAITING, remedy)]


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
