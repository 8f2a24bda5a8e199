"""No check may accuse a correct kernel: every built-in one, and the seven experiments, three runs over.

python -m benchmarks.false_alarms [SEED ...]
"""

import sys

from benchmarks.harness import Bars, run

SWEEPS = {"every kernel at its defaults": "kernel=glob(*)", "the seven experiments": "experiment=glob(*)"}


def main() -> int:
    bars = Bars()
    for seed in sys.argv[1:] or "012":
        for what, sweep in SWEEPS.items():
            # It ends the benchmark, with the messages, unless every row is ok.
            done = run("-m", sweep, f"seed={seed}", "backend=cuda")
            ok = int((done.rows.status == "ok").sum())
            measured = f"{ok:,} of {len(done.rows):,} ok, in {done.seconds:.0f} s"
            bars.report(f"{what}, seed {seed}", measured, "all", ok == len(done.rows))
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
