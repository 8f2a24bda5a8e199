"""Whether there is a GPU, asked of the driver itself so that the answer does not depend on PyCUDA."""

import importlib.util
import os
from pathlib import Path

from runner.backends.cuda.driver import count_gpus
from runner.spec.errors import ConfigError

PYCUDA_REMEDY = "run: python -m runner install-pycuda"


def gpu_expected() -> bool:
    """A GPU with a broken driver, or a Slurm task that was given none, must not quietly get the emulator."""
    count, fault = count_gpus()
    has_card = any(Path("/dev").glob("nvidia[0-9]*"))
    return count > 0 or "SLURM_JOB_ID" in os.environ or (has_card and fault is not None)


def require_gpu(index: int) -> None:
    count, fault = count_gpus()
    if not count:
        cause = fault or "check CUDA_VISIBLE_DEVICES, or the job's GPU request"
        raise ConfigError(f"no NVIDIA GPU is visible ({cause}); backend=emulator runs without one")
    if fault:
        raise ConfigError(f"{fault}; or run with backend=emulator")
    if index >= count:
        raise ConfigError(f"device={index}: there {'is 1 GPU' if count == 1 else f'are {count} GPUs'}, counted from 0")
    if importlib.util.find_spec("pycuda") is None:
        raise ConfigError(f"there is a GPU but no PyCUDA: {PYCUDA_REMEDY}; or run with backend=emulator")
    if not (importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings")):
        raise ConfigError("there is a GPU but no cuda-bindings: pip install cuda-bindings")
