"""Why a kernel is slow: resources, counters and warnings."""

import pytest

from runner.results.warnings import RowWarning
from runner.sweep.rows import _timing_warnings
from runner.worker.profiler import NoCounters, counters
from tests.support import H100, INDEX, SIGNATURE, stored_row

CALM = {"throttled": False, "other_processes": 0, "sm_clock_mhz": 1200}
LOG = """\
==PROF== Connected to process 7
"ID","gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed","gpu__time_duration.sum",\
"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum","lts__t_sector_hit_rate.pct",\
"sm__throughput.avg.pct_of_peak_sustained_elapsed","sm__warps_active.avg.pct_of_peak_sustained_active"
"","%","ns","","%","%","%"
"0","90","3,000","1,200","50","10","80"
"1","10","1,000","34","50","50","40"
"""


@pytest.mark.parametrize(
    ("columns", "kind", "remedy"),
    [
        ({"samples_ms": [0.8, 1.0, 1.3]}, "noisy samples", "timing.budget"),
        ({"throttled": True}, "throttled clock", "nvidia-smi"),
        ({"spilled_bytes": 64}, "spills", "__launch_bounds__"),
        ({"other_processes": 2}, "shared GPU", "device="),
        ({"time_ms": 0.004}, "too short to time well", "timing.batch"),
        ({"time_ms": 0.0256, "tick_ms": 0.001024}, "coarse timer", "timing.batch"),
        ({"unheld": "a call synchronises"}, "launch cost included", "only queue"),
        ({"placements_ms": [0.97, 1.03]}, "depends on placement", "for luck"),
    ],
)
def test_each_warning_names_its_remedy(columns, kind, remedy):
    [warning] = _timing_warnings(stored_row(**CALM | columns), H100, columns.get("unheld"))
    assert warning.kind == kind and remedy in warning.detail
    assert RowWarning.from_stored(str(warning)) == warning


def test_a_good_measurement_has_no_warning():
    assert not list(_timing_warnings(stored_row(**CALM, time_ms=0.004, batch=100), H100, None))


def test_counters_are_weighted_by_each_launchs_duration():
    shares = {"dram_throughput": 0.7, "sm_throughput": 0.2, "l2_hit_rate": 0.5, "achieved_occupancy": 0.7}
    assert counters(LOG) == pytest.approx(shares | {"bank_conflicts": 1234})


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        ("==ERROR== ERR_NVGPUCTRPERM - no permission", "NVreg_RestrictProfilingToAdminUsers"),
        ("==WARNING== No kernels were profiled.", "launch no kernel"),
    ],
)
def test_missing_counters_are_explained(log, reason):
    with pytest.raises(NoCounters, match=reason):
        counters(log)


@pytest.mark.gpu
def test_profile_sees_bank_conflicts(on_gpu):
    body = "__shared__ volatile float s[256 * 32]; s[threadIdx.x * BUG] = x[i]; y[i] = 2 * s[threadIdx.x * BUG];"
    on_gpu.kernel(f"{SIGNATURE} {{ {INDEX} {body} }}")
    spread, clashing = on_gpu.sweep(size="1M", params={"bug": [1, 32]}, profile=True)
    assert clashing.bank_conflicts > 30 * 2**15 > 10 * spread.bank_conflicts, clashing.warnings
    assert 0 < spread.dram_throughput < 1 and 0 < spread.achieved_occupancy <= 1
    assert spread.registers > 0 and spread.occupancy_limit == "shared memory"
    assert 10 < spread.power_w < 2000 and 0 < spread.temperature_c < 120
