"""Tells from a thread's stack that it imports, compiles or autotunes."""

import re
from traceback import walk_stack
from types import FrameType

_AT_IT = re.compile(
    r"<frozen importlib|triton/(compiler/|runtime/build|testing)|cupy/cuda/compiler|numba/(cuda/)?(core/|compiler)"
    r"|torch/(_dynamo/convert_frame|_inductor/(compile_fx|async_compile|runtime/benchmarking)|utils/cpp_extension)"
)


def is_compiling(innermost: FrameType) -> bool:
    """Not while it waits for the GPU, as an autotuner may for ever, or for a lock that a killed build has left."""
    if innermost.f_code.co_name == "synchronize" or innermost.f_code.co_filename.endswith("file_baton.py"):
        return False
    return any(_AT_IT.search(frame.f_code.co_filename) for frame, _ in walk_stack(innermost))
