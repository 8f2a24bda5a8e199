"""As a user of the second release might have written it. It takes the backend's name."""

import json
import subprocess
import sys

import torch

import runner

KEYS = {"backend": sys.argv[1], "output": "store"}
HALVE = {
    "name": "halve",
    "code": "__global__ void halve(const float* x, float* y, int n) {"
    "  int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = x[i] / 2 + BUG * (n == 1); }",
    "params": {"bug": 0},
    "defines": {"BUG": "bug"},
    "default": {"size": 300},
    "buffers": {"x": {"role": "in"}, "y": {"role": "out"}},
    "steps": [{"launch": "halve", "args": ["x", "y", "n"]}],
    "reference": lambda x: x / 2,
}


def get_inputs(rows, cols):
    return {"x": torch.randn(rows, cols), "dim": 1}


def by_hand(x, dim):
    return (x - x.logsumexp(dim, keepdim=True)).exp()


def show(rows, *columns):
    print(*(rows[column].tolist() for column in ("kernel", "status", *columns)))


show(runner.bench(by_hand, get_inputs, lambda x, dim: x.softmax(dim), dims=["rows", "cols"], size=(3, 50), **KEYS))
show(runner.bench(lambda x: x.abs(), inputs=lambda: [torch.randn(4, 5)], reference=torch.nn.ReLU(), **KEYS), "family")
show(runner.sweep(kernel="swish", dtype=["float32", "bfloat16"], size=64, **KEYS), "dtype")
show(runner.sweep(kernel="gather.yaml", params={"file": "glob(picks/*.txt)"}, **KEYS), "size", "data")

FIXED = {"block": 64, "init": "uniform", "sanitize": False, "budget": 600}
print(set(runner.check(kernel=HALVE, size=[1, 65], seed=0, **FIXED, **KEYS).status))
try:
    runner.check(kernel=HALVE, params={"bug": 1}, fail_fast=True, **FIXED, **KEYS)
except runner.CheckFailed as failed:
    show(failed.failures, "size")

words = ["kernel=gather.yaml", "kernel.bytes=16*n", *(f"{key}={value}" for key, value in KEYS.items())]
row = json.loads(subprocess.check_output([sys.executable, "-m", "runner", "--json", *words], stderr=subprocess.DEVNULL))
print(row["status"], row["overrides"], row["bytes"], row["depends_on"])
