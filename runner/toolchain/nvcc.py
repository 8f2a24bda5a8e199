"""Compiles a Build for a GPU."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from runner.spec.errors import Skipped
from runner.spec.plan import Build
from runner.toolchain import sources, unit
from runner.toolchain.binary import Binary, Module, write_manifest
from runner.toolchain.cache import cache_folder, cached, dependencies
from runner.toolchain.compilers import CompileError, Compiler, require_nvcc

CUBIN, PTX, LIBRARY = "unit.cubin", "unit.ptx", "unit.so"
_PROBE_TARGET = re.compile(r"\b(runner_(?:entry|symbol)_\d+) = (?:generic\()?([\w$]+)")
_SPILLS = re.compile(r"Function properties for (\S+)\n.*?(\d+) bytes spill stores")
_REPORT_LINE = re.compile(r"ptxas info|\s+\d+ bytes stack frame|Remark: The warnings")


def compile_for_gpu(build: Build, cc: int) -> Binary:
    nvcc = require_nvcc()
    texts = sources.with_headers(build.sources, build.include)
    sources.check_encodings(texts)
    job = _Job(nvcc, build, _common_flags(build, cc), list(texts.values()))
    cubin, cubin_s = job.cubin() if build.kernels else (None, 0.0)
    library, library_s = job.library() if build.calls or (build.symbols and not cubin) else (None, 0.0)
    return Binary(cubin, library, nvcc.version, cubin_s + library_s)


def _common_flags(build: Build, cc: int) -> list[str]:
    # The "a" targets unlock instructions that only that one chip has, such as Hopper's wgmma.
    target = f"{cc}a" if cc >= 90 else str(cc)
    standard = [] if any(flag.lstrip("-").startswith("std") for flag in build.flags) else ["-std=c++17"]
    lines = [] if "-G" in build.flags else ["-lineinfo"]
    return [f"-gencode=arch=compute_{target},code=sm_{target}", *standard, *lines, *build.flags]


@cache
def _toolkit(nvcc: Compiler) -> Path:
    """Asked of nvcc, since the one on PATH may be a wrapper."""
    top = re.search(r"^#\$ TOP=(.*)", nvcc.run(["--dryrun", "-E", "any.cu"], cache_folder()), re.MULTILINE)
    return Path(top[1]).resolve() if top else nvcc.path.resolve().parent.parent


def _warnings(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip() and not _REPORT_LINE.match(line)]
    return "\n".join(lines)


class _Job:
    def __init__(self, nvcc: Compiler, build: Build, flags: Sequence[str], texts: Sequence[str]) -> None:
        self._nvcc, self._build, self._flags, self._texts = nvcc, build, flags, texts

    def cubin(self) -> tuple[Module, float]:
        build, text = self._build, unit.device_unit(self._build)
        flags = [*self._flags, "-cubin", "-Xptxas=-v", "--keep", "-o", CUBIN]

        def compile_into(folder: Path) -> list[Path]:
            output, read = self._run(folder, text, flags)
            write_manifest(
                folder / CUBIN,
                build.kernels,
                build.symbols,
                self._texts,
                _warnings(output),
                linked_as=dict(_PROBE_TARGET.findall((folder / PTX).read_text(errors="replace"))),
                spills={name: int(spilled) for name, spilled in _SPILLS.findall(output)},
            )
            for leftover in folder.glob("unit.*"):
                if leftover.name not in (CUBIN, PTX):
                    leftover.unlink()
            return read

        folder, seconds = cached(self._recipe(text, flags), compile_into)
        return Module.read(folder / CUBIN), seconds

    def library(self) -> tuple[Module, float]:
        build, text = self._build, unit.library_unit(self._build, self._build.calls)
        flags = [
            *self._flags,
            # Unique symbols would keep the library, and so its static variables, loaded for the next point.
            *("-shared", "-Xcompiler=-fPIC,-fvisibility=hidden,-O2,-fno-gnu-unique", "-o", LIBRARY),
            "-Xlinker=--no-undefined",
            *(f"-l{name}" for name in build.link),
        ]

        def compile_into(folder: Path) -> list[Path]:
            libraries = _toolkit(self._nvcc) / "lib64"
            output, read = self._run(folder, text, [*flags, f"-Xlinker=-rpath={libraries}"])
            write_manifest(folder / LIBRARY, build.calls, build.symbols, self._texts, _warnings(output))
            return read

        folder, seconds = cached(self._recipe(text, flags), compile_into)
        return Module.read(folder / LIBRARY), seconds

    def _recipe(self, text: str, flags: Sequence[str]) -> list[str]:
        compiler = [str(self._nvcc.path), self._nvcc.version]
        return [*compiler, text, *flags, *map(str, self._build.include), *self._texts]

    def _run(self, folder: Path, text: str, flags: Sequence[str]) -> tuple[str, list[Path]]:
        arguments = [unit.write_unit(folder, "unit.cu", text), *flags, "-MD", "-MF", "unit.d"]
        try:
            output = self._nvcc.run(arguments, folder, self._build.include)
        except CompileError as error:
            for library in self._build.link:
                if re.search(rf"\b{re.escape(library)}\w*\.h: No such file", error.output):
                    raise Skipped(f"this CUDA toolkit lacks {library}: install its development package") from None
            raise
        # The toolkit's own headers, a thousand of them with CUB, are covered by its version.
        return output, dependencies(folder / "unit.d", leave_out=_toolkit(self._nvcc) / "include")
