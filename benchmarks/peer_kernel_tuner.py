"""Kernel Tuner's side of peers.py: the same source and points, each verified, with its defaults otherwise."""

import json
import sys

import kernel_tuner
import numpy as np

from benchmarks.scale import BLOCKS, ITEMS, SOURCE, SWEPT_SIZE


def main() -> int:
    x = np.random.default_rng(0).random(SWEPT_SIZE, np.float32)
    results, _ = kernel_tuner.tune_kernel(
        "scale",
        "#define BLOCK block_size_x\n" + SOURCE.read_text(),
        SWEPT_SIZE,
        [x, np.zeros_like(x), np.int32(SWEPT_SIZE)],
        {"block_size_x": BLOCKS, "ITEMS": ITEMS},
        grid_div_x=["block_size_x", "ITEMS"],
        answer=[None, 2 * x, None],
        lang="CUDA",
        quiet=True,
    )
    print(json.dumps([float(result["time"]) for result in results]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
