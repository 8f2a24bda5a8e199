"""Compiles and links a Build with nvcc, for a GPU and for the emulator alike."""

import ctypes
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from runner.files.digests import digest, file_digest
from runner.files.text import decoded
from runner.spec.errors import Skipped
from runner.spec.hardware.device import Target
from runner.spec.plan import Build
from runner.toolchain import sources, unit
from runner.toolchain.binary import MANIFEST, Binary, Module, write_manifest
from runner.toolchain.cache import cached, compiler_environment, dependencies, own_files
from runner.toolchain.compilers import CompileError
from runner.toolchain.flags import flags_for, named_files
from runner.toolchain.layouts import debug_information, read_layouts
from runner.toolchain.pytorch import PYTHONS_HEADERS, installed_torch, torchs_headers
from runner.toolchain.signatures import Parameter
from runner.toolchain.toolkits import Toolkit, choose_toolkit

DRIVER = "cuda"
_DRIVERS_FILE = "libcuda.so.1"
_RTLD_DI_ORIGIN = 6


class Linker(Protocol):
    def recipe(self, toolkit: Toolkit, libraries: Sequence[str]) -> list[str]: ...

    def arguments(self, toolkit: Toolkit, libraries: Sequence[str], compiled: Sequence[Path]) -> list[str]:
        """For nvcc. It may write further files beside the object files."""


class WithTheToolkit:
    def recipe(self, toolkit: Toolkit, libraries: Sequence[str]) -> list[str]:
        files = {name: toolkit.library_file(name) for name in libraries if name != DRIVER}
        folders = (f"{flag}{folder}" for folder in toolkit.library_folders for flag in ("-L", "-Xlinker=-rpath="))
        named = (f"-l:{file.name}" if file else f"-l{name}" for name, file in files.items())
        return [*folders, *named, *(_driver() if DRIVER in libraries else ())]

    def arguments(self, toolkit: Toolkit, libraries: Sequence[str], compiled: Sequence[Path]) -> list[str]:
        return self.recipe(toolkit, libraries)


def _driver() -> list[str]:
    """A container often has only the versioned name, in a folder that the loader searches and the linker does not."""
    folder = ctypes.create_string_buffer(4096)
    with suppress(OSError):
        ctypes.CDLL(None).dlinfo(ctypes.c_void_p(ctypes.CDLL(_DRIVERS_FILE)._handle), _RTLD_DI_ORIGIN, folder)
    return [f"-L{folder.value.decode() or '.'}", f"-l:{_DRIVERS_FILE}"]


_SOURCE, _CUBIN, _LIBRARY, _LAYOUTS = "unit.cu", "unit.cubin", "unit.so", "layouts.txt"
_READ, _STANDARD = "unit.d", "-std=c++17"
_IN_THE_EXTRA = {"cublas": "cuBLAS", "cufft": "cuFFT"}
_MISSING = re.compile(
    r"\b(cublas|cufft|curand|cusparse|cusolver|cudnn)\w*\.h: No such file|cannot find -l(cublas|cufft)"
)
# The linker then prints each file that it opens. Older ones put some in brackets.
_TRACE, _TRACED_FILE = "-Xlinker=--trace", re.compile(r"^(?:-l\S+ )?\(?(/[^()\n]+)", re.MULTILINE)
_LAUNCHES_FROM_A_KERNEL = re.compile("requires separate compilation mode")

# Compiles and links in a folder, with the further flags. It returns the files that the compiler read.
_Make = Callable[[Path, list[str]], list[Path]]


def compile_build(build: Build, target: Target, linker: Linker | None = None) -> Binary:
    job = _Job(build, target)
    cubin = job.cubin() if build.kernels else None
    library = job.library(linker or WithTheToolkit()) if build.calls or (build.symbols and not cubin) else None
    return Binary(
        cubin, library, job.toolkit.nvcc.version, job.seconds, target.cc, job.toolkit.headers, job.fingerprint
    )


def fingerprint_of(build: Build, target: Target) -> str:
    """That of the binary which a compile would give now. Nothing is compiled."""
    return _Job(build, target).fingerprint


def described_parameters(build: Build, target: Target, entry: str) -> list[Parameter]:
    """With their structs' layouts, and without compiling a template's body."""
    return _Job(build, target).parameters([entry])[entry]


def preprocessed(build: Build, target: Target) -> str:
    """The user's own lines, as the device's compiler sees them."""
    return _Job(build, target).preprocessed()


def keep_only(folder: Path, *names: str) -> None:
    for file in folder.iterdir():
        if file.name not in names and file.suffix != ".ptx":
            shutil.rmtree(file) if file.is_dir() else file.unlink()


class _Job:
    """`seconds` is what it has spent compiling.

    `fingerprint` covers what decides the binary besides its YAML and the files that the last compile read.
    """

    def __init__(self, build: Build, target: Target) -> None:
        texts = sources.with_headers([*build.sources, *build.units], build.include)
        sources.check_encodings(texts)
        headers = sources.included(texts.values())
        included = (name for name in _IN_THE_EXTRA if any(name in header for header in headers))
        self.toolkit = choose_toolkit(target, [*build.link, *included])
        self._build, self._texts, self.seconds = build, list(texts.values()), 0.0
        torch = installed_torch() if torchs_headers(texts.values()) else None
        flags = flags_for(build.flags, target.cc, self.toolkit.archs, torch.standard if torch else _STANDARD)
        self._of_libraries = [self.toolkit.headers, *([torch.folder, PYTHONS_HEADERS] if torch else ())]
        self._units = unit.further_units(build)
        self._device_units = {name: text for name, text in self._units.items() if name.endswith(".cu")}
        self._flags, self._link = flags.words, [*build.link, *[DRIVER] * flags.links_driver]
        self._for_compiling = [
            flag for flag in self._flags if flag[:1] == "-" or not flag.endswith((".o", ".a", ".so"))
        ]
        self._for_compiling += [*torch.include_flags, "--expt-relaxed-constexpr"] if torch else []
        self._for_linking = [flag for flag in self._flags if not re.fullmatch("-+x(=.*)?|cu", flag)]
        self._relocatable = ["-rdc=true"] if flags.is_relocatable or self._device_units else []
        libraries = [name for name in build.link if name != DRIVER and not self.toolkit.library_file(name)]
        self._named = named_files(self._flags, libraries, headers)
        of_toolkit = map(self.toolkit.library_stamp, build.link)
        contents = [*self._texts, *map(file_digest, self._named), *([torch.version] if torch else ())]
        self.fingerprint = digest([self.toolkit.fingerprint, *of_toolkit, *compiler_environment(), *contents])

    def cubin(self) -> Module:
        build = self._build
        units = {_SOURCE: unit.device_unit(build)} | self._device_units

        def make(folder: Path, relocatable: list[str]) -> list[Path]:
            # nvcc's own -MD would preprocess the host's side too, which is a fifth of a small compile.
            output, read = self._compile(folder, units, [*relocatable, "-cubin", f"-Xcompiler=-MD,-MF,{_READ}"])
            write_manifest(folder / _CUBIN, build.kernels, build.symbols, self._texts, output)
            if relocatable:
                parts = [str(Path(name).with_suffix(".cubin")) for name in units]
                self._run(folder, [*parts, *self._for_linking, "-dlink", "-cubin", "-o", "linked.cubin"])
                (folder / "linked.cubin").replace(folder / _CUBIN)
            return read

        return self._module(_CUBIN, make, list(units.values()))

    def library(self, linker: Linker) -> Module:
        build = self._build
        units = {_SOURCE: unit.library_unit(build)} | self._units
        # Unique symbols would keep the library, and so its static variables, loaded for the next point.
        host = "-Xcompiler=-fPIC,-fvisibility=hidden,-O2,-fno-gnu-unique"

        def make(folder: Path, relocatable: list[str]) -> list[Path]:
            output, read = self._compile(folder, units, [*relocatable, host, "-c", "-MD", "-MF", _READ])
            objects = [Path(name).with_suffix(".o") for name in units]
            link = [host, "-shared", "-Xlinker=--no-undefined", *(relocatable or ["--no-device-link"]), "-o", _LIBRARY]
            libraries = linker.arguments(self.toolkit, self._link, [folder / name for name in objects])
            traced = self._run(folder, [*map(str, objects), *self._for_linking, *link, *libraries, _TRACE])
            read += own_files(_TRACED_FILE.findall(traced), self.toolkit.library_folders)
            write_manifest(folder / _LIBRARY, build.calls, build.symbols, self._texts, output)
            return read

        return self._module(_LIBRARY, make, [*units.values(), host, *linker.recipe(self.toolkit, self._link)])

    def parameters(self, entries: Sequence[str]) -> dict[str, list[Parameter]]:
        text = unit.layout_unit(self._build, entries)

        def make(folder: Path, relocatable: list[str]) -> list[Path]:
            _, read = self._compile(
                folder, {_SOURCE: text}, [*relocatable, "-c", "-Xcompiler=-gdwarf-5", "-MD", "-MF", _READ]
            )
            (folder / _LAYOUTS).write_text(debug_information(folder / "unit.o"))
            return read

        layouts = read_layouts(self._product(_LAYOUTS, make, [text]).read_text())
        return {entry: layouts[index] for index, entry in enumerate(entries)}

    def preprocessed(self) -> str:
        with tempfile.TemporaryDirectory() as name:
            source = unit.write_unit(folder := Path(name), _SOURCE, unit.device_unit(self._build))
            self._run(folder, [source, *self._for_compiling, "-E", "-o", "unit.ii"])
            return sources.users_lines(decoded((folder / "unit.ii").read_bytes()), [self.toolkit.headers, unit.PROBES])

    def _module(self, name: str, make: _Make, recipe: Sequence[str]) -> Module:
        """A struct's layout takes one more compile, so only entries that are given one have theirs."""
        module = Module.read(self._product(name, make, recipe))
        entries = dict(module.entries)
        with_structs = [name for name, entry in entries.items() if any(param.is_struct for param in entry.parameters)]
        for entry, described in self.parameters(with_structs).items() if with_structs else ():
            pairs = zip(entries[entry].parameters, described, strict=True)
            parameters = tuple(replace(own, layout=other.layout) for own, other in pairs)
            entries[entry] = replace(entries[entry], parameters=parameters)
        return replace(module, entries=entries)

    def _product(self, name: str, make: _Make, recipe: Sequence[str]) -> Path:
        def compile_into(folder: Path) -> list[Path]:
            try:
                read = make(folder, self._relocatable)
            except CompileError as error:
                if not _LAUNCHES_FROM_A_KERNEL.search(error.output):
                    raise
                read = make(folder, ["-rdc=true"])
            keep_only(folder, name, MANIFEST)
            return [*read, *own_files(self._named, [self.toolkit.headers, *self.toolkit.library_folders])]

        include = map(str, self._build.include)
        common = [str(self.toolkit.nvcc.path), self.fingerprint, *self._flags, *self._relocatable, *include]
        folder, seconds = cached([*recipe, *common], compile_into)
        self.seconds += seconds
        return folder / name

    def _compile(self, folder: Path, units: Mapping[str, str], flags: Sequence[str]) -> tuple[str, list[Path]]:
        output, read = "", list[Path]()
        for name, text in units.items():
            source = unit.write_unit(folder, name, text)
            output += self._run(folder, [source, *self._for_compiling, *flags, "-Xptxas=-v", "--keep"])
            # The toolkit's own headers, a thousand of them with CUB, are covered by its fingerprint.
            read += dependencies(folder / _READ, *self._of_libraries)
        return output, read

    def _run(self, folder: Path, arguments: Sequence[str]) -> str:
        try:
            return self.toolkit.nvcc.run([*self.toolkit.flags, *arguments], folder, self._build.include)
        except CompileError as error:
            if not (missing := _MISSING.search(error.output)):
                raise
            if (name := missing[1] or missing[2]) in _IN_THE_EXTRA:
                remedy = "the extra 'libraries' brings it (in a checkout: pip install -e '.[libraries]')"
                raise Skipped(f"this CUDA toolkit lacks {_IN_THE_EXTRA[name]}: {remedy}") from None
            raise Skipped(f"this CUDA toolkit lacks {name}: install its development package") from None
