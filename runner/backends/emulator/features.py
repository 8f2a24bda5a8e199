"""Tells source that uses something the emulator lacks from source that is wrong."""

import re

from runner.spec.errors import Invalid, PointFailure, Skipped
from runner.spec.plan import Build
from runner.toolchain.compilers import CompileError, find_nvcc
from runner.toolchain.nvcc import compile_for_gpu

_NEWEST_PORTABLE_TARGET = 90
_LIBRARIES = {
    r"cub/": "CUB",
    r"thrust/": "Thrust",
    r"mma\.h": "tensor cores (wmma)",
    r"cublas": "cuBLAS",
    r"cufft": "cuFFT",
    r"curand": "cuRAND",
    r"cusparse": "cuSPARSE",
    r"cusolver": "cuSOLVER",
    r"cudnn": "cuDNN",
    r"cutlass/|cute/": "CUTLASS",
    r"cuda/|nv/": "libcu++",
    r"cuda_fp[468]\.h": "floats of 8 bits and fewer",
    r"cuda_pipeline|cuda_awbarrier|cooperative_groups/memcpy_async": "asynchronous copies",
    r"cuda\w*\.h|cooperative_groups/|nvtx|nvToolsExt|nccl|npp": "that CUDA header",
}
_MISSING_HEADER = re.compile(r"fatal error: '?([\w./+-]+)'?(?:: No such file| file not found)")
_UNKNOWN_NAME = re.compile(
    r"'([\w:]+)' (?:was not declared|has not been declared|does not name a|is not a member of '([\w:]+)')"
    r"|(?:undeclared identifier|unknown type name|no member named) '(\w+)'|has no member named '(\w+)'"
)
_CUDA_NAME = re.compile(r"__\w+|cuda[A-Z]\w+|cu[A-Z]\w+|CU\w+|(tex|surf)[123]D\w*|nvcuda|wmma|erfc?(inv|x)f?")


def lacking(feature: str) -> Skipped:
    return Skipped(f"the emulator lacks {feature}; this needs a GPU")


def explain(error: CompileError, build: Build) -> PointFailure:
    if header := _MISSING_HEADER.search(error.output):
        for pattern, library in _LIBRARIES.items():
            if re.match(pattern, header[1]):
                return lacking(f"{library} (<{header[1]}>)")
    complaints = [line for line in error.output.splitlines() if re.search("error|undefined", line)] or [""]
    # An unknown type first makes its function "declared void"; the name comes a complaint later.
    first = next((line for line in complaints[:3] if _UNKNOWN_NAME.search(line)), complaints[0])
    unknown = _UNKNOWN_NAME.search(first)
    name = next(filter(None, unknown.groups())) if unknown else ""
    if find_nvcc():
        # nvcc is the judge of what is valid CUDA.
        try:
            compile_for_gpu(build, _NEWEST_PORTABLE_TARGET)
        except (Invalid, Skipped) as verdict:
            return verdict
        return lacking(name or f"something that nvcc accepts here ({first})")
    if _CUDA_NAME.fullmatch(name) or (name and re.search("cooperative_groups|'cg'|cudaDeviceProp", first)):
        return lacking(f"{name} ({first.partition(': ')[0]})")
    return error
