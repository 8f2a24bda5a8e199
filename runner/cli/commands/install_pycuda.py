"""`install-pycuda`: builds PyCUDA, which has no wheel, against the toolkit that the runner would use."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

from runner.backends.cuda.driver import compute_capability, count_gpus, cuda_version
from runner.cli import terminal
from runner.cli.parser import Parser
from runner.spec.errors import ConfigError
from runner.spec.hardware.device import Target
from runner.toolchain.toolkits import Toolkit, choose_toolkit

_OLDEST_CC = 75
_PYCUDA = "pycuda>=2025.1"


def _settings(toolkit: Toolkit) -> str:
    """The driver's library is named in full, since only a toolkit's stubs have an unversioned name."""
    settings = {
        "CUDA_ROOT": str(toolkit.headers.parent),
        "CUDA_INC_DIR": [str(toolkit.headers)],
        "CUDA_ENABLE_CURAND": False,
        "CUDADRV_LIBNAME": [":libcuda.so.1"],
        "CUDADRV_LIB_DIR": [str(_driver_folder())],
    }
    return "".join(f"{name} = {value!r}\n" for name, value in settings.items())


def _driver_folder() -> Path:
    """Where the loader found it, which the linker may not search."""
    mapped = (line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    return next(Path(path).parent for path in mapped if Path(path).name.startswith("libcuda.so"))


def _pip(*arguments: str | Path) -> None:
    if subprocess.run(
        [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet", *arguments], check=False
    ).returncode:
        raise ConfigError(f"pip {arguments[0]} failed, and says why above; PyCUDA's build also needs Python's headers")


def main(arguments: Sequence[str]) -> int:
    about = "Builds PyCUDA and installs it, with cuda-bindings, beside the runner."
    Parser(prog="python -m runner install-pycuda", description=about).parse_args(arguments)
    count, fault = count_gpus()
    if fault:
        raise ConfigError(f"PyCUDA links with the driver, and {fault}")
    driver_major = cuda_version() // 1000
    toolkit = choose_toolkit(Target(compute_capability(0) if count else _OLDEST_CC, driver_major))
    terminal.out.print(terminal.text(f"building PyCUDA against {toolkit.nvcc.version}, which takes a few minutes"))
    with tempfile.TemporaryDirectory() as folder:
        _pip("download", "--no-deps", "--no-binary=pycuda", "--dest", folder, _PYCUDA)
        subprocess.run(["tar", "-xf", next(Path(folder).iterdir()), "--strip-components=1", "-C", folder], check=True)
        Path(folder, "siteconf.py").write_text(_settings(toolkit))
        # A release of cuda-bindings that is already there may be the one that torch needs.
        bound = "" if any(distributions(name="cuda-bindings")) else f",<{driver_major + 1}"
        _pip("install", folder, f"cuda-bindings>=12.6{bound}")
    return 0
