"""Compiles the runner's own kernels."""

from pathlib import Path

from runner.spec.hardware.device import Target
from runner.spec.plan import Build
from runner.toolchain.nvcc import compile_build


def compile_instruments(target: Target, for_float8: bool = False) -> Path:
    """Few points need float8's comparisons, which would add a quarter to each first compile."""
    source = Path(__file__).with_name("instruments.cu")
    cubin = compile_build(
        Build(sources=(source,), defines=(("FOR_FLOAT8", str(int(for_float8))),), kernels=("hold",)), target
    ).cubin
    assert cubin
    return cubin.path
