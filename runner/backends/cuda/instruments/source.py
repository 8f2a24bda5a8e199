"""Compiles the runner's own kernels."""

from pathlib import Path

from runner.spec.plan import Build
from runner.toolchain.nvcc import compile_for_gpu


def compile_instruments(cc: int) -> Path:
    source = Path(__file__).with_name("instruments.cu")
    cubin = compile_for_gpu(Build(sources=(source,), kernels=("hold",)), cc).cubin
    assert cubin
    return cubin.path
