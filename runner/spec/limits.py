"""Refuses what the device or the host cannot take, before anything is allocated."""

import math
from collections.abc import Iterable

from runner.spec.errors import Invalid, Skipped
from runner.spec.hardware.device import Device
from runner.spec.plan import Buffer, LaunchConfig, Plan
from runner.spec.settings import Settings
from runner.spec.units import Shape, format_bytes, format_shape, padded, trimmed

# Copies of a buffer that a point holds. On the device: the buffer, the original input, the expected output.
_DEVICE_COPIES = {"in": 2, "inout": 3, "out": 2, "scratch": 1}
# On the host: the input, the reference's own copy of it, the expected output and the download.
_HOST_COPIES = {"in": 2, "inout": 4, "out": 2, "scratch": 0}
# Of the free memory. The rest is for further placements, a reference's temporaries and what calls allocate.
_SHARE_FOR_DRAWS = 0.6


def check_block(block: Shape, device: Device) -> None:
    if (threads := math.prod(block)) > device.max_threads:
        raise Skipped(f"a block of {threads:,} threads is over the device's limit of {device.max_threads}")
    _check_extents("block", block, device.max_block)


def check_launch(launch: LaunchConfig, device: Device) -> None:
    check_block(launch.block, device)
    _check_extents("grid", launch.grid, device.max_grid)
    _check_shared(launch, 0, device)
    check_cluster(launch, (), device)


def check_cluster(launch: LaunchConfig, own: Shape, device: Device) -> None:
    """`own` is the kernel's __cluster_dims__, if it has any."""
    cluster = launch.cluster or own or (1,)
    if own and padded(own) != padded(cluster):
        raise Invalid(
            f"{launch.name} has __cluster_dims__ of {format_shape(trimmed(own))}, not {format_shape(cluster)}"
        )
    if (blocks := math.prod(cluster)) > most_in_a_cluster(device):
        limit = f"the device's limit of {most_in_a_cluster(device)}" if device.cc >= 90 else "any GPU before sm_90"
        raise Skipped(f"a cluster of {blocks} blocks is beyond {limit}")
    if any(extent % blocks for extent, blocks in zip(padded(launch.grid), padded(cluster), strict=True)):
        grid = format_shape(launch.grid)
        raise Invalid(
            f"{launch.name}: a grid of {grid} is no whole number of its clusters of {format_shape(trimmed(cluster))}"
        )


def most_in_a_cluster(device: Device) -> int:
    return 16 if device.cc >= 90 else 1


def check_resident(launch: LaunchConfig, most_blocks: int, device: Device) -> None:
    if (blocks := math.prod(launch.grid)) > most_blocks:
        raise Skipped(
            f"{launch.name} is cooperative, so its {blocks:,} blocks must all be resident, "
            f"and at most {most_blocks:,} can be on these {device.sm_count} SMs; size its grid by sm_count"
        )


def check_kernel(launch: LaunchConfig, registers: int, most_threads: int, static_bytes: int, device: Device) -> None:
    """The limits that only the compiled kernel knows."""
    if (threads := math.prod(launch.block)) > most_threads:
        raise Skipped(
            f"a block of {threads} threads is over {launch.name}'s limit of {most_threads}, "
            f"which its {registers} registers a thread or its __launch_bounds__ set"
        )
    _check_shared(launch, static_bytes, device)


def _check_shared(launch: LaunchConfig, static_bytes: int, device: Device) -> None:
    if (needed := launch.shared + static_bytes) > device.max_shared_bytes:
        raise Skipped(
            f"{launch.name} needs {format_bytes(needed)} of shared memory ({needed:,} bytes), "
            f"over the device's limit of {format_bytes(device.max_shared_bytes)} a block"
        )


def _check_extents(what: str, shape: Shape, limits: tuple[int, int, int]) -> None:
    for axis, extent, limit in zip("xyz", padded(shape), limits, strict=True):
        if extent > limit:
            raise Skipped(f"{what} {format_shape(shape)} is over the device's limit of {limit} in {axis}")


def _bytes_needed(buffers: Iterable[Buffer], settings: Settings, device: Device) -> tuple[int, int]:
    """On the device, and on the host."""
    on_device = on_host = 0
    for buffer in buffers:
        role = "in" if buffer.role == "scratch" and buffer.init else buffer.role
        on_host += buffer.nbytes * (_HOST_COPIES[role] + (not device.is_gpu))
        on_device += buffer.nbytes * (_DEVICE_COPIES[role] - (buffer.is_output and not settings.verify))
    if device.is_integrated:
        return 0, on_host + on_device
    return on_device if device.is_gpu else 0, on_host


def check_memory(buffers: Iterable[Buffer], settings: Settings, device: Device) -> None:
    on_device, on_host = _bytes_needed(buffers, settings, device)
    _check_fits("device", on_device, device.free_bytes)
    _check_fits("the host's and device's one" if device.is_integrated else "host", on_host, device.host_free_bytes)


def has_room_for_more_cases(plan: Plan, device: Device, count: int) -> bool:
    on_device, on_host = _bytes_needed(plan.buffers.values(), plan.settings, device)
    inputs, outputs = (sum(buffer.nbytes for buffer in buffers) for buffers in (plan.inputs, plan.outputs))
    # A float's reference may be in double precision.
    widened = sum(
        buffer.nbytes * (1 if buffer.dtype.is_integer else 8 // buffer.dtype.real.itemsize) for buffer in plan.outputs
    )
    more = count * (inputs + widened) + widened - outputs
    if device.is_integrated:
        return on_host + 2 * more <= _SHARE_FOR_DRAWS * device.host_free_bytes
    fits_device = not device.is_gpu or on_device + more <= _SHARE_FOR_DRAWS * device.free_bytes
    return fits_device and on_host + more <= _SHARE_FOR_DRAWS * device.host_free_bytes


def _check_fits(where: str, needed: int, free: int) -> None:
    if needed > free:
        raise Skipped(
            f"needs {format_bytes(needed)} of {where} memory, counting the copies that verify it, "
            f"and {format_bytes(free)} is free"
        )
