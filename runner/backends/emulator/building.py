"""What the host's compiler builds for the emulator: the parts of its runtime, and translated kernels."""

import json
import shutil
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from pathlib import Path

from runner.backends.emulator.ptx.module import read_module
from runner.backends.emulator.ptx.translate import Tables, translate
from runner.files.digests import source_digest
from runner.toolchain.cache import cached
from runner.toolchain.compilers import require_host_compiler
from runner.toolchain.unit import write_unit

RUNTIME = Path(__file__).with_name("runtime")
# A GPU wraps integers, lets pointers alias, and fuses only what the PTX says.
_FLAGS = ("-fPIC", "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno", "-ffp-contract=off", "-fno-plt", "-pipe")
_RUNTIME_FLAGS = ("-std=gnu++17", "-O2", "-fvisibility=hidden", "-fno-exceptions", "-fno-semantic-interposition")
# Both would take a switch between fibers for a fault.
_UNHARDENED = ("-U_FORTIFY_SOURCE", "-fno-stack-protector")
# A third of the default linker's time, which is much of a small kernel's compile.
_SHARED = ("-shared", *(["-fuse-ld=gold"] if shutil.which("ld.gold") else []))
_DESCRIPTION = "kernel.json"


@dataclass(frozen=True)
class Translation:
    library: Path
    tables: Tables
    uses_arithmetic: bool


@cache
def _flags() -> tuple[str, ...]:
    """Without the instruction, each fused multiply-add is a call. The flag keeps such machines' entries apart."""
    has_fma = "fma" in Path("/proc/cpuinfo").read_text().split()
    return *_FLAGS, *_UNHARDENED, *(["-mfma"] if has_fma else [])


def _built(name: str, text: str, flags: list[str]) -> Path:
    compiler = require_host_compiler()

    def compile_into(folder: Path) -> list[Path]:
        compiler.run([*flags, f"-I{RUNTIME}", write_unit(folder, "unit.txt", text), "-o", name], folder)
        return []

    return cached([str(compiler.path), compiler.version, source_digest(RUNTIME), text, *flags], compile_into)[0] / name


def runtime_part(part: str, *flags: str) -> Path:
    """A folder of runtime/, compiled as one unit. It is a shared library, unless the flags say -c."""
    text = "".join(f'#include "{part}/{file.name}"\n' for file in sorted((RUNTIME / part).glob("*.cpp")))
    name, link = (f"{part}.o", ()) if "-c" in flags else (f"{part}.so", _SHARED)
    return _built(name, text, [*_flags(), *_RUNTIME_FLAGS, *flags, *link, "-x", "c++"])


@lru_cache(maxsize=1024)
def translated(ptx: Path, kernel: str, toolkit_headers: Path, counts: bool) -> Translation:
    """Its library finds the runtime as it loads."""

    def translate_into(folder: Path) -> list[Path]:
        text, tables = translate(read_module(ptx), kernel, toolkit_headers, counts)
        flags = [*_flags(), "-O1", "-w", *_SHARED, "-nostdlib", "-Wl,--no-as-needed", "-lm", "-x", "c"]
        shutil.copyfile(_built("kernel.so", text, flags), folder / "kernel.so")
        (folder / _DESCRIPTION).write_text(json.dumps([asdict(tables), "arithmetic_" in text]))
        return []

    folder, _ = cached([str(ptx), kernel, str(counts), source_digest(RUNTIME.parent), *_flags()], translate_into)
    tables, uses_arithmetic = json.loads((folder / _DESCRIPTION).read_text())
    return Translation(folder / "kernel.so", Tables(**tables), uses_arithmetic)
