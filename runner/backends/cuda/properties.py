"""Describes a GPU."""

import pycuda.driver as cuda

from runner.backends.cuda.driver import cuda_version, driver_version, uuid_of
from runner.backends.host import free_host_bytes
from runner.spec.hardware.device import Device


def describe(index: int, free_bytes: int) -> Device:
    gpu = cuda.Device(index)

    def read(name: str) -> int:
        return int(gpu.get_attribute(getattr(cuda.device_attribute, name)))

    major, minor = gpu.compute_capability()
    return Device(
        backend="cuda",
        name=gpu.name(),
        cc=10 * major + minor,
        sm_count=read("MULTIPROCESSOR_COUNT"),
        memory_bytes=gpu.total_memory(),
        free_bytes=free_bytes,
        host_free_bytes=free_host_bytes(),
        max_shared_bytes=read("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        shared_bytes_per_sm=read("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"),
        max_threads_per_sm=read("MAX_THREADS_PER_MULTIPROCESSOR"),
        max_blocks_per_sm=read("MAX_BLOCKS_PER_MULTIPROCESSOR"),
        registers_per_sm=read("MAX_REGISTERS_PER_MULTIPROCESSOR"),
        l2_bytes=read("L2_CACHE_SIZE"),
        sm_clock_mhz=read("CLOCK_RATE") / 1e3,
        memory_clock_mhz=read("MEMORY_CLOCK_RATE") / 1e3,
        bus_bits=read("GLOBAL_MEMORY_BUS_WIDTH"),
        driver=driver_version(),
        driver_major=cuda_version() // 1000,
        uuid=uuid_of(index),
        count=cuda.Device.count(),
        is_integrated=bool(read("INTEGRATED")),
        is_exclusive=read("COMPUTE_MODE") == cuda.compute_mode.EXCLUSIVE_PROCESS,
        fp32_to_fp64_ratio=read("SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO"),
        max_threads=read("MAX_THREADS_PER_BLOCK"),
    )


def describe_all() -> list[Device]:
    """Opens no context, and so leaves `free_bytes` at 0."""
    cuda.init()
    return [describe(index, 0) for index in range(cuda.Device.count())]
