"""Builds and loads PyTorch extensions: those of `load` and `load_inline` on the emulator, and tensor calls anywhere."""

import ctypes
import importlib.util
import inspect
import json
import linecache
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from runner.backends.host import mapped_libraries
from runner.files.digests import digest
from runner.spec.hardware.device import Device
from runner.spec.plan import Build
from runner.toolchain.binary import MANIFEST, Module
from runner.toolchain.extensions import Extension, compile_extension, tensor_call_extension
from runner.toolchain.toolkits import choose_toolkit
from runner.toolchain.unit import include_line
from runner.usercode.reads import is_installed, note_read

# They serve their libraries, which are never unloaded.
_hosts: list[object] = []


def _built(extension: Extension, device: Device) -> Path:
    import torch

    from runner.backends.emulator.compile import WithTheStandIn

    stand_in = None if device.is_gpu else WithTheStandIn()
    module = compile_extension(extension, torch.compiled_with_cxx11_abi(), device.target, stand_in)
    for path in module.files:
        note_read(path)
    return module.path


@contextmanager
def _served_by_the_emulator(library: Path) -> Iterator[None]:
    from runner.backends.emulator.gpu import emulated_gpu
    from runner.backends.emulator.host_code import HostCode
    from runner.backends.emulator.kernels import LoadedModule
    from runner.usercode.emulated.tensors import use_the_emulators_memory

    use_the_emulators_memory()
    gpu = emulated_gpu()
    headers = choose_toolkit(gpu.device.target).headers
    _hosts.append(host := HostCode(LoadedModule(library, Module.read(library).usage, headers, gpu, lasts=True)))
    with host.loading(library):
        yield
    host.step = ""


@cache
def imported(name: str, library: Path) -> ModuleType:
    """One that has a manifest was built for the emulator."""
    spec = importlib.util.spec_from_file_location(name, library)
    assert spec and spec.loader
    with _served_by_the_emulator(library) if library.with_name(MANIFEST).exists() else nullcontext():
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@cache
def _opened(library: Path, is_emulated: bool) -> None:
    with _served_by_the_emulator(library) if is_emulated else nullcontext():
        ctypes.CDLL(str(library))


def has_loaded_operators() -> bool:
    """From a user's library. They cannot be defined again, so another kernel's of the same names could not load."""
    torch = sys.modules.get("torch")
    return torch is not None and not all(map(is_installed, torch.ops.loaded_libraries))


def is_an_extensions_message(text: str) -> bool:
    """Of a TORCH_CHECK or a dispatch in a user's library. Nothing but its words tells it from one of PyTorch's own."""
    words = "not implemented for" if "not implemented for" in text else re.split(r"[\d\n]", text)[0][:20]
    return bool(words) and is_in_an_extension([words])


def is_in_an_extension(texts: Collection[str]) -> bool:
    """Whether any is in a library that a user has built against PyTorch, and that is loaded."""
    # The system's libraries have versions after their suffix.
    paths = (Path(path) for path in mapped_libraries() if path.endswith(".so") and not is_installed(path))
    own = (held for path in paths if b"libc10.so" in (held := path.read_bytes()))
    return any(text.encode() in held for held in own for text in texts)


@cache
def _namespace_of(library: Path) -> str:
    """Each build has its own, as operators cannot be defined twice."""
    namespace = f"runner_{digest([str(library)])}"
    ctypes.CDLL(str(library)).runner_define_calls(namespace.encode())
    return namespace


def tensor_function(build: Build, entry: str, device: Device) -> Callable[..., Any]:
    """A C++ function that takes tensors and numbers. It returns a list of tensors, or None."""
    import torch

    library = _built(tensor_call_extension(build), device)
    _opened(library, not device.is_gpu)
    operator = getattr(getattr(torch.ops, _namespace_of(library)), f"call_{build.tensor_calls.index(entry)}")

    def call(*arguments: Any) -> Any:
        numbers = [argument for argument in arguments if isinstance(argument, int | float)]
        return operator([argument for argument in arguments if not isinstance(argument, int | float)], numbers) or None

    return call


def _listed(given: str | Iterable[Any] | None) -> list[Any]:
    return [given] if isinstance(given, str | Path) else list(given or ())


def _with_their_lines(texts: Sequence[str], file: str) -> list[str]:
    """So that a finding names the line of the Python file in which a source stands."""
    whole, placed = "".join(linecache.getlines(file)), []
    for text in texts:
        # The rest may have escapes or be formatted, but mostly keeps its lines.
        start = whole.find(text.partition("\\")[0][:2000]) if text.strip() else -1
        line = whole.count("\n", 0, start) + 1
        placed.append(f"#line {line} {json.dumps(file, ensure_ascii=False)}\n{text}" if start >= 0 else text)
    return placed


def build_for_the_emulator(cpp_extension: Any) -> None:
    """PyTorch still writes an inline extension's files, and builds those extensions that have no CUDA in them."""
    from runner.backends.emulator.gpu import emulated_gpu

    load_inline, jit_compile = cpp_extension.load_inline, cpp_extension._jit_compile

    @wraps(load_inline)
    def from_text(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(load_inline).bind(*args, **kwargs).arguments
        if not (given.get("cuda_sources") or given.get("with_cuda")):
            return load_inline(*args, **kwargs)
        file = sys._getframe(1).f_code.co_filename
        placed = {key: _with_their_lines(_listed(given.get(key)), file) for key in ("cpp_sources", "cuda_sources")}
        with tempfile.TemporaryDirectory() as folder:
            return load_inline(**given | placed | {"build_directory": folder, "use_pch": False})

    @wraps(jit_compile)
    def from_files(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(jit_compile).bind(*args, **kwargs).arguments
        paths = [Path(source).absolute() for source in given["sources"]]
        if not (given["with_cuda"] or any(path.suffix in (".cu", ".cuh") for path in paths)):
            return jit_compile(*args, **kwargs)
        is_inline = sys._getframe(1).f_code.co_name == "load_inline"
        units = [
            (path.name, path.read_text())
            if is_inline
            else (f"unit_{at}{path.suffix.replace('.cuh', '.cu')}", include_line(path))
            for at, path in enumerate(paths)
        ]
        flags = (tuple(given[key] or ()) for key in ("extra_cflags", "extra_cuda_cflags", "extra_ldflags"))
        include = tuple(Path(folder).absolute() for folder in given["extra_include_paths"] or ())
        extension = Extension(given["name"], tuple(units), () if is_inline else tuple(paths), include, *flags)
        library = _built(extension, emulated_gpu().device)
        if given["is_python_module"]:
            return imported(given["name"], library)
        _opened(library, True)
        sys.modules["torch"].ops.loaded_libraries.add(str(library))
        return str(library)

    cpp_extension.load_inline, cpp_extension._jit_compile = from_text, from_files
