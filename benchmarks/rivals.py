"""Where a rival wins: each tuned kernel against its rivals, over a broad sweep of sizes.

python -m benchmarks.rivals
"""

import statistics
from collections.abc import Iterator

import pandas as pd

from benchmarks.harness import OWN_KERNELS, Run, run

RIVALS = {
    "sort_8": ["sort_8_cub"],
    "sort_8_pairs": ["sort_8_pairs_cub"],
    "histogram": ["histogram_cub"],
    "sum": ["sum_cub"],
    "copy": ["copy_driver"],
    "transpose": ["transpose_big_block"],
    "softmax": ["softmax_torch", "softmax_triton"],
    "fft": ["fft_cufft"],
    "rfft": ["rfft_cufft"],
    "gemm": ["gemm_cublas"],
}
# Hosts differ by as much, so a smaller lead is a tie.
_LOST_UNDER = 0.98
# Every loss under this is listed; of the closer ones, only a few.
_FAR_BEHIND = 0.9
_FEW = 6


def _ratios(rows: pd.DataFrame) -> Iterator[tuple[str, str, "pd.Series[float]"]]:
    """For each kernel, dtype and rival: the ratios by shape, the worst first."""
    times = rows.pivot_table(index=["dtype", "shape"], columns="kernel", values="time_ms")
    for kernel, rivals in RIVALS.items():
        for rival in rivals if kernel in times else ():
            for dtype, own in (times[rival] / times[kernel]).dropna().groupby("dtype"):
                yield f"`{kernel}` {dtype}", f"`{rival}`", own.droplevel("dtype").sort_values()


def _losses(ratios: "pd.Series[float]") -> str:
    lost = ratios[ratios.round(2) < _LOST_UNDER].round(2)
    listed = lost.head(max(_FEW, int((lost < _FAR_BEHIND).sum())))
    parts = [f"{shape} ({ratio:.2f}x)" for shape, ratio in listed.items()]
    if len(rest := lost.iloc[len(listed) :]):
        parts.append(f"and {len(rest)} more, from {rest.min():.2f}x up")
    return ", ".join(parts) or "none"


def table(rows: pd.DataFrame) -> list[str]:
    lines = ["| Kernel | Against | Sizes | Geometric mean | The rival wins at |", "|---|---|--:|--:|---|"]
    for kernel, rival, ratios in _ratios(rows):
        figures = f"{len(ratios)} | {statistics.geometric_mean(ratios):.2f}x"
        lines.append(f"| {kernel} | {rival} | {figures} | {_losses(ratios)} |")
    return lines


def measure() -> Run:
    return run(OWN_KERNELS, "experiment=rivals", "backend=cuda")


if __name__ == "__main__":
    print(*table(measure().rows), sep="\n")
