"""Holds the emulator's counts of memory transactions to Nsight Compute's, on a GPU.

python -m benchmarks.line_counts [KERNEL ...]

Without a KERNEL, it takes the built-in ones that are written in CUDA C++. Each runs at its emulator size, or at 1M.
Give it the GPU alone: a kernel takes about 5 s, and many times that beside other work.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import runner
from benchmarks.harness import Bars
from runner.results.lines import TOTALS
from runner.worker.profiler import NoCounters

_WITHIN = 0.1


def _worst_lines(row: Any) -> set[tuple[str, int]]:
    """Lines that waste nearly as much as the worst are tied with it. There are none if nothing is worth a change."""
    waste: dict[tuple[str, int], int] = {}
    for line in row.lines:
        place, own = (line["file"], line["line"]), (line["transactions"] or 0) - (line["ideal_transactions"] or 0)
        waste[place] = waste.get(place, 0) + own
    least = max((1 - _WITHIN) * max(waste.values()), 0.02 * sum(line["transactions"] or 0 for line in row.lines))
    return {place for place, own in waste.items() if own >= least}


def _agrees(kernel: str, output: str) -> bool | None:
    """None if either tool says that it cannot count the kernel."""
    shape = runner.run(kernel=kernel, backend="emulator", verify=False, output=output).iloc[0]["shape"]
    keys: Any = {"kernel": kernel, "size": shape if "x" in shape else "1M", "profile": True, "output": output}
    measured = runner.run(**keys, backend="cuda").iloc[0]
    with mock.patch("runner.sweep.profiles.profile", side_effect=NoCounters("not asked")):
        counted = runner.run(**keys, backend="cuda").iloc[0]
    if measured.profiled_by != "nsight":
        print(f"{kernel:24} not profiled: {'; '.join(measured.warnings)}")
        return None
    if counted[list(TOTALS.values())].isna().any():
        lines = counted.lines if counted.profiled_by == "emulator" else ()
        doubts = {access["doubt"] for line in lines for access in line["accesses"] if access["doubt"]}
        print(f"{kernel:24} not counted: {'; '.join(sorted(doubts) or counted.warnings)}")
        return None
    ratios = [(counted[column] or 1) / (measured[column] or 1) for column in TOTALS.values()]
    theirs, ours = _worst_lines(measured), _worst_lines(counted)
    is_same = bool(theirs & ours) or theirs == ours
    print(f"{kernel:24} sectors {ratios[0]:.3f}x, wavefronts {ratios[1]:.3f}x, {'same' if is_same else 'other'} line")
    return is_same and all(abs(ratio - 1) <= _WITHIN for ratio in ratios)


def main() -> int:
    files = sorted((Path(__file__).parent.parent / "conf/kernel").glob("*.yaml"))
    kernels = sys.argv[1:] or [file.stem for file in files if not file.stem.endswith(("torch", "triton"))]
    with tempfile.TemporaryDirectory() as output:
        found = [agrees for kernel in kernels if (agrees := _agrees(kernel, output)) is not None]
    bars = Bars()
    bars.at_least(f"share that agrees, of {len(found)}", 100 * sum(found) / max(len(found), 1), 90, "%")
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
