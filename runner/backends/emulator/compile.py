"""Compiles a Build with the host's C++ compiler."""

import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from runner.backends.emulator import features
from runner.backends.emulator.rewrite import rewrite
from runner.spec.plan import Build
from runner.toolchain import sources, unit
from runner.toolchain.binary import Binary, Module, write_manifest
from runner.toolchain.cache import cached, dependencies
from runner.toolchain.compilers import CompileError, Compiler, require_host_compiler

HERE = Path(__file__).parent
_LIBRARY, _RUNTIME = "unit.so", "runtime.o"
# Headers that add nothing to what cuda_runtime.h gives.
_ALIASES = (
    "cuda.h cuda_runtime_api.h device_launch_parameters.h device_functions.h device_atomic_functions.h "
    "vector_types.h vector_functions.h builtin_types.h driver_types.h math_functions.h"
)
_FLAGS = ("-std=gnu++17", "-fPIC", "-fvisibility=hidden", "-U_FORTIFY_SOURCE", "-fno-stack-protector")
# A GPU wraps integers and lets pointers alias; the sanitizers' calls end in runtime/accesses.cpp.
_KERNEL_FLAGS = ("-w", "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno", "-fno-threadsafe-statics")
# addr2line names the wrong file for some lines of DWARF 5.
_LINE_FLAGS = ("-gdwarf-4", "-g1")
_FAST = ("-O3", "-fsanitize=alignment")
_THOROUGH = ("-O1", "-fsanitize=alignment,bounds,thread", "-DEMU_SANITIZE")
_PRELUDE = "#include <cuda_runtime.h>\n#include <type_traits>\n#include <utility>\n"
# A third of the default linker's time, which is much of a small kernel's compile.
_QUICK_LINKER = ["-fuse-ld=gold"] if shutil.which("ld.gold") else []


def compile_for_emulator(build: Build, sanitize: bool) -> Binary:
    compiler = require_host_compiler()
    texts = sources.with_headers(build.sources, build.include)
    sources.check_encodings(texts)
    runtime = _runtime(compiler)
    entries = [*build.kernels, *build.calls]
    text = unit.library_unit(build, entries)
    own_flags = (*_FLAGS, *_KERNEL_FLAGS, *_LINE_FLAGS, *(_THOROUGH if sanitize else _FAST))
    is_gcc = "clang" not in compiler.version
    # Unique symbols would keep the library, and so its __device__ variables, loaded for the next point.
    flags = [*own_flags, *_portable(build.flags), *(["-fno-gnu-unique"] if is_gcc else [])]

    def compile_into(folder: Path) -> list[Path]:
        headers = ["-isystem", str(HERE / "include"), "-isystem", str(runtime)]
        if is_gcc:
            headers += ["-include", str(_precompiled(compiler, runtime, own_flags)), "-fpch-preprocess"]
        source = unit.write_unit(folder, "unit.cpp", text)
        compiler.run([*flags, *headers, "-E", source, "-o", "unit.ii", "-MD", "-MF", "unit.d"], folder, build.include)
        # The bytes of the user's string literals must reach the compiler as they are.
        preprocessed = (folder / "unit.ii").read_text(encoding="utf-8", errors="surrogateescape")
        unit.write_unit(folder, "unit.ii", rewrite(preprocessed))
        compiler.run([*flags, "-c", "unit.ii", "-o", "unit.o"], folder)
        strict = ["-Wl,--no-undefined", "-ldl"] if sys.platform == "linux" else []
        compiler.run(["-shared", "unit.o", str(runtime / _RUNTIME), *strict, *_QUICK_LINKER, "-o", _LIBRARY], folder)
        write_manifest(folder / _LIBRARY, entries, build.symbols, list(texts.values()))
        read = dependencies(folder / "unit.d", leave_out=HERE)
        for name in (source, "unit.ii", "unit.o", "unit.d"):
            (folder / name).unlink()
        return read

    recipe = [str(runtime), text, *flags, *map(str, build.include), *texts.values()]
    try:
        folder, seconds = cached(recipe, compile_into)
    except CompileError as error:
        raise features.explain(error, build) from None
    return Binary(None, Module.read(folder / _LIBRARY), compiler.version, seconds)


def _portable(flags: Sequence[str]) -> list[str]:
    """Of nvcc's flags, those that change what the source means."""
    kept = []
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        if flag in ("-D", "-U", "-I"):
            kept.append(flag + following)
        elif flag.startswith(("-D", "-U", "-I")):
            kept.append(flag)
        elif flag.lstrip("-").startswith("std=c++2"):
            kept.append("-std=gnu++" + flag.rpartition("+")[2])
    return kept


@cache
def _precompiled(compiler: Compiler, runtime: Path, flags: tuple[str, ...]) -> Path:
    """What every unit starts with. Where a kernel's own flags make it unfit, g++ reads the plain header instead."""

    def compile_into(folder: Path) -> list[Path]:
        header = unit.write_unit(folder, "prelude.h", _PRELUDE)
        compiler.run([*flags, "-isystem", str(HERE / "include"), "-x", "c++-header", header], folder)
        return []

    return cached([str(runtime), _PRELUDE, *flags], compile_into)[0] / "prelude.h"


@cache
def _runtime(compiler: Compiler) -> Path:
    """The folder of the compiled runtime. Its name changes with any part of the emulator."""
    parts = sorted((HERE / "runtime").glob("*.cpp"))
    text = "".join(f'#include "{part}"\n' for part in parts)

    def compile_into(folder: Path) -> list[Path]:
        source = unit.write_unit(folder, "runtime.cpp", text)
        compiler.run([*_FLAGS, "-O2", "-isystem", str(HERE / "include"), "-c", source, "-o", _RUNTIME], folder)
        for alias in _ALIASES.split():
            (folder / alias).write_text("#include <cuda_runtime.h>\n")
        return [*parts, *HERE.rglob("*.h"), HERE / "rewrite.py"]

    return cached([str(compiler.path), compiler.version, text, _ALIASES, *_FLAGS], compile_into)[0]
