"""`compare` must pass identical runs, and catch a kernel that is a tenth slower.

python -m benchmarks.regression_gate
"""

import itertools
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import OWN_CONF, Bars, run
from runner.analysis.comparison import PairedRuns, Threshold, compare

_PAIRS = 10
_SCALE = ("kernel=scale", "size=32M", "stream=true")
# With the cost of its second launch, this makes a tenth more.
_SLOWER = "again: 0}", "again: 0.08}"


def _before_and_after_an_edit() -> PairedRuns:
    with tempfile.TemporaryDirectory() as folder:
        described = shutil.copytree(OWN_CONF, Path(folder, "conf")) / "kernel" / "scale.yaml"
        # One file serves both runs: namesakes in two files are two kernels, and do not pair.
        before = run(f"--config-dir={folder}/conf", *_SCALE).table
        described.write_text(described.read_text().replace(*_SLOWER))
        return compare(before, run(f"--config-dir={folder}/conf", *_SCALE).table, Threshold())


def main() -> int:
    bars = Bars()
    runs = [run("experiment=reduction").table for _ in range(_PAIRS + 1)]
    comparisons = [compare(before, after, Threshold()) for before, after in itertools.pairwise(runs)]
    alarms = [change for change in comparisons if change.has_regression]
    for alarm in alarms:
        print(*alarm.tables[0].cells[0])
    what = f"false alarms between {_PAIRS + 1} identical runs of {len(runs[0])} points, each against the next"
    bars.report(what, f"{len(alarms)} of {_PAIRS}", "none", not alarms)

    comparisons = [_before_and_after_an_edit() for _ in range(_PAIRS)]
    slowdowns = [change.pairs[0].after["time_ms"] / change.pairs[0].before["time_ms"] - 1 for change in comparisons]
    caught = sum(change.has_regression for change in comparisons)
    what = f"a kernel {min(slowdowns):.1%} to {max(slowdowns):.1%} slower is caught"
    bars.report(what, f"{caught} times of {_PAIRS}", "every time", caught == _PAIRS)
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
