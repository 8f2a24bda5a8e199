"""How soon a small point is answered: from the command line, and by a Python call that is not the process's first.

python -m benchmarks.answers
"""

import importlib.util
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import pandas as pd

import runner
from benchmarks.harness import Bars, run

REPEATS = 7


def later_calls(bars: Bars, what: str, call: Callable[..., pd.DataFrame]) -> None:
    seconds = []
    with tempfile.TemporaryDirectory() as output:
        for seed in range(1 + REPEATS):
            started = time.perf_counter()
            row = call(output=output, seed=seed).iloc[0]
            seconds.append(time.perf_counter() - started)
            assert row.status == "ok", row.message
    what += f" (the first {seconds[0]:.2f} s, the second {seconds[1]:.3f} s), median of the later ones"
    bars.at_most(what, 1e3 * statistics.median(seconds[1:]), 150, " ms")


def in_python(bars: Bars) -> None:
    import torch

    from benchmarks.conf.kernel import scale_triton

    def in_triton(x: torch.Tensor) -> torch.Tensor:
        scale_triton.run(x, y := torch.empty_like(x))
        return y

    bench = partial(runner.bench, inputs=lambda: [torch.rand(2**16)], reference=lambda x: 2 * x)
    later_calls(bars, "runner.bench of PyTorch at 64K", partial(bench, lambda x: x + x))
    later_calls(bars, "runner.bench of Triton at 64K", partial(bench, in_triton))


def main() -> int:
    bars = Bars()
    seconds = [run("kernel=add_scalar", "size=64K").seconds for _ in range(1 + REPEATS)]
    bars.at_most("add_scalar at 64K, whole process, cache warm", statistics.median(seconds[1:]), 1.5, " s")
    later_calls(bars, "runner.run of the same", partial(runner.run, kernel="add_scalar", size="64K"))
    if importlib.util.find_spec("torch") and importlib.util.find_spec("triton"):
        in_python(bars)
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
