"""Theoretical occupancy, from cuda_occupancy.h: PyCUDA cannot ask the driver, and the emulator has none."""

import ctypes
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

from runner.backends.protocol import Resources
from runner.spec.hardware.device import Device
from runner.spec.units import Shape
from runner.toolchain.binary import Usage
from runner.toolchain.cache import cached
from runner.toolchain.compilers import require_host_compiler

_SOURCE, _LIBRARY = Path(__file__).with_suffix(".cpp"), "occupancy.so"
_REGISTER_UNIT = 256
_SCHEDULERS = 4
# In the header's own numbers.
_CACHE_CONFIGS = {"PREFER_NONE": 0, "PREFER_SHARED": 1, "PREFER_L1": 2, "PREFER_EQUAL": 3}
_LIMITS = {"threads": 0x01, "blocks": 0x08, "registers": 0x02, "shared memory": 0x04, "barriers": 0x10}


def compile_calculator(headers: Path) -> Path:
    compiler = require_host_compiler()

    def compile_into(folder: Path) -> list[Path]:
        compiler.run([str(_SOURCE), f"-I{headers}", "-shared", "-fPIC", "-o", _LIBRARY], folder)
        return [_SOURCE, headers / "cuda_occupancy.h"]

    return cached([str(compiler.path), compiler.version, str(_SOURCE), str(headers)], compile_into)[0] / _LIBRARY


@cache
def _calculator(headers: Path) -> Callable[..., int]:
    return ctypes.CDLL(str(compile_calculator(headers))).resident_blocks


def most_threads(device: Device, registers: int) -> int:
    """In one block."""
    registers_per_warp = -(-32 * max(registers, 1) // _REGISTER_UNIT) * _REGISTER_UNIT
    warps = device.registers_per_sm // _SCHEDULERS // registers_per_warp * _SCHEDULERS
    return min(32 * warps, device.max_threads)


def resident_blocks(
    device: Device, headers: Path, usage: Usage, threads: int, dynamic_bytes: int, cache_config: str = "PREFER_NONE"
) -> tuple[int, str | None]:
    """On one SM, and what limits them: None if the header cannot say."""
    gpu = device.max_threads_per_sm, device.registers_per_sm, device.shared_bytes_per_sm, device.max_shared_bytes
    launch = threads, usage.registers, usage.shared_bytes + dynamic_bytes, usage.barriers, _CACHE_CONFIGS[cache_config]
    question, limits = (ctypes.c_int * 10)(device.cc, *gpu, *launch), ctypes.c_uint()
    blocks = _calculator(headers)(question, ctypes.byref(limits))
    return max(blocks, 0), next((name for name, bit in _LIMITS.items() if limits.value & bit), None)


def resources_of(
    device: Device, headers: Path, usage: Usage, block: Shape, dynamic_bytes: int, cache_config: str = "PREFER_NONE"
) -> Resources:
    threads = math.prod(block)
    blocks, limit = resident_blocks(device, headers, usage, threads, dynamic_bytes, cache_config)
    share = blocks * math.ceil(threads / 32) * 32 / device.max_threads_per_sm if limit else None
    return Resources(usage.registers, usage.shared_bytes + dynamic_bytes, usage.spilled_bytes, share, limit)
