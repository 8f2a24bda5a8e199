"""Judges a public set of tasks: each reference as its own candidate, or the candidates that are given.

python -m benchmarks.tasks TASKS [CANDIDATES] [key=value ...]

TASKS is a folder or a glob(...) of KernelBench's files, or of definitions with their workloads.
"""

import sys
import tempfile
import time

import numpy as np

import runner
from benchmarks.harness import Bars


def main() -> int:
    paths = [word for word in sys.argv[1:] if "=" not in word]
    keys = dict(word.split("=", 1) for word in sys.argv[1:] if "=" in word)
    if not paths:
        sys.exit(__doc__)
    bars, started = Bars(), time.time()
    with tempfile.TemporaryDirectory() as output:
        rows = runner.sweep(**dict(zip(["task", "kernel"], paths, strict=False)), **{"output": output, **keys})
    rows["seconds"] = np.diff([started, *(ended.timestamp() for ended in rows.timestamp)])
    judged = rows[~rows.baseline] if paths[1:] else rows
    print(rows.device.iloc[0], judged.status.value_counts().to_dict(), f"of {rows.task.nunique()} tasks")
    for row in judged[judged.status != "ok"].to_dict("records"):
        print(f"  {row['status']:10} {row['family']} {row['kernel']}: {row['message'][:300]}")
    seconds = rows.groupby("family").seconds.sum()
    print("slowest:", ", ".join(f"{task} {own:.1f} s" for task, own in seconds.nlargest(3).items()))
    if not paths[1:]:
        bars.at_most("references that are wrong", (judged.status == "wrong").sum(), 0, "")
        bars.at_least("share that is ok", 100 * (judged.status == "ok").mean(), 95, "%")
        bars.at_most("median task", seconds.median(), 3 if rows.backend.iloc[0] == "emulator" else 10, " s")
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
