"""GPUs that the tests cannot have, by their published attributes, and NVML played by a stand-in."""

import fcntl
import os
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pynvml
import pytest

from runner.backends.cuda.instruments import sensors
from runner.backends.occupancy import resident_blocks
from runner.backends.protocol import Conditions, NoEnergy
from runner.files import gpu_lock
from runner.files.gpu_lock import lock_path, locked_gpu, open_for_all
from runner.spec.errors import Skipped
from runner.spec.hardware.architectures import ARCHS, cc_of, limits_of
from runner.spec.hardware.device import Target
from runner.spec.peaks import peak_gflops
from runner.toolchain.binary import Usage
from runner.toolchain.toolkits import choose_toolkit
from tests.support import H100, plans


def gpu(name, cc, sm_count, mhz, **more):
    return replace(H100, name=name, sm_count=sm_count, sm_clock_mhz=mhz, **limits_of(cc) | more)


T4 = gpu("Tesla T4", 75, 40, 1590, fp32_to_fp64_ratio=32)
H20 = gpu("NVIDIA H20", 90, 78, 1980)
ORIN = gpu("Orin", 87, 16, 1300, memory_clock_mhz=1300, bus_bits=128, is_integrated=True)


@pytest.mark.parametrize(
    ("device", "teraflops"),
    [
        (T4, [0.25, 8.1, 65]),
        (gpu("NVIDIA GeForce GTX 1660", 75, 22, 1785), [0.157, 5.0, None]),
        (gpu("NVIDIA A100-SXM4-40GB", 80, 108, 1410), [19.5, 19.5, 312]),
        (gpu("NVIDIA GeForce RTX 4090", 89, 128, 2520), [1.29, 82.6, 330]),
        (gpu("NVIDIA H200", 90, 132, 1980), [67, 67, 1070]),
        (gpu("NVIDIA H800", 90, 132, 1980), [None, 67, 1070]),
        (H20, [None, 40, None]),
        (replace(H100, name="of the future", cc=140), [None] * 3),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_peak_is_the_makers_or_null(device, teraflops):
    peaks = [peak_gflops(device, dtype) for dtype in ("float64", "float32", "float16")]
    assert [peak and peak / 1e3 for peak in peaks] == [peak and pytest.approx(peak, rel=0.02) for peak in teraflops]


def test_an_integrated_gpu_has_no_known_bandwidth_and_one_memory():
    assert ORIN.peak_gbps is None and H100.peak_gbps == pytest.approx(3352, abs=1)
    room = {"free_bytes": 5 * 2**30, "host_free_bytes": 5 * 2**30}
    assert plans("kernel=copy", "size=256M", device=replace(H100, **room))
    assert plans("kernel=copy", "size=128M", device=replace(ORIN, **room))
    with pytest.raises(Skipped, match="needs 8 GiB of the host's and device's one memory"):
        plans("kernel=copy", "size=256M", device=replace(ORIN, **room))


@pytest.mark.parametrize(
    ("device", "entry"),
    [(H100, "gemm_tensor<"), (H20, "gemm_cores<"), (replace(H100, fp32_to_fp64_ratio=64), "gemm_cores<")],
)
def test_gemm_takes_fp64_tensor_cores_only_where_they_are_fast(device, entry):
    assert plans("kernel=gemm", device=device)[0].launches[-1].entry.startswith(entry)


@pytest.mark.parametrize("field", ["params", "let"])
def test_a_kernel_keeps_its_own_fast_fp64(project, field):
    project.kernel(**{"params": None, field: {"fast_fp64": 7}}, defines=None, bytes="fast_fp64")
    assert plans("kernel=k")[0].bytes == 7


@pytest.mark.parametrize(
    ("device", "threads", "usage", "cache", "expected"),
    [
        (H100, 256, Usage(32, 0, 0), "PREFER_NONE", (8, "threads")),
        (H100, 32, Usage(16, 0, 0), "PREFER_NONE", (32, "blocks")),
        (H100, 256, Usage(128, 0, 0), "PREFER_NONE", (2, "registers")),
        (H100, 256, Usage(32, 100 * 1024, 0), "PREFER_NONE", (2, "shared memory")),
        (H100, 256, Usage(32, 20 * 1024, 0), "PREFER_L1", (1, "shared memory")),
        (H100, 32, Usage(32, 0, 0, barriers=16), "PREFER_NONE", (4, "barriers")),
        (T4, 32, Usage(16, 4900, 0), "PREFER_NONE", (12, "shared memory")),
        (replace(H100, cc=140), 32, Usage(16, 0, 0), "PREFER_NONE", (0, None)),
    ],
)
def test_resident_blocks_and_their_limit(device, threads, usage, cache, expected):
    assert resident_blocks(device, choose_toolkit(Target(90)).headers, usage, threads, 0, cache) == expected


@pytest.mark.parametrize("arch", ARCHS)
def test_a_block_may_take_all_the_shared_memory_of_each_architecture(arch):
    device, headers = replace(H100, **limits_of(cc_of(arch))), choose_toolkit(Target(90)).headers
    assert resident_blocks(device, headers, Usage(32, 0, 0), 32, device.max_shared_bytes) == (1, "shared memory")


@pytest.fixture
def nvml(tmp_path, monkeypatch):
    """A card, a slice of it, and as many processes on either as `listed` says."""

    def handle(uuid):
        if uuid not in ("GPU-card", "MIG-slice"):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return uuid

    played = SimpleNamespace(
        NVMLError=pynvml.NVMLError,
        NVML_TEMPERATURE_GPU=0,
        listed=1,
        nvmlInit=lambda: None,
        nvmlDeviceGetHandleByUUID=handle,
        nvmlDeviceGetDeviceHandleFromMigDeviceHandle={"MIG-slice": "GPU-card"}.get,
        nvmlDeviceGetPowerUsage={"GPU-card": 70_000}.get,
        nvmlDeviceGetTemperature=lambda card, _: {"GPU-card": 40}[card],
        nvmlDeviceGetTotalEnergyConsumption={"GPU-card": 5000}.get,
        nvmlDeviceGetComputeRunningProcesses=lambda _: [None] * played.listed,
    )
    monkeypatch.setattr(sensors, "pynvml", played)
    monkeypatch.setenv("RUNNER_LOCK_DIR", str(tmp_path / "locks"))
    yield played
    gpu_lock.stop_counting()


def test_a_mig_slice_has_its_cards_sensors_but_no_energy(nvml):
    assert sensors.NvmlSensors("slice").read() == sensors.NvmlSensors("card").read() == Conditions(70, 40, 0)
    assert sensors.NvmlSensors("card").joules() == 5 and sensors.NvmlSensors("jetson").read() == Conditions()
    for uuid, reason in (("slice", "MIG"), ("jetson", "does not know")):
        with pytest.raises(NoEnergy, match=reason):
            sensors.NvmlSensors(uuid).joules()


def test_workers_that_wait_their_turn_do_not_share_the_gpu(project, nvml):
    attending = (
        f"from {gpu_lock.__name__} import count_this_worker; count_this_worker('card'); print(flush=True); input()"
    )
    waiting = project.spawn("-c", attending, stdin=subprocess.PIPE)
    waiting.stdout.readline()
    gpu_lock.count_this_worker("card")
    nvml.listed = 2
    assert sensors.NvmlSensors("card").read().other_processes == 0
    waiting.communicate("\n")
    assert sensors.NvmlSensors("card").read().other_processes == 1


def test_a_turn_is_locked_through_a_writable_file_as_nfs_demands(nvml, monkeypatch):
    def as_on_nfs(descriptor, how, flock=fcntl.flock):
        assert fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR
        flock(descriptor, how)

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    os.close(open_for_all(lock_path("card.now")))
    assert lock_path("card.now").stat().st_mode & 0o777 == 0o666
    lock_path("card.now").chmod(0o444)
    with locked_gpu("card", pytest.fail):
        pass


@pytest.mark.gpu
def test_occupancy_is_the_drivers(on_gpu):
    source = """
        #include <cstdio>
        __global__ void k(const float* x, float* y, int n) {
            __shared__ volatile float s[5000];
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            s[threadIdx.x] = i < n ? x[i] : 0;
            if (i < n) y[i] = 2 * s[threadIdx.x];
        }
        void ask() {
            for (cudaFuncCache cache : {cudaFuncCachePreferNone, cudaFuncCachePreferL1, cudaFuncCachePreferEqual}) {
                int blocks;
                cudaFuncSetCacheConfig(k, cache);
                cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, k, 128, 0);
                FILE* file = fopen("asked", "a");
                fprintf(file, "%d ", blocks), fclose(file);
            }
        }"""
    on_gpu.kernel(source, setup=[{"call": "ask"}])
    rows = on_gpu.sweep(block=128, cache=["none", "l1", "equal"], verify=False)
    blocks = list(map(int, (on_gpu.root / "asked").read_text().split()[:3]))
    assert [row.occupancy / rows[0].occupancy for row in rows] == pytest.approx([count / blocks[0] for count in blocks])
    assert len(set(blocks)) == 3
