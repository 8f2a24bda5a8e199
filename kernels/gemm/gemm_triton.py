import torch
import triton
import triton.language as tl

_BAND = tl.constexpr(8)


@triton.jit
def _tiles(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    b_down: tl.tensor,
    b_along: tl.tensor,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
) -> None:
    # Programs go down the columns of a band of rows, so that those at work share A and B in L2.
    in_a_band = _BAND * tl.cdiv(n, TILE_N)
    top, within = tl.program_id(0) // in_a_band * _BAND, tl.program_id(0) % in_a_band
    height = tl.minimum(tl.cdiv(m, TILE_M) - top, _BAND)
    rows = ((top + within % height) * TILE_M + tl.arange(0, TILE_M))[:, None]
    cols = (within // height * TILE_N + tl.arange(0, TILE_N))[None, :]
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(0, k, TILE_K):
        at = start + tl.arange(0, TILE_K)
        from_a = tl.load(a + rows * k + at[None, :], (rows < m) & (at[None, :] < k), 0.0)
        from_b = tl.load(b + at[:, None] * b_down + cols * b_along, (at[:, None] < k) & (cols < n), 0.0)
        sums = tl.dot(from_a, from_b, sums, input_precision="tf32x3")
    tl.store(c + rows * n + cols, sums, (rows < m) & (cols < n))


def multiply(
    a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, tile_m: int, tile_n: int, tile_k: int, stages: int
) -> None:
    (m, n), k = c.shape, len(b)
    if b.dtype == torch.float32:
        # Hopper's tensor cores take TF32 only with k along the rows of both factors.
        b = b.T.contiguous().T
    programs = triton.cdiv(m, tile_m) * triton.cdiv(n, tile_n)
    _tiles[(programs,)](a, b, c, m, n, k, *b.stride(), tile_m, tile_n, tile_k, num_warps=8, num_stages=stages)
