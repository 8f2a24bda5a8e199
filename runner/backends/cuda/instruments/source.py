"""Compiles the runner's own kernels."""

from pathlib import Path

from runner.spec.dtypes import DType
from runner.spec.hardware.device import Target
from runner.spec.plan import Build
from runner.toolchain.nvcc import compile_build

_FOLDER = Path(__file__).parent


def compile_instruments(target: Target, compared: DType | None = None) -> Path:
    """Each float type's comparisons are compiled apart: all at once, they would hold up a first run for seconds."""
    if compared is None:
        build = Build(sources=(_FOLDER / "instruments.cu",), kernels=("hold",))
    else:
        types = ("GOT", compared.c_type), ("WIDE", "double2" if compared.kind == "c" else "double")
        build = Build(sources=(_FOLDER / "compare_floats.cu",), defines=types, kernels=("compare_with_own",))
    cubin = compile_build(build, target).cubin
    assert cubin
    return cubin.path
