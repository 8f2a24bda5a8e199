"""A store that 3,000 single runs have filled, against one of a sweep of the same points. It needs no GPU.

python -m benchmarks.single_runs
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import runner
from benchmarks.harness import ROOT, Bars

RUNS = 3000
KEYS = {"kernel": "add_scalar", "backend": "emulator"}


def disk_kib(folder: Path) -> float:
    return sum(path.stat().st_blocks for path in folder.rglob("*")) / 2


def seconds_of(*arguments: str) -> float:
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "runner", *arguments], cwd=ROOT, capture_output=True, check=True)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def costs(folder: Path) -> dict[str, float]:
    assert sorted(runner.load(folder)["size"]) == list(range(1, RUNS + 1))
    keys = (f"{key}={value}" for key, value in KEYS.items())
    return {
        "KiB on disk": disk_kib(folder),
        "s to report": seconds_of("report", str(folder), "--all", "--no-page"),
        "s to resume one point": seconds_of(*keys, "size=1", "resume=true", f"output={folder}"),
    }


def main() -> int:
    bars = Bars()
    with tempfile.TemporaryDirectory() as singly, tempfile.TemporaryDirectory() as swept:
        for size in range(1, RUNS + 1):
            runner.run(**KEYS, size=size, output=singly)
        runner.sweep(**KEYS, size=range(1, RUNS + 1), output=swept)
        of_runs, of_sweep = costs(Path(singly)), costs(Path(swept))
    for what, cost in of_runs.items():
        bars.at_most(f"{cost:.3g} {what}, against the sweep's {of_sweep[what]:.3g}", cost / of_sweep[what], 3, "x")
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
