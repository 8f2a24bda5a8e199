"""Finding CUDA toolkits (the system's, conda's and pip's), and choosing one."""

import json
import os
import platform
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from runner.files.digests import digest, file_digest
from runner.spec.errors import ConfigError
from runner.spec.hardware.architectures import arch_of, cuda_releases_for
from runner.spec.hardware.device import Target
from runner.toolchain.cache import UnusableCache, cached
from runner.toolchain.compilers import CompileError, Compiler, identified, require_host_compiler

NVCC_REMEDY = (
    "install this package again, with its dependencies; or put a CUDA toolkit's bin/ on PATH, or set CUDA_HOME"
)
# The emulator's stand-in for the CUDA runtime is compiled against the toolkit's headers.
_OLDEST_FOR_THE_EMULATOR = 12
_IN_THE_WHEEL = 13
_ANSWER = "answer.json"
# pip installs the toolkit's parts one by one. Each of these is from another part, and changes with its release.
_MARKS = ("cuda_runtime_api.h", "crt/host_config.h", "cccl/cuda/std/__cccl/version.h")
# Beside torch, pip's runtime is of torch's release and not of nvcc's. CCCL refuses that pair, though it works.
_FOR_MIXED_RELEASES = ("-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK",)
_asking = threading.Lock()


@dataclass(frozen=True)
class Toolkit:
    """`fingerprint` changes with any of its parts, or with the host's compiler. Each compile is given `flags`."""

    nvcc: Compiler
    major: int
    headers: Path
    library_folders: tuple[Path, ...]
    archs: frozenset[str]
    fingerprint: str
    flags: tuple[str, ...]

    def objection_to(self, target: Target) -> str | None:
        if arch_of(target.cc) not in self.archs:
            oldest = min(map(int, re.findall(r"\d+", " ".join(self.archs))), default=0)
            age = "new" if target.cc < oldest else "old"
            return f"is too {age}, and does not know {arch_of(target.cc)}"
        if target.driver_major is None:
            return "is too old for the emulator" if self.major < _OLDEST_FOR_THE_EMULATOR else None
        return f"is too new for a driver of CUDA {target.driver_major}" if self.major > target.driver_major else None

    def library_file(self, name: str) -> Path | None:
        """pip's have only versioned names."""
        files = (file for folder in self.library_folders for file in sorted(folder.glob(f"lib{name}.so*")))
        return next(files, None)

    def library_stamp(self, name: str) -> str:
        """Tells one release of it from another. Its hundreds of megabytes would take too long to read."""
        return str(file.stat().st_size) if (file := self.library_file(name)) else ""


def wheel_root() -> Path | None:
    roots = (Path(folder, "nvidia", "cu13").absolute() for folder in sys.path)
    return next((root for root in roots if (root / "bin" / "nvcc").is_file()), None)


def _places(name: str) -> Iterator[Path]:
    """Installed toolkits come first, and pip's last."""
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")]
    others = [*([] if any(homes) else ["/usr/local/cuda"]), wheel_root()]
    folders = [
        *(f"{home}/bin" for home in homes if home),
        os.environ.get("PATH"),
        *(f"{root}/bin" for root in others if root),
    ]
    found = (shutil.which(name, path=folder) for folder in folders if folder)
    yield from dict.fromkeys(Path(path).absolute() for path in found if path)


def find_cuda_tool(name: str) -> Path | None:
    return next(_places(name), None)


def _host() -> list[str]:
    """nvcc runs the gcc that is on PATH, unless NVCC_CCBIN names another."""
    path = shutil.which(os.environ.get("NVCC_CCBIN") or "gcc")
    return [identified(Path(path).absolute()).version if path else "", *platform.libc_ver()]


def _answer(nvcc: Compiler, question: Callable[[Compiler, Path], Any]) -> Any:
    """Kept, since asking would slow each start."""

    def ask_into(folder: Path) -> list[Path]:
        (folder / _ANSWER).write_text(json.dumps(question(nvcc, folder)))
        return []

    folder, _ = cached([str(nvcc.path), str(nvcc.path.resolve()), nvcc.version, *_host(), question.__name__], ask_into)
    return json.loads((folder / _ANSWER).read_text())


def _steps_and_archs(nvcc: Compiler, folder: Path) -> list[str]:
    """Its steps name its folders."""
    try:
        return [nvcc.run(asked, folder) for asked in (["--dryrun", "-E", "any.cu"], ["--list-gpu-code"])]
    except CompileError as error:
        raise ConfigError(f"{nvcc.path} does not run: {error.output.strip()}") from None


def _fails_on_its_own_headers(nvcc: Compiler, folder: Path) -> bool:
    try:
        nvcc.run(["-ptx", "-x", "cu", os.devnull, "-o", "empty.ptx"], folder)
    except CompileError as error:
        return bool(re.search(r"/(crt|bits)/\S*[(:]\d.*error", error.output))
    return False


@cache
def _is_too_old_for_the_host(nvcc: Compiler) -> bool:
    """For its glibc or its gcc."""
    return bool(_answer(nvcc, _fails_on_its_own_headers))


@cache
def _described(path: Path) -> Toolkit:
    """Asked of nvcc, since the one on PATH may be a wrapper."""
    steps, archs = _answer(nvcc := identified(path), _steps_and_archs)
    settings = dict(re.findall(r"^#\$ (\w+)=(.*)", steps, re.MULTILINE))
    top = Path(settings.get("TOP", path.resolve().parent.parent))
    headers = [*re.findall(r'"-I([^"]+)"', settings.get("INCLUDES", "")), top / "include"]
    libraries = [*re.findall(r'"-L([^"]+)"', settings.get("LIBRARIES", "")), top / "lib64", top / "lib"]
    folders = dict.fromkeys(Path(library).resolve() for library in libraries)
    major = re.search(r"\d+", nvcc.version)
    return Toolkit(
        nvcc,
        int(major[0]) if major else 0,
        Path(headers[0]).resolve(),
        tuple(folder for folder in folders if folder.is_dir() and folder.name != "stubs"),
        frozenset(archs.split()),
        digest([nvcc.version, *_host(), *(file_digest(Path(headers[0], name)) for name in _MARKS)]),
        _FOR_MIXED_RELEASES if path.parents[1] == wheel_root() else (),
    )


def choose_toolkit(target: Target, libraries: Sequence[str] = ()) -> Toolkit:
    """The first that suits the GPU and its driver, or a later one that does and has more of the libraries."""
    require_host_compiler()
    suited, objections = list[Toolkit](), list[str]()
    places = list(_places("nvcc"))

    def is_fit(toolkit: Toolkit) -> bool:
        """To find out takes a compile, which is wasted if there is nothing else to choose."""
        return len({*map(Path.resolve, places)}) == 1 or not _is_too_old_for_the_host(toolkit.nvcc)

    for path in places:
        try:
            with _asking:
                toolkit = _described(path)
        except UnusableCache:
            raise
        except ConfigError as error:
            objections.append(str(error))
            continue
        if objection := toolkit.objection_to(target):
            objections.append(f"{toolkit.nvcc.version}, at {path}, {objection}")
        elif all(map(toolkit.library_file, libraries)) and is_fit(toolkit):
            return toolkit
        else:
            suited.append(toolkit)
    if suited:
        # One that is too old for the host is the last resort: a kernel's flags may name another host compiler.
        fit = list(filter(is_fit, suited)) or suited
        return max(fit, key=lambda toolkit: sum(bool(toolkit.library_file(name)) for name in libraries))
    if not objections:
        raise ConfigError(f"there is no nvcc: {NVCC_REMEDY}")
    raise ConfigError(f"no nvcc suits this GPU ({'; '.join(objections)}): {_remedy(target)}")


def _remedy(target: Target) -> str:
    first, last = cuda_releases_for(target.cc)
    if first and target.driver_major and int(first) > target.driver_major:
        return f"it needs CUDA {first} or later, so update the driver, which takes only CUDA {target.driver_major}"
    newest = min(filter(None, [last, target.driver_major]), default=None)
    span = " ".join([f"from {first}"] * bool(first) + [f"up to {newest}.x"] * bool(newest)) or "that is newer"
    can_update = target.driver_major and not last and target.driver_major < _IN_THE_WHEEL
    return f"install a CUDA toolkit {span}, and set CUDA_HOME" + "; or update the driver" * bool(can_update)
