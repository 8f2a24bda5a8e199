import random

import pytest

from runner.results.statistics import estimate, tick_of


def read(microseconds, tick, rng, strays=False):
    """What a timer says that began at any moment."""
    start = rng.uniform(0, 100)
    return tick * ((start + microseconds) // tick - start // tick) + strays * rng.choice([-0.032, 0, 0, 0.032])


@pytest.mark.parametrize(("tick", "strays"), [(0.032, False), (0.5, False), (1.024, False), (1.024, True)])
def test_the_tick_is_found_through_noise_and_interruptions(tick, strays):
    rng = random.Random(0)
    readings = [read(rng.gauss(3 + step / 62, 0.05), tick, rng, strays) for step in range(256)]
    assert tick_of([*readings, 900, 2000]) == pytest.approx(tick, rel=0.07)


def test_the_interval_holds_the_truth_on_a_coarse_timer():
    rng = random.Random(0)
    truths = [20 + step / 40 for step in range(200)]
    times = [estimate([read(truth, 1.024, rng) for _ in range(20)], tick=1.024) for truth in truths]
    assert sum(time.low <= truth <= time.high for time, truth in zip(times, truths, strict=True)) >= 190


def test_rows_a_tick_apart_are_tied_and_a_batch_sharpens_them(project, script):
    script(ms=[0.0256], tick_ms=0.001024)
    project.kernel()
    single, batched = project.sweep(stream=True, timing={"batch": [1, 8], "samples": "auto"})
    assert (single.time_low_ms, single.time_high_ms) == pytest.approx((0.025088, 0.026112))
    assert [warning.partition(":")[0] for warning in single.warnings] == ["coarse timer"]
    assert batched.tick_ms == 0.000128 and not len(batched.warnings)


@pytest.mark.gpu
def test_a_gpus_samples_come_in_its_tick(on_gpu):
    on_gpu.kernel()
    row = on_gpu.run(**{"timing.samples": 200})
    assert 30e-6 < row.tick_ms < 1.1e-3 and row.time_high_ms - row.time_low_ms >= 0.99 * row.tick_ms
