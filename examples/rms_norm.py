"""Checks and times a Triton RMSNorm, forward and backward, against PyTorch. It runs with or without a GPU."""

import torch
import triton
import triton.language as tl

import runner

EPS = tl.constexpr(1e-6)


@triton.jit
def normalise(x, w, y, scales, cols, TILE: tl.constexpr):
    row, at = tl.program_id(0).to(tl.int64), tl.arange(0, TILE)
    values = tl.load(x + row * cols + at, at < cols, 0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / cols + EPS)
    tl.store(scales + row, scale)
    tl.store(y + row * cols + at, values * scale * tl.load(w + at, at < cols), at < cols)


@triton.jit
def differentiate(x, w, scales, dy, dx, dw_parts, rows, cols, TILE: tl.constexpr):
    part, at = tl.program_id(0).to(tl.int64), tl.arange(0, TILE)
    weights, dw = tl.load(w + at, at < cols, 0).to(tl.float32), tl.zeros([TILE], tl.float32)
    for row in range(part, rows, tl.num_programs(0)):
        scale = tl.load(scales + row)
        normal = tl.load(x + row * cols + at, at < cols, 0) * scale
        given = tl.load(dy + row * cols + at, at < cols, 0).to(tl.float32)
        dw += given * normal
        given *= weights
        tl.store(dx + row * cols + at, scale * (given - normal * tl.sum(given * normal) / cols), at < cols)
    tl.store(dw_parts + part * cols + at, dw, at < cols)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        assert x.is_cuda
        (rows, cols), x, w = x.shape, x.contiguous(), w.contiguous()
        y, scales = torch.empty_like(x), x.new_empty(rows, dtype=torch.float32)
        normalise[(rows,)](x, w, y, scales, cols, triton.next_power_of_2(cols), num_warps=8)
        ctx.save_for_backward(x, w, scales)
        return y

    @staticmethod
    def backward(ctx, dy):
        x, w, scales = ctx.saved_tensors
        (rows, cols), parts = x.shape, min(len(x), torch.cuda.get_device_properties(x.device).multi_processor_count)
        dx, dw_parts, tile = torch.empty_like(x), scales.new_empty(parts, cols), triton.next_power_of_2(cols)
        differentiate[(parts,)](x, w, scales, dy.contiguous(), dx, dw_parts, rows, cols, tile, num_warps=8)
        return dx, dw_parts.sum(0).to(w.dtype)


def inputs(rows, cols):
    return [torch.randn(rows, cols), torch.randn(cols)]


def rms_norm(x, w):
    return torch.nn.functional.rms_norm(x, w.shape, w, EPS.value)


problem = {"inputs": inputs, "reference": rms_norm, "dims": ["rows", "cols"], "backward": True}

rows = runner.bench(
    {"triton": RmsNorm.apply, "compiled": torch.compile(rms_norm)},
    **problem,
    baseline="reference",
    size=[(1, 4096), (512, 4096), (4096, 4096)] if torch.cuda.is_available() else [(1, 4096), (33, 1000)],
    dtype=["float16", "bfloat16"],
)
print(rows[["kernel", "dtype", "shape", "status", "time_ms", "vs_baseline"]])

tried = runner.check(RmsNorm.apply, **problem, budget=15)
print(f"no fault in {len(tried)} sizes, values and layouts")
