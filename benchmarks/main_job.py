"""The README's first command: its wall time and memory and, on a GPU, sort_8 against CUB.

python -m benchmarks.main_job
"""

import statistics
import sys

from benchmarks.harness import Bars, run

MAIN_JOB = ("kernel=sort_8", "size=128M", "stream=true")


def main() -> int:
    bars = Bars()
    first = run(*MAIN_JOB)
    print(first.rows.device[0])
    warm = [run(*MAIN_JOB, weigh=True) for _ in range(3)]
    seconds = statistics.median(run.seconds for run in warm)
    if first.rows.backend[0] == "emulator":
        bars.at_most("first run", first.seconds, 15, " s")
        bars.at_most("whole process, compile cache warm", seconds, 15, " s")
        return bars.exit_code
    bars.at_most("whole process, compile cache warm", seconds, 4, " s")
    bars.at_most("host memory", max(run.peak_bytes for run in warm) / 2**30, 4, " GiB")
    ms = run("-m", *MAIN_JOB, "kernel=sort_8,sort_8_cub").rows.set_index("kernel").time_ms
    bars.at_least(
        f"sort_8 ({ms.sort_8:.4f} ms) against sort_8_cub ({ms.sort_8_cub:.4f} ms)", ms.sort_8_cub / ms.sort_8, 4, "x"
    )
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
