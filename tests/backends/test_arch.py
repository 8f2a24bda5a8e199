"""The GPU that the emulator stands for, and what ptxas says of a kernel for it."""

import pytest

import runner
from tests.support import INDEX, SIGNATURE

HEAVY = f"""__launch_bounds__(512, 4) {SIGNATURE} {{
    __shared__ float held[512]; float own[48];
    {INDEX} held[threadIdx.x] = 0;
    for (int at = 0; at < 48; ++at) own[at] = ((volatile float*)x)[(i + at) % n];
    __syncthreads();
    for (int at = 48; at-- > 0;) ((volatile float*)y)[i] = 2 * own[at] + held[0];
}}"""
RESOURCES = ["registers", "spilled_bytes", "occupancy", "occupancy_limit"]


def test_each_arch_compiles_its_own_path_and_is_a_point_of_its_own(project):
    project.kernel(f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = __CUDA_ARCH__ == 860 ? x[i] : 2 * x[i]; }}")
    rows = project.sweep(arch=[75, "sm_86", "sm_90a", "12.0"])
    assert [(row.arch, row.status) for row in rows] == [
        ("sm_75", "ok"),
        ("sm_86", "wrong"),
        ("sm_90", "ok"),
        ("sm_120", "ok"),
    ]
    assert len({row.point_id for row in rows}) == 4 and project.run().point_id == rows[2].point_id
    assert "arch=sm_86" in rows[1].command
    printed = project.cli("-m", "kernel=k", "arch=sm_75,sm_86", "backend=emulator").out
    assert printed.count("sm_75") == printed.count("sm_86") == 2


def test_an_arch_has_its_own_limits_and_refuses_what_its_gpu_would(project):
    project.kernel(step={"shared": "100K"})
    assert [row.status for row in project.sweep(arch=["sm_75", "sm_90"])] == ["skipped", "ok"]
    project.kernel(f'{SIGNATURE} {{ {INDEX} asm("cp.async.wait_all;"); if (i < n) y[i] = 2 * x[i]; }}')
    old, new = project.sweep(arch=["sm_75", "sm_90"])
    assert (old.status, new.status) == ("error", "ok") and "sm_80 or higher" in old.message


def test_an_unknown_arch_lists_the_known(project):
    with pytest.raises(runner.ConfigError, match=r"arch=sm_70: choose from sm_75, .*sm_90"):
        project.run(kernel="copy", arch="sm_70")


def test_a_row_has_its_resources_with_no_gpu(project):
    project.kernel(HEAVY)
    fits, too_large = project.sweep(size=1024, block=[512, 1024])
    assert fits.status == "ok" and fits.time_ms is None
    assert fits.registers == 32 and fits.spilled_bytes > 0 and fits.occupancy == 1
    assert fits.steps[0]["shared_bytes"] == 2048
    assert too_large.status == "skipped" and "limit of 512" in too_large.message
    assert "32 registers" in project.cli("kernel=k", "size=1024", "block=512", "backend=emulator").out


@pytest.mark.gpu
def test_a_gpu_takes_only_its_own_arch_and_has_the_emulators_resources(on_gpu):
    on_gpu.kernel(HEAVY)
    real = on_gpu.run(size=1024, block=512)
    emulated = on_gpu.run(size=1024, block=512, backend="emulator", arch=real.arch)
    assert [getattr(real, name) for name in RESOURCES] == [getattr(emulated, name) for name in RESOURCES]
    assert real.steps[0]["shared_bytes"] == emulated.steps[0]["shared_bytes"]
    assert on_gpu.run(size=1024, block=512, arch=real.arch).point_id == real.point_id
    with pytest.raises(runner.ConfigError, match="runs nothing else"):
        on_gpu.run(arch="sm_80" if real.arch == "sm_75" else "sm_75")
