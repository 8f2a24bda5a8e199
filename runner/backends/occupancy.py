"""Theoretical occupancy, for which PyCUDA has no driver call."""

from runner.spec.hardware.device import Device

_REGISTER_UNIT = 256
_SHARED_UNIT = 128
_SCHEDULERS = 4


def _rounded_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def _warps_by_registers(device: Device, registers: int) -> int:
    registers_per_warp = _rounded_up(32 * max(registers, 1), _REGISTER_UNIT)
    return device.registers_per_sm // _SCHEDULERS // registers_per_warp * _SCHEDULERS


def most_threads(device: Device, registers: int) -> int:
    """In one block."""
    return min(32 * _warps_by_registers(device, registers), device.max_threads)


def resident_blocks(device: Device, threads: int, registers: int, shared_bytes: int) -> tuple[int, str]:
    """On one SM, given all its shared memory, and what limits them."""
    warps = _rounded_up(threads, 32) // 32
    # From Ampere on, the driver takes 1 KiB of each block's shared memory for itself.
    shared = _rounded_up(shared_bytes + (1024 if device.cc >= 80 else 0), _SHARED_UNIT)
    blocks = {
        "threads": device.max_threads_per_sm // 32 // warps,
        "blocks": device.max_blocks_per_sm,
        "registers": _warps_by_registers(device, registers) // warps,
        "shared memory": device.shared_bytes_per_sm // max(shared, 1),
    }
    limit = min(blocks, key=blocks.__getitem__)
    return blocks[limit], limit


def occupancy(device: Device, threads: int, registers: int, shared_bytes: int) -> tuple[float, str]:
    """The share of an SM's warps that a launch can fill, and what limits it."""
    blocks, limit = resident_blocks(device, threads, registers, shared_bytes)
    return blocks * _rounded_up(threads, 32) / device.max_threads_per_sm, limit
