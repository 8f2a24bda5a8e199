"""Theoretical occupancy, for which PyCUDA has no driver call."""

from runner.spec.device import Device

_REGISTER_UNIT = 256
_SHARED_UNIT = 128
_SCHEDULERS = 4


def _rounded_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def occupancy(device: Device, threads: int, registers: int, shared_bytes: int) -> tuple[float, str]:
    """The share of an SM's warps that a launch can fill, given all the shared memory, and what limits it."""
    warps = _rounded_up(threads, 32) // 32
    max_warps = device.max_threads_per_sm // 32
    registers_per_warp = _rounded_up(32 * max(registers, 1), _REGISTER_UNIT)
    # From Ampere on, the driver takes 1 KiB of each block's shared memory for itself.
    shared = _rounded_up(shared_bytes + (1024 if device.cc >= 80 else 0), _SHARED_UNIT)
    blocks = {
        "threads": max_warps // warps,
        "blocks": device.max_blocks_per_sm,
        "registers": device.registers_per_sm // _SCHEDULERS // registers_per_warp * _SCHEDULERS // warps,
        "shared memory": device.shared_bytes_per_sm // max(shared, 1),
    }
    limit = min(blocks, key=blocks.__getitem__)
    return blocks[limit] * warps / max_warps, limit
