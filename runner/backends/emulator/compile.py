"""Compiles a Build as for a GPU, but links its host code with the stand-in for the CUDA runtime."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.backends.emulator.building import runtime_part, translated
from runner.files.digests import file_digest
from runner.spec.hardware.device import Target
from runner.spec.plan import Build
from runner.toolchain.binary import Binary
from runner.toolchain.compilers import binutils, require_host_compiler
from runner.toolchain.nvcc import compile_build
from runner.toolchain.toolkits import Toolkit

_NVIDIAS_FUNCTION = re.compile(r"(?:_*cuda|cu|cublas|cufft|curand|cusparse|cusolver|cudnn|nccl|nvrtc|nvml)[A-Z]\w*")
_NVIDIAS_LIBRARY = re.compile(r"cuda\w*|cublas\w*|cufft\w*|curand|cusparse\w*|cusolver\w*|cudnn|nccl|nvrtc|nvidia-ml")
# They change only a GPU's speed. Their parameters differ between toolkits, and a stub need not know them.
_HINT = re.compile(r"cuda(MemPrefetchAsync|MemAdvise|StreamAttachMemAsync|(Func|Device)SetSharedMemConfig)(_v2)?")
_FOR_A_THREADS_STREAM = re.compile(r"_pt(sz|ds)$")


def _stub(name: str) -> str:
    # With relocatable device code, a unit hands its registrations to a function that the device's linker would write.
    if name.startswith("__cudaRegisterLinkedBinary"):
        return f"__attribute__((weak)) void {name}(void (*registers)(void**)) {{ void* handle; registers(&handle); }}"
    result = "0" if _HINT.fullmatch(name) else f'emu_missing("{name}")'
    return f"__attribute__((weak)) int {name}() {{ return {result}; }}"


class WithTheStandIn:
    """Each of NVIDIA's functions that the stand-in lacks says so, if it is ever called."""

    def recipe(self, toolkit: Toolkit, libraries: Sequence[str]) -> list[str]:
        return [file_digest(Path(__file__)), *self._inputs(toolkit, libraries)]

    def _inputs(self, toolkit: Toolkit, libraries: Sequence[str]) -> list[str]:
        parts = runtime_part("cudart", "-c", f"-I{toolkit.headers}"), runtime_part("core")
        others = (f"-l{name}" for name in libraries if not _NVIDIAS_LIBRARY.fullmatch(name))
        return ["-cudart=none", *(f"-Xlinker={part}" for part in parts), *others]

    def arguments(self, toolkit: Toolkit, libraries: Sequence[str], compiled: Sequence[Path]) -> list[str]:
        listed, folder = binutils("nm", "-u", *map(str, compiled)).split(), compiled[0].parent
        wanted = {name: _FOR_A_THREADS_STREAM.sub("", name) for name in listed if _NVIDIAS_FUNCTION.fullmatch(name)}
        stubs = ["int emu_missing(const char*);", *map(_stub, {*wanted.values()})]
        (folder / "stubs.c").write_text("\n".join(stubs))
        require_host_compiler().run(["-x", "c", "-c", "-fPIC", "-fvisibility=hidden", "stubs.c"], folder)
        aliases = (f"-Xlinker=--defsym={name}={plain}" for name, plain in wanted.items() if name != plain)
        return ["stubs.o", *aliases, *self._inputs(toolkit, libraries)]


def compile_for_emulator(build: Build, target: Target) -> Binary:
    """A kernel that only host code launches is translated when it does."""
    binary = compile_build(build, target, WithTheStandIn())
    started = time.perf_counter()
    for entry in binary.cubin.entries.values() if binary.cubin else ():
        assert binary.cubin
        if translated(binary.cubin.ptx, entry.symbol, binary.toolkit_headers, False).uses_arithmetic:
            runtime_part("arithmetic")
    return replace(binary, compile_s=binary.compile_s and binary.compile_s + time.perf_counter() - started)
