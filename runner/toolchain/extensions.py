"""Compiles against PyTorch: an extension's sources, each as a unit of its own, into one library."""

import os
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from runner.files.digests import source_digest
from runner.spec.errors import Skipped
from runner.spec.hardware.device import Target
from runner.spec.plan import Build
from runner.toolchain import sources
from runner.toolchain.binary import MANIFEST, Module, write_manifest
from runner.toolchain.cache import cached, dependencies, files_read, own_files
from runner.toolchain.compilers import require_host_compiler
from runner.toolchain.flags import flags_for, named_files
from runner.toolchain.nvcc import Linker, WithTheToolkit, keep_only
from runner.toolchain.pytorch import NVCC_FLAGS, PYTHONS_HEADERS, installed_torch, torchs_headers
from runner.toolchain.toolkits import choose_toolkit
from runner.toolchain.unit import address_of, blame, further_units, unit_of, write_unit

HEADERS = Path(__file__).with_name("torch_headers")
_OBJECT, _PRINTED, _LIBRARY = "unit.o", "printed.txt", "unit.so"
_ABI = "-D_GLIBCXX_USE_CXX11_ABI={:d}"
_FOR_CUDA = re.compile(r"(ATen|c10)/cuda/(CUDA(Context|ContextLight|Guard|Stream|Exception|Functions)|Exceptions)\.h")


@dataclass(frozen=True)
class Extension:
    """`units` has the text of each by its file's name, and `files` are the user's own among what those include."""

    name: str
    units: tuple[tuple[str, str], ...]
    files: tuple[Path, ...] = ()
    include: tuple[Path, ...] = ()
    host_flags: tuple[str, ...] = ()
    nvcc_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()


def tensor_call_extension(build: Build) -> Extension:
    """Its runner_define_calls makes an operator of each of the build's tensor calls."""
    operators = (
        f'{blame("call", entry)}library->def("call_{at}", &runner_probe::tensor_call<{address_of(entry)}>);'
        for at, entry in enumerate(build.tensor_calls)
    )
    probes = [
        '#include "tensor_call.h"',
        "RUNNER_EXPORT void runner_define_calls(const char* name) {",
        "auto* library = new torch::Library(torch::Library::DEF, name, std::nullopt, __FILE__, __LINE__);",
        *operators,
        "}",
    ]
    units = {"unit.cu": unit_of(build, [], probes), **further_units(build)}
    for_linking = [flag for flag in build.flags if flag[:2] in ("-L", "-l") or flag.endswith((".o", ".a", ".so"))]
    return Extension(
        "runner_calls",
        tuple(units.items()),
        (*build.sources, *build.units, HEADERS / "tensor_call.h"),
        build.include,
        tuple(flag for flag in build.flags if flag[:2] in ("-D", "-I")),
        tuple(flag for flag in build.flags if flag not in for_linking),
        (*for_linking, *(f"-l{name}" for name in build.link)),
    )


def compile_against_torch(source: Path, has_cxx11_abi: bool) -> Path:
    compiler, torch = require_host_compiler(), installed_torch()
    flags = [str(source), torch.standard, _ABI.format(has_cxx11_abi), *torch.include_flags, "-O1", "-shared", "-fPIC"]

    def compile_into(folder: Path) -> list[Path]:
        compiler.run([*flags, f"-L{torch.folder}/lib", "-lc10", "-o", _LIBRARY], folder)
        return [source]

    return cached([str(compiler.path), compiler.version, torch.version, *flags], compile_into)[0] / _LIBRARY


def _write_stand_ins(folder: Path, texts: Sequence[str]) -> None:
    """For each of PyTorch's headers that the sources name, one that hides the macros of as_if_cuda.h from it."""
    for name in torchs_headers(texts):
        own = '#include "cuda_context.h"' if _FOR_CUDA.fullmatch(name) else f"#include_next <{name}>"
        if ".." not in name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f'#include "hide_macros.h"\n{own}\n#include "show_macros.h"\n')


def compile_extension(extension: Extension, has_cxx11_abi: bool, target: Target, stand_in: Linker | None) -> Module:
    """With a `stand_in` for the CUDA runtime, it is for the emulator."""
    toolkit, compiler, linker = choose_toolkit(target), require_host_compiler(), stand_in or WithTheToolkit()
    torch = installed_torch()
    if not (PYTHONS_HEADERS / "Python.h").exists():
        raise Skipped("a PyTorch extension needs Python's headers (on Debian: apt install python3-dev)")
    units = dict(extension.units)
    included = list(sources.with_headers(extension.files, extension.include).values())
    common = [f"-DTORCH_EXTENSION_NAME={extension.name}", "-DTORCH_API_INCLUDE_EXTENSION_H", f"-I{HEADERS}"]
    common += ["-Istand_ins", "-include", "as_if_cuda.h"] if stand_in else []
    common += [_ABI.format(has_cxx11_abi), *torch.include_flags, f"-I{toolkit.headers}"]
    asked = [word for flag in extension.nvcc_flags for word in flag.split()]
    nvcc_flags = [*toolkit.flags, *NVCC_FLAGS, *flags_for(asked, target.cc, toolkit.archs, torch.standard).words]
    nvcc_flags.append("-Xcompiler=-fPIC,-fno-gnu-unique")
    host_flags = [
        torch.standard,
        "-fPIC",
        "-fno-gnu-unique",
        *(word for flag in extension.host_flags for word in flag.split()),
    ]
    link_flags = [word for flag in extension.link_flags for word in flag.split()]
    libraries = [flag[2:] for flag in link_flags if flag.startswith("-l")]
    link = ["-shared", "--no-device-link", f"-L{torch.folder}/lib", "-lc10", "-ltorch_cpu", "-ltorch", "-ltorch_python"]
    link += [] if stand_in else ["-lc10_cuda", "-ltorch_cuda"]
    link += [f"-Xcompiler={flag}" if flag[:2] in ("-W", "-f") else flag for flag in link_flags if flag[:2] != "-l"]

    recipe = [toolkit.fingerprint, compiler.version, torch.version, source_digest(HEADERS), *common, *included]
    recipe += map(str, extension.include)

    def compiled(name: str) -> Path:
        flags = [*nvcc_flags, "-Xptxas=-v", "--keep"] if name.endswith(".cu") else host_flags

        def compile_into(folder: Path) -> list[Path]:
            _write_stand_ins(folder / "stand_ins", [units[name], *included])
            rest = [*common, "-c", write_unit(folder, name, units[name]), "-o", _OBJECT, "-MD", "-MF", "unit.d"]
            tool = toolkit.nvcc if name.endswith(".cu") else compiler
            (folder / _PRINTED).write_text(tool.run([*flags, *rest], folder, extension.include))
            read = dependencies(folder / "unit.d", toolkit.headers, torch.folder, PYTHONS_HEADERS, HEADERS)
            keep_only(folder, _OBJECT, _PRINTED, name)
            return read

        return cached([*recipe, *flags, name, units[name]], compile_into)[0]

    def link_into(folder: Path) -> list[Path]:
        for at, part in enumerate(parts):
            for file in (part / _OBJECT, *part.glob("*.ptx")):
                shutil.copyfile(file, folder / f"{at}{file.suffix}")
        objects = sorted(folder.glob("*.o"))
        further = linker.arguments(toolkit, libraries, objects)
        toolkit.nvcc.run([*toolkit.flags, *(file.name for file in objects), *link, *further, "-o", _LIBRARY], folder)
        write_manifest(folder / _LIBRARY, (), (), (), "".join((part / _PRINTED).read_text() for part in parts))
        keep_only(folder, _LIBRARY, MANIFEST)
        linked = own_files(named_files(link_flags, (), ()), [torch.folder, *toolkit.library_folders])
        return [*(path for part in parts for path in files_read(part)), *linked]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        parts = list(pool.map(compiled, units))
    return Module.read(cached([*map(str, parts), *link, *linker.recipe(toolkit, libraries)], link_into)[0] / _LIBRARY)
