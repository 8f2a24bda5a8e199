"""time_ms of y = 2x against Nsight Compute's duration of the same launches; Triton's also beside its own do_bench.

python -m benchmarks.timing_accuracy [scale] [scale_triton]
"""

import io
import sys
from functools import partial

import pandas as pd

from benchmarks.harness import OWN_KERNELS, Bars, run
from benchmarks.scale import TIMED_SIZES
from runner.toolchain.toolkits import find_cuda_tool

SWEEP = ("-m", OWN_KERNELS, f"size={','.join(map(str, TIMED_SIZES))}", "stream=true")
# At 1K a process reads one step of the events' timer higher or lower than the next, so one alone says too little.
PROCESSES = {"scale": 7, "scale_triton": 3}


def profiled_us(kernel: str) -> list[float]:
    """The median for each size, smallest first. The profiler empties the caches before each launch."""
    ncu = find_cuda_tool("ncu") or sys.exit("this needs Nsight Compute (ncu) on PATH")
    options = "--clock-control none --target-processes all --kernel-name scale --csv --print-units base"
    wrapper = [str(ncu), *options.split(), "--metrics", "gpu__time_duration.sum"]
    printed = run(*SWEEP, f"kernel={kernel}", "timing.samples=31", wrapper=wrapper).printed
    table = "\n".join(line for line in printed.splitlines() if line.startswith('"'))
    launches = pd.read_csv(io.StringIO(table), thousands=",")
    return list(launches.groupby("Grid Size", sort=False)["Metric Value"].median() / 1e3)


def do_bench_us(size: int) -> float:
    import torch
    from triton.testing import do_bench

    from benchmarks.conf.kernel import scale_triton

    x = torch.rand(size, device="cuda")
    return 1e3 * float(do_bench(partial(scale_triton.run, x, torch.empty_like(x)), return_mode="median"))


def main() -> int:
    bars = Bars()
    for kernel in sys.argv[1:] or PROCESSES:
        rows = pd.concat([run(*SWEEP, f"kernel={kernel}").rows for _ in range(PROCESSES[kernel])], ignore_index=True)
        print(f"{kernel} on {rows.device[0]}")
        for size, theirs in zip(TIMED_SIZES, profiled_us(kernel), strict=True):
            times = 1e3 * rows.time_ms[rows["size"] == size]
            ours, allowed = times.median(), max(1.2, 0.02 * theirs)
            measured = f"{ours:.2f} us ({times.min():.2f} to {times.max():.2f}) against {theirs:.2f} us"
            if kernel == "scale_triton":
                measured += f"; do_bench says {do_bench_us(size):.2f} us"
            bars.report(f"{size:,} elements", measured, f"within {allowed:.2f} us", abs(ours - theirs) <= allowed)
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
