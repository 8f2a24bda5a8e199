"""time_ms of y = 2x against Nsight Compute's duration of the same launches.

python -m benchmarks.timing_accuracy
"""

import io
import sys

import pandas as pd

from benchmarks.harness import OWN_KERNELS, Bars, run
from runner.toolchain.toolkits import find_cuda_tool

SWEEP = ("-m", OWN_KERNELS, "kernel=scale", "size=1K,1M,4M,64M", "stream=true")
# At 1K a process reads one step of the events' timer higher or lower than the next, so one alone says too little.
PROCESSES = 7


def profiled_us() -> list[float]:
    """The median for each size, smallest first. The profiler empties the caches before each launch."""
    ncu = find_cuda_tool("ncu") or sys.exit("this needs Nsight Compute (ncu) on PATH")
    options = "--clock-control none --target-processes all --kernel-name scale --csv --print-units base"
    wrapper = [str(ncu), *options.split(), "--metrics", "gpu__time_duration.sum"]
    printed = run(*SWEEP, "timing.samples=31", wrapper=wrapper).printed
    table = "\n".join(line for line in printed.splitlines() if line.startswith('"'))
    launches = pd.read_csv(io.StringIO(table), thousands=",")
    return list(launches.groupby("Grid Size", sort=False)["Metric Value"].median() / 1e3)


def main() -> int:
    bars = Bars()
    rows = pd.concat([run(*SWEEP).rows for _ in range(PROCESSES)], ignore_index=True)
    print(rows.device[0])
    for (size, times), theirs in zip((rows.time_ms * 1e3).groupby(rows["size"]), profiled_us(), strict=True):
        ours, allowed = times.median(), max(1.2, 0.02 * theirs)
        measured = f"{ours:.2f} us ({times.min():.2f} to {times.max():.2f}) against {theirs:.2f} us"
        bars.report(f"{size:,} elements", measured, f"within {allowed:.2f} us", abs(ours - theirs) <= allowed)
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
