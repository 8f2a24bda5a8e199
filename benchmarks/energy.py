"""energy=true repeats: a kernel that works in place, one bound by memory and one by arithmetic, in five processes.

python -m benchmarks.energy
"""

import sys

import pandas as pd

from benchmarks.harness import Bars, run

POINTS = {"add_scalar": "size=128M", "copy": "size=128M", "gemm": "size=4096"}
PROCESSES = 5


def main() -> int:
    bars = Bars()
    for kernel, size in POINTS.items():
        rows = pd.concat(run(f"kernel={kernel}", size, "stream=true", "energy=true").rows for _ in range(PROCESSES))
        mj = 1e3 * rows.energy_j
        bars.at_most(f"{kernel}, {mj.median():.1f} mJ a pass: the spread", 100 * (mj.max() / mj.min() - 1), 5, "%")
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
