"""gemm's float32 error against cuBLAS's, on inputs that a split into float16 could get wrong.

python -m benchmarks.gemm_errors [SIZE ...]
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import runner
from benchmarks.harness import Bars
from runner.spec.units import parse_shape

Matrix = NDArray[Any]
# Each gives lines along k: the rows of A, or the columns of B.
Case = Callable[[np.random.Generator, tuple[int, int]], Matrix]

SIZES = ["1024x2048x512", "1000x1000x1000", "256x4096x4096", "4096x4096x4096"]
DRAWS: dict[str, Case] = {
    "uniform": lambda rng, shape: rng.random(shape),
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "lines scaled from 1e-30 to 1e30": lambda rng, shape: (
        rng.standard_normal(shape) * 10 ** rng.uniform(-30, 30, (shape[0], 1))
    ),
    "2 decades within a line": lambda rng, shape: 10 ** rng.uniform(-1, 1, shape),
    "30 decades within a line": lambda rng, shape: rng.standard_normal(shape) * 10 ** rng.uniform(-15, 15, shape),
}


def product(kernel: str, a: Matrix, b: Matrix, **keys: Any) -> Matrix:
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {"a": a, "b": b}.items():
            np.save(keys.setdefault(f"kernel.buffers.{name}.init", f"{folder}/{name}.npy"), values)
        keys |= {"size": f"{len(a)}x{b.shape[1]}x{len(b)}", "timing.samples": 1}
        [row] = runner.run(kernel=kernel, verify=False, keep=True, output=folder, **keys).itertuples()
        assert row.status == "unverified", row.message
        return np.load(Path(folder, "_keep", str(row.run_id), "c.got.npy"))  # type: ignore[no-any-return]


def factors(draw: Case, size: str) -> tuple[Matrix, Matrix]:
    (m, n, k), rng = parse_shape(size), np.random.default_rng(0)
    return draw(rng, (m, k)).astype(np.float32), draw(rng, (n, k)).T.astype(np.float32, order="C")


def errors_of(a: Matrix, b: Matrix) -> Callable[[Matrix], tuple[float, float]]:
    """Normwise, and the largest relative to |A||B|; both where |A||B| is well within float32's range."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    sizes = abs(a) @ abs(b)
    fits = (sizes > 1e-30) & (sizes < 1e38)
    exact, sizes = (a @ b)[fits], sizes[fits]

    def errors(c: Matrix) -> tuple[float, float]:
        error = abs(c[fits] - exact)
        return float(np.linalg.norm(error) / np.linalg.norm(exact)), float((error / sizes).max())

    return errors


def main() -> int:
    bars = Bars()
    for size in sys.argv[1:] or SIZES:
        for name, draw in DRAWS.items():
            a, b = factors(draw, size)
            errors = errors_of(a, b)
            ours, theirs = (errors(product(kernel, a, b)) for kernel in ("gemm", "gemm_cublas"))
            measured = "normwise {:.1e} against {:.1e}, largest {:.1e} against {:.1e}".format(
                *np.transpose([ours, theirs]).flat
            )
            bars.report(f"{size}, {name}", measured, "no larger", bool(np.all(np.less_equal(ours, theirs))))
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
