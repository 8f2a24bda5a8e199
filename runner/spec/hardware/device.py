"""What a plan needs to know of the machine that will run it."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from runner.spec.errors import ConfigError
from runner.spec.hardware.architectures import arch_of, cc_of, limits_of

BackendName = Literal["cuda", "emulator"]

_WITH_FAST_FP64 = (60, 70, 80, 90, 100)
# These have the H100's compute capability, and a sixtieth of its FP64.
_CUT_DOWN = re.compile(r"\bH(20|800)\b")


@dataclass(frozen=True)
class Target:
    """What a compile is for. `driver_major` is the newest CUDA that the driver takes; the emulator has none."""

    cc: int
    driver_major: int | None = None


@dataclass(frozen=True)
class Device:
    backend: BackendName
    name: str
    cc: int
    sm_count: int
    memory_bytes: int
    free_bytes: int
    host_free_bytes: int
    max_shared_bytes: int
    shared_bytes_per_sm: int = 0
    max_threads_per_sm: int = 0
    max_blocks_per_sm: int = 0
    registers_per_sm: int = 0
    l2_bytes: int = 0
    sm_clock_mhz: float = 0
    memory_clock_mhz: float = 0
    bus_bits: int = 0
    driver: str | None = None
    # The same in every process, unlike an index, which CUDA_VISIBLE_DEVICES changes.
    uuid: str | None = None
    # How many devices its backend has.
    count: int = 1
    driver_major: int | None = None
    # It has no memory but the host's, as a Jetson.
    is_integrated: bool = False
    # Only one process at a time may open it.
    is_exclusive: bool = False
    fp32_to_fp64_ratio: int = 2
    max_threads: int = 1024
    max_block: tuple[int, int, int] = (1024, 1024, 64)
    max_grid: tuple[int, int, int] = (2**31 - 1, 65535, 65535)

    @property
    def is_gpu(self) -> bool:
        return self.backend == "cuda"

    @property
    def target(self) -> Target:
        return Target(self.cc, self.driver_major)

    def standing_for(self, arch: str | None) -> "Device":
        if arch in (None, arch_of(self.cc)):
            return self
        if self.is_gpu:
            remedy = "leave it out, or add backend=emulator"
            raise ConfigError(f"arch={arch}: the {self.name} is {arch_of(self.cc)}, and runs nothing else; {remedy}")
        limits: dict[str, Any] = limits_of(cc_of(str(arch)))
        return replace(self, **limits)

    @property
    def model(self) -> tuple[str, int, int]:
        """Devices of one model take the same plans and binaries."""
        return self.name, self.cc, self.sm_count

    @property
    def has_fast_fp64(self) -> bool:
        return self.cc in _WITH_FAST_FP64 and self.fp32_to_fp64_ratio <= 4 and not _CUT_DOWN.search(self.name)

    @property
    def peak_gbps(self) -> float | None:
        """None where it is not known: an integrated GPU's attributes do not describe its memory."""
        return None if self.is_integrated else 2 * self.memory_clock_mhz * self.bus_bits / 8 / 1e3 or None
