"""Compiles the runner's own kernels."""

from pathlib import Path

from runner.spec.hardware.device import Target
from runner.spec.plan import Build
from runner.toolchain.nvcc import compile_build


def compile_instruments(target: Target) -> Path:
    source = Path(__file__).with_name("instruments.cu")
    cubin = compile_build(Build(sources=(source,), kernels=("hold",)), target).cubin
    assert cubin
    return cubin.path
