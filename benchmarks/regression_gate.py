"""`compare` must pass identical runs, and catch a kernel that is a tenth slower.

python -m benchmarks.regression_gate
"""

import itertools
import sys

from benchmarks.harness import OWN_KERNELS, Bars, run
from runner.analysis.comparison import Threshold, compare

_PAIRS = 10
_SCALE = (OWN_KERNELS, "kernel=scale", "size=32M", "stream=true")
# With the cost of its second launch, this makes a tenth more.
_SLOWER = "kernel.let.again=0.08"


def main() -> int:
    bars = Bars()
    runs = [run("experiment=reduction").table for _ in range(_PAIRS + 1)]
    comparisons = [compare(before, after, Threshold()) for before, after in itertools.pairwise(runs)]
    alarms = [each for each in comparisons if each.has_regression]
    for alarm in alarms:
        print(*alarm.tables[0].cells[0])
    what = f"false alarms between {_PAIRS + 1} identical runs of {len(runs[0])} points, each against the next"
    bars.report(what, f"{len(alarms)} of {_PAIRS}", "none", not alarms)

    comparisons = [compare(run(*_SCALE).table, run(*_SCALE, _SLOWER).table, Threshold()) for _ in range(_PAIRS)]
    slowdowns = [each.pairs[0].after["time_ms"] / each.pairs[0].before["time_ms"] - 1 for each in comparisons]
    caught = sum(each.has_regression for each in comparisons)
    what = f"a kernel {min(slowdowns):.1%} to {max(slowdowns):.1%} slower is caught"
    bars.report(what, f"{caught} times of {_PAIRS}", "every time", caught == _PAIRS)
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
