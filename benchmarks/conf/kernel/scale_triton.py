import torch
import triton
import triton.language as tl


@triton.jit
def scale(x: tl.tensor, y: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, at < n), at < n)


def run(x: torch.Tensor, y: torch.Tensor) -> None:
    scale[(triton.cdiv(len(x), 1024),)](x, y, len(x), BLOCK=1024)
