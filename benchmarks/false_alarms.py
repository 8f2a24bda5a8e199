"""No check may accuse a correct kernel: the built-in ones and their experiments, on each seed and under `check`.

python -m benchmarks.false_alarms [SEED ...] [check [KEY=VALUE ...]]
"""

import re
import sys
from collections.abc import Sequence

from benchmarks.harness import Bars, attempt, run

SWEEPS = {"every kernel at its defaults": "kernel=glob(*)", "every experiment": "experiment=glob(*)"}


def of_runs(bars: Bars, seed: str) -> None:
    for what, sweep in SWEEPS.items():
        # It ends the benchmark, with the messages, unless every row is ok.
        done = run("-m", sweep, f"seed={seed}", "backend=cuda")
        ok = int((done.rows.status == "ok").sum())
        measured = f"{ok:,} of {len(done.rows):,} ok, in {done.seconds:.0f} s"
        bars.report(f"{what}, seed {seed}", measured, "all", ok == len(done.rows))


def of_check(bars: Bars, keys: Sequence[str]) -> None:
    """On either backend."""
    done = attempt("check", *(keys or ["kernel=glob(*)", "budget=1000"]))
    print(done.printed)
    points = [int(count.replace(",", "")) for count in re.findall(r"^ok  ([\d,]+) point", done.printed, re.MULTILINE)]
    measured = f"{len(done.rows)}; {len(points)} kernels passed, on {sum(points):,} points"
    bars.report("faults that check finds in built-in kernels", measured, "0", done.code == 0)


def main() -> int:
    bars, arguments = Bars(), sys.argv[1:] or [*"012", "check"]
    seeds = arguments[: arguments.index("check")] if "check" in arguments else arguments
    for seed in seeds:
        of_runs(bars, seed)
    if "check" in arguments:
        of_check(bars, arguments[len(seeds) + 1 :])
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
