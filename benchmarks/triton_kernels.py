"""Three ordinary kernels, in tiles of the usual sizes."""

from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def _add(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(out + at, tl.load(a + at, at < n) + tl.load(b + at, at < n), at < n)


def add(a: Any, b: Any) -> Any:
    _add[(triton.cdiv(len(a), 1024),)](a, b, out := torch.empty_like(a), len(a), 1024)
    return out


@triton.jit
def _softmax(x: tl.tensor, out: tl.tensor, cols: tl.tensor, TILE: tl.constexpr) -> None:
    start, at = tl.program_id(0) * cols, tl.arange(0, TILE)
    values = tl.load(x + start + at, at < cols, -float("inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(out + start + at, powers / tl.sum(powers), at < cols)


def softmax(x: Any) -> Any:
    _softmax[(len(x),)](x, out := torch.empty_like(x), x.shape[1], triton.next_power_of_2(x.shape[1]))
    return out


@triton.jit
def _product(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.tensor, TILE: tl.constexpr, DEPTH: tl.constexpr) -> None:
    rows, cols = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1) * TILE + tl.arange(0, TILE)
    sums = tl.zeros([TILE, TILE], tl.float32)
    for start in range(0, n, DEPTH):
        deep = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows[:, None] * n + deep[None, :], (rows[:, None] < n) & (deep[None, :] < n), 0)
        right = tl.load(b + deep[:, None] * n + cols[None, :], (deep[:, None] < n) & (cols[None, :] < n), 0)
        sums = tl.dot(left, right, sums)
    tl.store(out + rows[:, None] * n + cols[None, :], sums, (rows[:, None] < n) & (cols[None, :] < n))


def product(a: Any, b: Any) -> Any:
    _product[(triton.cdiv(len(a), 64),) * 2](a, b, out := torch.empty_like(a), len(a), 64, 32)
    return out
