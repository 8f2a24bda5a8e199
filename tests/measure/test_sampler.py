"""When sampling stops, against a scripted device and clock."""

import itertools
from types import SimpleNamespace

import pytest

from runner.backends.protocol import Meters
from runner.measure.steps import BoundStep
from runner.measure.timing.sampler import Sampler
from tests.support import plans

SECONDS_A_SAMPLE = 0.001


def sample_count(monkeypatch, times_ms, *words):
    [plan] = plans("kernel=copy", "stream=true", *words)
    script, taken = itertools.cycle(times_ms), []

    def nothing(*_):
        pass

    def time(spans, held):
        taken.append(next(script))
        return lambda: taken[-1:]

    clock = SimpleNamespace(perf_counter=lambda: len(taken) * SECONDS_A_SAMPLE)
    monkeypatch.setattr("runner.measure.timing.sampler.time", clock)
    idle = SimpleNamespace(tick_ms=32e-6, time=time, condition=nothing, regions={}, restored_scratch=())
    steps = [BoundStep(*plan.steps, nothing)]
    loaded = SimpleNamespace(plan=plan, steps=steps, buffers=idle, run=lambda case, poison, queue, passes: queue())
    return len(Sampler(loaded, None, None, Meters(idle, idle, idle)).measure(nothing).samples_ms)


@pytest.mark.parametrize(
    ("times_ms", "words", "count"),
    [
        ([1.0, 1.002], [], 20),
        ([1.0, 1.002], ["timing.samples=7"], 7),
        # Each is charged its own 1.05 ms and the overhead, which the scripted clock leaves out.
        ([1.0, 1.1], [], 834),
        ([1.0, 1.1], ["timing.budget=0.1"], 101),
        ([1.0, 1.1], ["timing.budget=0.001"], 20),
        ([1.0, 1.1], ["timing.budget=60"], 2000),
        ([0.019, 0.021], [], 31),
        ([0.019, 0.021], ["timing.budget=0.5"], 501),
    ],
)
def test_sampling_ends_when_the_median_is_known_or_the_budget_is_spent(monkeypatch, times_ms, words, count):
    assert sample_count(monkeypatch, times_ms, *words) == pytest.approx(count, abs=1 if count % 10 == 1 else 0)
