"""NVBench's side of peers.py: its cold measurement of the same kernel. The arguments are NVBench's own."""

import sys
from typing import Any

import numpy as np
from cuda import bench
from cuda.bindings import driver

from benchmarks.scale import SOURCE, TIMED_SIZES
from runner.spec.hardware.device import Target
from runner.spec.plan import Build
from runner.toolchain.nvcc import compile_build

_BLOCK = 256


def _checked(answer: tuple[Any, ...]) -> Any:
    if answer[0] != driver.CUresult.CUDA_SUCCESS:
        sys.exit(f"the driver answered {answer[0]}")
    return answer[-1]


def _load_kernel() -> Any:
    _checked(driver.cuInit(0))
    gpu, attribute = _checked(driver.cuDeviceGet(0)), driver.CUdevice_attribute
    _checked(driver.cuCtxSetCurrent(_checked(driver.cuDevicePrimaryCtxRetain(gpu))))
    major = _checked(driver.cuDeviceGetAttribute(attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu))
    minor = _checked(driver.cuDeviceGetAttribute(attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu))
    build = Build((SOURCE,), defines=(("BLOCK", str(_BLOCK)), ("ITEMS", "1")), kernels=("scale",))
    cubin = compile_build(build, Target(10 * major + minor)).cubin
    assert cubin
    return _checked(driver.cuModuleGetFunction(_checked(driver.cuModuleLoad(bytes(cubin.path))), b"scale"))


def main() -> None:
    kernel = _load_kernel()

    def scale(state: Any) -> None:
        size = state.get_int64("size")
        x, y = (_checked(driver.cuMemAlloc(4 * size)) for _ in "xy")
        _checked(driver.cuMemcpyHtoD(x, np.random.default_rng(0).random(size, np.float32), 4 * size))
        values = np.array([int(x), int(y), size], np.uint64)
        pointers = values.ctypes.data + 8 * np.arange(3, dtype=np.uint64)

        def launch(on: Any) -> None:
            stream, grid = on.get_stream().addressof(), (size // _BLOCK, 1, 1)
            _checked(driver.cuLaunchKernel(kernel, *grid, _BLOCK, 1, 1, 0, stream, pointers.ctypes.data, 0))

        state.exec(launch, batched=False)

    bench.register(scale).add_int64_axis("size", TIMED_SIZES)
    bench.run_all_benchmarks(sys.argv)


if __name__ == "__main__":
    main()
