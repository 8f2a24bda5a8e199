"""A worker that runs the real emulator, with a GPU's meters played from a script. Its times exist only in tests.

SCRIPT, in the environment, is JSON. `ms` is the time of each operation in turn, over and over; `outlasts_hold` makes
every held span do so, and a kernel that sets its `__device__ float extra_ms` takes that much longer. `device`
replaces the device's attributes. `tick_ms` is the timer's, and the energy counter rises by `watts`, if that is set.
What the meters are asked is written to meters.log.
"""

import fcntl
import itertools
import json
import os
import time
from contextlib import contextmanager
from dataclasses import replace

from runner.backends.emulator.backend import EmulatorBackend
from runner.backends.emulator.memory import view
from runner.backends.protocol import Conditions, Meters, NoEnergy
from runner.measure.timing import energy
from runner.measure.verify.compare import Expected, compare
from runner.worker import serve
from runner.worker.__main__ import main

SCRIPT = json.loads(os.environ["SCRIPT"])


def log(*words):
    with open("meters.log", "a") as file:  # noqa: PTH123
        print(*words, file=file)


class ScriptedMeters:
    tick_ms = SCRIPT.get("tick_ms", 0)

    def __init__(self):
        self._ms = itertools.cycle(SCRIPT.get("ms", [1.0]))

    def time(self, spans, held):
        log("held" if held else "unheld", *map(len, spans))
        times = [sum(map(self._time, span)) for span in spans]
        return lambda: None if held and SCRIPT.get("outlasts_hold") else times

    def _time(self, operation):
        extras = [view(module.variable("extra_ms")).view("f4") for module in self.modules]
        for extra in extras:
            extra[0] = 0
        operation()
        return next(self._ms) + sum(float(extra[0]) for extra in extras)

    def take_clock_mhz(self):
        return SCRIPT.get("clock_mhz", 1000)

    def condition(self, state, buffers):
        log(state)

    def read(self):
        return Conditions(100.0, 40.0, 0)

    def joules(self):
        if "watts" not in SCRIPT:
            raise NoEnergy("none is scripted")
        return SCRIPT["watts"] * time.monotonic()


class HostComparer:
    def __init__(self, memory):
        self._memory = memory

    def compare(self, comparisons):
        return lambda: self._compared(comparisons)

    def _compared(self, comparisons):
        deviations = []
        for comparison in comparisons:
            expected = self._memory.read(comparison.expected).view(comparison.expected_dtype.numpy)
            got = self._memory.read(comparison.got).view(comparison.dtype.numpy)
            deviation, mismatch = compare(got, Expected(expected, comparison.allowance))
            if mismatch:
                return None
            deviations.append(deviation)
        return deviations


class ScriptedBackend(EmulatorBackend):
    def __init__(self, *_):
        super().__init__()
        # 1,000 GB/s and 1,024 GFLOP/s.
        self.device = replace(self.device, name="scripted", sm_clock_mhz=1000, memory_clock_mhz=1000, bus_bits=4000)
        self.device = replace(self.device, **SCRIPT.get("device", {}))
        if self.device.is_exclusive:
            fcntl.flock(os.open("context", os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
        self.meters = Meters(*[ScriptedMeters()] * 3)
        self.fence.unheld = SCRIPT.get("fence_unheld")
        self.comparer = HostComparer(self.memory)

    @contextmanager
    def load(self, *arguments):
        with super().load(*arguments) as program:
            self.meters.timer.modules = [module for module in program._modules if "extra_ms" in module.ptx.variables]
            yield program


if __name__ == "__main__":
    energy._SETTLING_S, energy._LONGEST_WINDOW_S = 0.01, 0.1
    serve.open_backend = ScriptedBackend
    main()
