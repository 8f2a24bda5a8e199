import torch
import triton
import triton.language as tl


@triton.jit
def _rows(x: tl.tensor, y: tl.tensor, cols: tl.tensor, TILE: tl.constexpr, FITS: tl.constexpr) -> None:
    first = tl.program_id(0).to(tl.int64) * cols
    at = tl.arange(0, TILE)
    if FITS:
        values = tl.load(x + first + at, at < cols, -float("inf")).to(tl.float32)
        terms = tl.exp(values - tl.max(values, 0))
        tl.store(y + first + at, terms / tl.sum(terms, 0), at < cols)
    else:
        # Finite, so that a tile of masked values gives terms of 0 and not NaN.
        most, total = -3.0e38, 0.0
        for start in range(0, cols, TILE):
            values = tl.load(x + first + start + at, start + at < cols, -float("inf")).to(tl.float32)
            raised = tl.maximum(most, tl.max(values, 0))
            total = total * tl.exp(most - raised) + tl.sum(tl.exp(values - raised), 0)
            most = raised
        for start in range(0, cols, TILE):
            values = tl.load(x + first + start + at, start + at < cols).to(tl.float32)
            tl.store(y + first + start + at, tl.exp(values - most) / total, start + at < cols)


def softmax(x: torch.Tensor, y: torch.Tensor, rows: int, cols: int, tile: int, warps: int) -> None:
    _rows[(rows,)](x, y, cols, TILE=tile, FITS=cols <= tile, num_warps=warps)
