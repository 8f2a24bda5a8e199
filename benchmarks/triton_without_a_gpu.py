"""How soon Triton's kernels get a verdict without a GPU, against one launch under Triton's own interpreter.

python -m benchmarks.triton_without_a_gpu
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import runner
from benchmarks import triton_kernels
from benchmarks.harness import Bars

# The function, its reference, the shapes of its inputs, and how many times quicker than the interpreter it must be.
CASES: dict[str, tuple[Any, Any, list[tuple[int, ...]], int]] = {
    "add of 1M values": (triton_kernels.add, torch.add, [(2**20,)] * 2, 10),
    "softmax of 512x1000": (triton_kernels.softmax, lambda x: x.softmax(1), [(512, 1000)], 10),
    "product of 256 cubed": (triton_kernels.product, torch.matmul, [(256, 256)] * 2, 5),
}


def inputs_of(name: str, device: str) -> list[Any]:
    dtype = torch.half if name.startswith("product") else torch.float
    return [torch.randn(shape, dtype=dtype, device=device) for shape in CASES[name][2]]


def warm_seconds(call: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(1 + repeats):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[1:])


def main() -> int:
    if sys.argv[1:]:
        print(warm_seconds(partial(CASES[sys.argv[1]][0], *inputs_of(sys.argv[1], "cpu")), 3))
        return 0
    bars, interpreting = Bars(), os.environ | {"TRITON_INTERPRET": "1"}
    runner.emulate_cuda()
    for name, (function, reference, _, bar) in CASES.items():
        theirs = float(subprocess.check_output([sys.executable, "-m", __spec__.name, name], env=interpreting))
        ours = warm_seconds(partial(function, *inputs_of(name, "cuda")), 5)
        bars.at_least(f"{name}: a launch takes {ours:.3f} s, and {theirs:.2f} s interpreted", theirs / ours, bar, "x")
        with tempfile.TemporaryDirectory() as output:
            bench = partial(runner.bench, function, partial(inputs_of, name, "cuda"), reference, output=output)
            assert list(bench().status) == ["ok"]
            print(f"  the whole verdict, with its watched passes, takes {warm_seconds(bench, 3):.2f} s")
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
