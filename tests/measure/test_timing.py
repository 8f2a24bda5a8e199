"""From samples to a row's times and rates. `script` plays the times; `timed` also takes them from a GPU."""

import pytest

from tests.support import DOUBLE, INDEX, SIGNATURE

LAUNCH = {"launch": "k", "args": ["x", "y", "n"]}


def asked_of_the_meters(project):
    return (project.root / "meters.log").read_text().splitlines()


@pytest.mark.parametrize("stream", [False, True])
def test_a_timed_row_is_complete_and_consistent(timed, stream):
    launch = {"launch": "k", "args": ["x", "y", "n"]}
    timed.kernel(steps=[{"zero": "y", "timed": False}, launch, {**launch, "name": "again"}], bytes="8 * n", flops="n")
    row = timed.run(size="1M", stream=stream, cache="prefer_shared", **{"timing.samples": "auto"})
    assert row.status == "ok" and len(row.samples_ms) >= 20
    assert min(row.samples_ms) <= row.time_low_ms <= row.time_ms <= row.time_high_ms <= max(row.samples_ms)
    assert row.gbps == pytest.approx(8 * 2**20 / row.time_ms / 1e6)
    assert row.peak_fraction == pytest.approx(row.gbps / row.peak_gbps)
    assert row.speedup == pytest.approx(row.cpu_ms / row.time_ms)
    assert row.speedup_end_to_end == pytest.approx(row.cpu_ms / row.end_to_end_ms)
    assert min(row.h2d_ms, row.d2h_ms, row.end_to_end_ms) > 0
    untimed, first, again = row.steps
    assert untimed["time_ms"] is None and first["time_ms"] > 0 and again["name"] == "again"
    assert (first["grid"], first["cache"]) == ("4096", "PREFER_SHARED")
    if timed.backend == "cuda":
        assert first["registers"] > 0 and (first["spilled_bytes"], first["occupancy"]) == (0, 1)


def test_every_timing_mode_gives_the_samples_asked_for(timed):
    timed.kernel()
    timing = {"l2": ["cold", "dirty", "warm"], "batch": [1, 5], "samples": 7}
    rows = timed.sweep(stream=[False, True], timing=timing)
    assert [(row.status, len(row.samples_ms)) for row in rows] == [("ok", 7)] * 12
    assert len({row.point_id for row in rows}) == 12


def test_the_median_and_its_rates(project, script):
    script(ms=[0.004, 0.002, 0.002, 0.002, 0.1])
    project.kernel(bytes=10**6, flops=128_000)
    row = project.run(**{"timing.samples": 25})
    assert (row.time_ms, sorted(row.samples_ms)) == (0.002, [0.002] * 15 + [0.004] * 5 + [0.1] * 5)
    assert (row.gbps, row.gflops, row.peak_gbps, row.peak_gflops) == pytest.approx((500, 64, 1000, 1024))
    assert row.peak_fraction == pytest.approx(0.5) and (row.power_w, row.throttled) == (100, False)
    assert [warning.partition(":")[0] for warning in row.warnings] == ["noisy samples", "too short to time well"]


@pytest.mark.parametrize(("stream", "sample"), [(False, ["held 1"] * 6), (True, ["held 2"] * 3)])
def test_a_batch_gives_the_time_of_one_pass_without_its_untimed_steps(project, script, stream, sample):
    script(ms=[1.0, 2.0])
    project.kernel(steps=[{"zero": "y", "timed": False}, LAUNCH, LAUNCH])
    row = project.run(stream=stream, timing={"batch": 3, "l2": "dirty", "samples": 4})
    assert row.time_ms == 3 and [step["time_ms"] for step in row.steps] == [None, 1, 2]
    assert "\n".join(["dirty", *sample] * 4) in "\n".join(asked_of_the_meters(project))


def test_steps_that_outlast_the_hold_are_timed_without_it_and_the_row_says_so(project, script):
    script(outlasts_hold=True, clock_mhz=800)
    project.kernel()
    row = project.run()
    assert row.status == "ok" and row.timing_method.startswith("events, no hold")
    assert [warning.partition(":")[0] for warning in row.warnings] == ["throttled clock", "launch cost included"]
    assert asked_of_the_meters(project).count("held 1") == 2


def test_copies_are_measured_once_for_points_that_share_buffers(timed):
    timed.kernel()
    first, second = timed.sweep(block=[64, 128], stream=True)
    assert (first.h2d_ms, first.d2h_ms) == (second.h2d_ms, second.d2h_ms)
    assert first.end_to_end_ms != second.end_to_end_ms


def test_a_result_and_a_sweep_as_they_are_shown(project, script):
    script(ms=[0.25])
    project.kernel(bytes=10**8)
    one = project.cli("kernel=k").out
    assert "0.250 ms ± 0.0%   400 GB/s, 40% of peak" in one
    assert project.cli("-m", "kernel=k", "block=64,128").out.count("tied") == 2


def test_wrong_in_one_sample_of_many(timed):
    body = "if (i < n && !(runs[i]++ == 15 && BUG == 1)) y[i] = 2 * x[i];"
    timed.kernel(f"__device__ int runs[1000];\n{SIGNATURE} {{ {INDEX} {body} }}")
    assert timed.broken(**{"timing.samples": 30}).status == "wrong"


def test_a_large_point_is_sampled_at_several_places_and_its_interval_spans_them(project, script):
    script(ms=[1.0] * 24 + [1.06] * 24, device={"l2_bytes": 4000})
    project.kernel()
    small, large = project.sweep(size=[1000, 4000], **{"timing.samples": 42})
    assert small.placements_ms is None
    assert len(large.samples_ms) == 42 and len(large.placements_ms) == 8
    assert (large.time_low_ms, large.time_high_ms) == (1.0, 1.06)
    assert [warning.partition(":")[0] for warning in large.warnings] == ["depends on placement"]


def test_the_peak_follows_the_dtype_unless_the_kernel_computes_in_another(project, script):
    source = f"template <class T> __global__ void k(const T* x, T* y, int n) {{ {INDEX} if (i < n) y[i] = x[i]; }}"
    project.kernel(source, "def reference(x): return x", step={"launch": "k<dtype>"}, flops="n")
    rows = project.sweep(dtype=["float32", "float64", "float16", "int8"])
    assert [row.peak_gflops for row in rows] == [1024, 1024, 16384, 32768]
    rows = project.sweep(**{"kernel.computes_in": ["tf32", "bfloat16", "float8"]})
    assert [row.peak_gflops for row in rows] == [8192, 16384, 32768]


def test_a_peak_that_is_not_known_is_null(project, script):
    project.kernel(flops="n", computes_in="bfloat16")
    row = project.run(arch="sm_75")
    assert row.gflops and row.peak_gflops is None and row.peak_fraction is None
    assert project.cli("kernel=k").code == project.cli("report").code == 0


@pytest.mark.parametrize(("unheld", "span"), [(None, "held 3"), ("an old driver", "unheld 3")])
def test_a_call_with_no_stream_is_timed_between_a_fork_and_a_join(project, script, unheld, span):
    script(fence_unheld=unheld)
    source = f"{DOUBLE}\nvoid host(const float* x, float* y, int n) {{ k<<<4, 256>>>(x, y, n); }}"
    project.kernel(source, steps=[{"call": "host", "args": ["x", "y", "n"]}])
    row = project.run(stream=True)
    assert set(asked_of_the_meters(project)) == {"cold", span}
    assert row.timing_method == (f"events, no hold: {unheld}" if unheld else "events, held")
