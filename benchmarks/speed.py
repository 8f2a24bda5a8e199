"""Each tuned kernel against what it must beat, all in one run on one GPU.

python -m benchmarks.speed
"""

import sys
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from benchmarks.harness import OWN_KERNELS, Bars, Run, run
from runner.backends.cuda.driver import count_gpus
from runner.spec.units import format_shape, parse_shape

SWEEP = (OWN_KERNELS, "experiment=speed")


@dataclass(frozen=True)
class Match:
    """`bar` is the least ratio of the rival's time to the kernel's."""

    kernel: str
    size: str
    dtype: str
    rival: str
    bar: float | None = None
    init: str = "uniform"
    rival_size: str | None = None

    @property
    def title(self) -> str:
        return f"`{self.kernel}` {self.size} {self.dtype}" + (f", {self.init}" if self.init != "uniform" else "")

    @property
    def rival_title(self) -> str:
        return f"`{self.rival}`" + (f" of {self.rival_size}" if self.rival_size else "")

    def own_row(self, rows: pd.DataFrame) -> Any:
        same_data = (rows["shape"] == format_shape(parse_shape(self.size))) & (rows.init == self.init)
        [index] = rows.index[same_data & (rows.kernel == self.kernel) & (rows["dtype"] == self.dtype)]
        assert rows.status[index] == "ok"
        return rows.loc[index]

    def rival_row(self, rows: pd.DataFrame) -> Any:
        # Any four-byte type copies as fast as another.
        dtype = "float32" if self.rival == "copy" else self.dtype
        return replace(self, kernel=self.rival, size=self.rival_size or self.size, dtype=dtype).own_row(rows)

    def ratio(self, rows: pd.DataFrame) -> float:
        return float(self.rival_row(rows).time_ms / self.own_row(rows).time_ms)


MATCHES = [
    Match("sort_8", "128M", "uint8", "sort_8_cub", 4.2),
    Match("sort_8_pairs", "128M", "uint8", "sort_8_pairs_cub", 1.6),
    Match("histogram", "128M", "uint8", "histogram_cub", 1.35),
    Match("histogram", "128M", "uint8", "histogram_cub", 1.0, "zeros"),
    Match("histogram", "128M", "uint8", "histogram_cub", 1.0, "skewed"),
    Match("sum", "128M", "float32", "sum_cub", 1.0),
    Match("sum", "128M", "float64", "sum_cub", 1.0),
    Match("sum", "10M", "float32", "sum_cub", 1.05),
    Match("map_sum", "128M", "float32", "sum_cub", 0.95),
    Match("copy", "128M", "float32", "copy_driver", 0.99),
    Match("doublify", "128M", "float32", "copy", 0.97),
    Match("flops", "128M", "float32", "copy", 0.97),
    Match("add_scalar", "128M", "int32", "copy", 0.97),
    Match("transpose", "8192x8192", "float32", "copy", 0.93, rival_size="64M"),
    Match("transpose", "8191x8193", "float32", "copy", 0.80, rival_size="64M"),
    *(Match("gemm", "4096x4096x4096", "float32", "gemm_cublas", 3.0, init) for init in ("uniform", "normal")),
    *(Match("gemm", "1024x2048x512", "float32", "gemm_cublas", 1.6, init) for init in ("uniform", "normal")),
    Match("gemm_rounds_once", "4096x4096x4096", "float32", "gemm_cublas", 0.90),
    Match("gemm_rounds_once", "1024x2048x512", "float32", "gemm_cublas", 0.85),
    Match("gemm", "4096x4096x4096", "float64", "gemm_cublas", 0.70),
    *(
        Match("gemm", size, dtype, "gemm_cublas", 0.97, "normal")
        for size in ("4096x4096x4096", "8192x8192x8192")
        for dtype in ("bfloat16", "float16")
    ),
    *(Match("gemm", "4096x4096x4096", dtype, "gemm_triton", init="normal") for dtype in ("float32", "bfloat16")),
    *(
        Match("fft", size, "complex64", "fft_cufft", bar)
        for size, bar in {"16M": 1.2, "4096x4096": 1.1, "256x256x256": 1.2, "64K": 0.9, "1M": 0.9}.items()
    ),
    *(Match("fft", size, "complex64", "fft_cufft", 0.9) for size in ("4M", "2048x2048", "1024x16K", "2048x2048x4")),
    *(Match("fft", size, "complex128", "fft_cufft", 0.9) for size in ("64K", "1M", "16M")),
    *(Match("rfft", size, "float32", "rfft_cufft", 0.9) for size in ("16M", "4096x4096", "256x256x256")),
    *(
        Match("softmax", size, "bfloat16", rival, least, "normal")
        for size, bar in {"128Kx1K": 1.2, "16Kx8K": 2.5, "1Kx128K": 1.7}.items()
        for rival, least in (("softmax_torch", bar), ("softmax_triton", 1.0))
    ),
    *(Match("transpose", f"{side}x{side}", "float32", "transpose_big_block", 1.0) for side in (1024, 1500, 2048)),
    *(Match(kernel, size, "uint8", f"{kernel}_cub") for kernel in ("sort_8", "sort_8_pairs") for size in ("1M", "1G")),
    Match("sort_8_pairs", "128M", "uint8", "sort_8_pairs_cub", init="skewed"),
    Match("histogram", "1M", "uint8", "histogram_cub"),
    Match("sum", "1M", "float32", "sum_cub"),
    Match("transpose", "3000x5000", "float32", "copy", rival_size="15000000"),
    Match("gemm", "1024x2048x512", "float64", "gemm_cublas"),
    *(
        Match("gemm", size, dtype, "gemm_cublas")
        for size in (*(f"{side}x{side}x{side}" for side in (256, 1000, 1001, 3000)), "128x128x4096", "8192x64x1024")
        for dtype in ("float32", "float64")
    ),
]


def judge(rows: pd.DataFrame) -> int:
    bars = Bars()
    print(rows.device[0])
    for match in MATCHES:
        times = (
            f"{match.own_row(rows).time_ms:.4f} ms against {match.rival_title}'s {match.rival_row(rows).time_ms:.4f}"
        )
        what, ratio = f"{match.title}, {times}".replace("`", ""), match.ratio(rows)
        if match.bar is None:
            print(f"      {what}: {ratio:.3f}x")
        else:
            bars.report(what, f"{ratio:.3f}x", f"{match.bar:g}x or more", ratio >= match.bar)
    return bars.exit_code


def measure() -> Run:
    if not count_gpus()[0]:
        sys.exit("speed is measured on a GPU, and there is none here; docs/performance.md has an H100's figures")
    return run(*SWEEP)


if __name__ == "__main__":
    sys.exit(judge(measure().rows))
