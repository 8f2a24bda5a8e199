"""Tells the exceptions that mean "not on this machine" from those that are a fault of the code."""

import re
from types import ModuleType

from runner.spec.errors import Skipped

_PACKAGES = {
    **{name: name for name in ("torch", "triton", "ninja", "einops", "jax", "torchvision", "tilelang", "helion")},
    "cupy": "cupy-cuda13x",
    "cupyx": "cupy-cuda13x",
    "numba": "'numba-cuda[cu13]'",
    "warp": "warp-lang",
    "cutlass": "nvidia-cutlass-dsl",
    "flash_attn": "flash-attn",
}
_NO_GPU = re.compile(
    r"not compiled with CUDA|no NVIDIA driver|No CUDA GPUs|CUDA_HOME environment variable is not set|0 active drivers"
    r"|cudaErrorInsufficientDriver|cudaErrorNoDevice|Tried to instantiate dummy base class|requires CUDA"
)
_NOT_INTERPRETED = re.compile(r"\w+ not supported in interpreter mode")
NEEDS_A_GPU = "it needs a GPU, and a build of its library for one"
_OLDEST = {"torch": (2, 6), "triton": (3, 2)}


class TooOld(ImportError):
    """An ImportError, so that PyTorch does without a Triton that is too old, as it does without a missing one."""


def too_old(module: ModuleType) -> TooOld | None:
    name, version = module.__name__, str(vars(module).get("__version__", ""))
    if not version or tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST.get(name, ()):
        return None
    oldest = ".".join(map(str, _OLDEST[name]))
    return TooOld(f"{name} {version} is too old: the runner needs {oldest} or newer (pip install --upgrade {name})")


def missing(module: str) -> Skipped:
    return Skipped(f"{module} is not installed: pip install {_PACKAGES[module]}")


def as_a_skip(error: BaseException) -> Skipped | None:
    kind, text = type(error).__name__, str(error).strip()
    if isinstance(error, ModuleNotFoundError) and error.name in _PACKAGES:
        return missing(error.name)
    if isinstance(error, TooOld):
        return Skipped(text)
    if "Ninja is required" in text:
        return missing("ninja")
    if kind in ("OutOfMemoryError", "OutOfResources"):
        return Skipped(text.partition("\n")[0].partition(" GPU ")[0])
    if _NO_GPU.search(text):
        return Skipped(f"{NEEDS_A_GPU} ({text.splitlines()[0]}); x.device names whichever device there is")
    if lacking := _NOT_INTERPRETED.search(text):
        return Skipped(f"it needs a GPU: Triton says {lacking[0]}")
    return None
