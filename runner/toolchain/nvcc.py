"""Compiles a Build with nvcc, for a GPU and for the emulator alike."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from runner.files.text import decoded
from runner.spec.errors import Skipped
from runner.spec.hardware.device import Target
from runner.spec.plan import Build
from runner.toolchain import sources, unit
from runner.toolchain.binary import Binary, Module, Usage, write_manifest
from runner.toolchain.cache import cached, dependencies
from runner.toolchain.compilers import CompileError
from runner.toolchain.toolkits import Toolkit, choose_toolkit

CUBIN, PTX, OBJECT, LIBRARY = "unit.cubin", "unit.ptx", "unit.o", "unit.so"
_READ = "unit.d"
_PROBE_TARGET = re.compile(r"\b(runner_(?:entry|symbol)_\d+) = (?:generic\()?([\w$]+)")
_USAGE = re.compile(
    r"Function properties for (\S+)\n.*?(\d+) bytes spill stores.*\n.*Used (\d+) registers(?:.*?(\d+) bytes smem)?"
)
_REPORT_LINE = re.compile(r"ptxas info|\s+\d+ bytes stack frame|Remark: The warnings")
_IN_THE_EXTRA = {"cublas": "cuBLAS", "cufft": "cuFFT"}
_MISSING = re.compile(
    r"\b(cublas|cufft|curand|cusparse|cusolver|cudnn)\w*\.h: No such file|cannot find -l(cublas|cufft)"
)


class Linker(Protocol):
    """What a library's host code is linked with."""

    def recipe(self, toolkit: Toolkit, libraries: Sequence[str]) -> list[str]: ...

    def arguments(self, toolkit: Toolkit, libraries: Sequence[str], compiled: Path) -> list[str]:
        """For nvcc. It may write further files beside the object file."""


class _WithTheToolkit:
    def recipe(self, toolkit: Toolkit, libraries: Sequence[str]) -> list[str]:
        files = {name: toolkit.library_file(name) for name in libraries}
        folders = (f"{flag}{folder}" for folder in toolkit.library_folders for flag in ("-L", "-Xlinker=-rpath="))
        return [*folders, *(f"-l:{file.name}" if file else f"-l{name}" for name, file in files.items())]

    def arguments(self, toolkit: Toolkit, libraries: Sequence[str], compiled: Path) -> list[str]:
        return self.recipe(toolkit, libraries)


def compile_build(build: Build, target: Target, linker: Linker | None = None) -> Binary:
    texts = sources.with_headers(build.sources, build.include)
    sources.check_encodings(texts)
    included = (name for name in _IN_THE_EXTRA if any(name in header for header in sources.included(texts.values())))
    toolkit = choose_toolkit(target, [*build.link, *included])
    job = _Job(toolkit, build, _common_flags(build, target.cc), list(texts.values()))
    cubin, cubin_s = job.cubin() if build.kernels else (None, 0.0)
    has_library = build.calls or (build.symbols and not cubin)
    library, library_s = job.library(linker or _WithTheToolkit()) if has_library else (None, 0.0)
    return Binary(cubin, library, toolkit.nvcc.version, cubin_s + library_s, target.cc, toolkit.headers)


def _common_flags(build: Build, cc: int) -> list[str]:
    # The "a" targets unlock instructions that only that one chip has, such as Hopper's wgmma.
    target = f"{cc}a" if cc >= 90 else str(cc)
    standard = [] if any(flag.lstrip("-").startswith("std") for flag in build.flags) else ["-std=c++17"]
    lines = [] if "-G" in build.flags else ["-lineinfo"]
    return [f"-gencode=arch=compute_{target},code=sm_{target}", *standard, *lines, *build.flags]


def _warnings(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip() and not _REPORT_LINE.match(line)]
    return "\n".join(lines)


def _usage(output: str) -> dict[str, Usage]:
    found = _USAGE.findall(output)
    return {name: Usage(int(registers), int(shared or 0), int(spilled)) for name, spilled, registers, shared in found}


def _keep_only(folder: Path, *names: str) -> None:
    for file in folder.iterdir():
        if file.name not in names:
            file.unlink()


class _Job:
    def __init__(self, toolkit: Toolkit, build: Build, flags: Sequence[str], texts: Sequence[str]) -> None:
        self._toolkit, self._build, self._flags, self._texts = toolkit, build, flags, texts

    def cubin(self) -> tuple[Module, float]:
        build, text = self._build, unit.device_unit(self._build)
        # nvcc's own -MD would preprocess the host's side too, which is a fifth of a small compile.
        flags = [*self._flags, "-cubin", "-o", CUBIN, f"-Xcompiler=-MD,-MF,{_READ}"]

        def compile_into(folder: Path) -> list[Path]:
            output, read = self._compile(folder, text, flags)
            _keep_only(folder, CUBIN, PTX)
            linked_as = dict(_PROBE_TARGET.findall(decoded((folder / PTX).read_bytes())))
            write_manifest(
                folder / CUBIN, build.kernels, build.symbols, self._texts, _warnings(output), _usage(output), linked_as
            )
            return read

        folder, seconds = cached(self._recipe(text, flags), compile_into)
        return Module.read(folder / CUBIN), seconds

    def library(self, linker: Linker) -> tuple[Module, float]:
        build, text = self._build, unit.library_unit(self._build)
        # Unique symbols would keep the library, and so its static variables, loaded for the next point.
        flags = [*self._flags, "-Xcompiler=-fPIC,-fvisibility=hidden,-O2,-fno-gnu-unique"]
        for_compiling = [flag for flag in flags if flag[:1] == "-" or not flag.endswith((".o", ".a", ".so"))]
        for_linking = [flag for flag in flags if not re.fullmatch("-+x(=.*)?|cu", flag)]
        # Only relocatable device code has anything for the device's linker to do.
        links_device_code = any(re.match("-+(rdc|relocatable-device-code)", flag) for flag in build.flags)
        link = [
            "-shared",
            "-Xlinker=--no-undefined",
            *([] if links_device_code else ["--no-device-link"]),
            "-o",
            LIBRARY,
        ]

        def compile_into(folder: Path) -> list[Path]:
            output, read = self._compile(folder, text, [*for_compiling, "-c", "-o", OBJECT, "-MD", "-MF", _READ])
            self._run(
                folder, [OBJECT, *for_linking, *link, *linker.arguments(self._toolkit, build.link, folder / OBJECT)]
            )
            _keep_only(folder, LIBRARY, PTX)
            write_manifest(folder / LIBRARY, build.calls, build.symbols, self._texts, _warnings(output), _usage(output))
            return read

        recipe = self._recipe(text, [*flags, *link, *linker.recipe(self._toolkit, build.link)])
        folder, seconds = cached(recipe, compile_into)
        return Module.read(folder / LIBRARY), seconds

    def _recipe(self, text: str, flags: Sequence[str]) -> list[str]:
        nvcc = self._toolkit.nvcc
        return [str(nvcc.path), nvcc.version, text, *flags, *map(str, self._build.include), *self._texts]

    def _compile(self, folder: Path, text: str, flags: Sequence[str]) -> tuple[str, list[Path]]:
        source = unit.write_unit(folder, "unit.cu", text)
        output = self._run(folder, [source, *flags, "-Xptxas=-v", "--keep"])
        # The toolkit's own headers, a thousand of them with CUB, are covered by its version.
        return output, dependencies(folder / _READ, leave_out=self._toolkit.headers)

    def _run(self, folder: Path, arguments: Sequence[str]) -> str:
        try:
            return self._toolkit.nvcc.run(arguments, folder, self._build.include)
        except CompileError as error:
            if not (missing := _MISSING.search(error.output)):
                raise
            if (name := missing[1] or missing[2]) in _IN_THE_EXTRA:
                remedy = "the extra 'libraries' brings it (in a checkout: pip install -e '.[libraries]')"
                raise Skipped(f"this CUDA toolkit lacks {_IN_THE_EXTRA[name]}: {remedy}") from None
            raise Skipped(f"this CUDA toolkit lacks {name}: install its development package") from None
