"""Which operating systems can do what. It imports nothing that any of them lacks."""

import sys

from runner.spec.errors import ConfigError


def require_system(only_reads: bool) -> None:
    """Running a kernel takes Linux. Reading results and configs works on macOS too."""
    system: str = sys.platform
    if system in ("win32", "cygwin"):
        raise ConfigError("the runner needs Linux: on Windows, install it inside WSL 2 (wsl --install)")
    if system != "linux" and not only_reads:
        name = "macOS" if system == "darwin" else system
        raise ConfigError(f"running a kernel needs Linux, as nvcc does: on {name}, use a Linux container")
