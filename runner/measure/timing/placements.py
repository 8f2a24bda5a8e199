"""Over how many places in memory a point's samples are spread: where large buffers lie changes a time."""

from runner.measure.timing.sampler import LEAST_IN_A_PART
from runner.spec.hardware.device import Device
from runner.spec.plan import Plan

_MOST = 8
# In sizes of L2. Smaller buffers leave the time to launch latency and the cache.
_LARGE_FROM = 4
_SHARE_OF_FREE_MEMORY = 0.25
# Each placement costs a setup and a few passes more.
_SLOWEST_PASS_S, _SLOWEST_SETUP_S = 0.1, 1.0


def placement_count(plan: Plan, device: Device, pass_s: float, setup_s: float) -> int:
    nbytes = sum(buffer.nbytes for buffer in plan.buffers.values() if not buffer.symbol)
    if not 0 < _LARGE_FROM * device.l2_bytes <= nbytes or pass_s > _SLOWEST_PASS_S or setup_s > _SLOWEST_SETUP_S:
        return 1
    count = min(int(_SHARE_OF_FREE_MEMORY * device.free_bytes / nbytes), _MOST)
    if isinstance(plan.settings.samples, int):
        count = min(count, plan.settings.samples // LEAST_IN_A_PART)
    return max(count, 1)
