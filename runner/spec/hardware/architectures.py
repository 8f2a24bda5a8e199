"""The GPUs that the emulator can stand for, with the limits of NVIDIA's programming guide."""

import re

DEFAULT_CC = 90
# By compute capability: KiB of shared memory a block and an SM, then an SM's threads and blocks.
_LIMITS = {
    75: (64, 64, 1024, 16),
    80: (163, 164, 2048, 32),
    86: (99, 100, 1536, 16),
    87: (163, 164, 1536, 16),
    88: (99, 100, 1536, 16),
    89: (99, 100, 1536, 24),
    90: (227, 228, 2048, 32),
    100: (227, 228, 2048, 32),
    103: (227, 228, 2048, 32),
    110: (227, 228, 1536, 24),
    120: (99, 100, 1536, 24),
    121: (99, 100, 1536, 24),
}
# The first CUDA that the runner can use for each.
_SINCE = {87: 11.4, 88: 13.0, 89: 11.8, 90: 12.0, 100: 12.8, 103: 12.9, 110: 13.0, 120: 12.8, 121: 12.9}
_OLDEST_CUDA = 11.2


def cuda_releases_for(cc: int) -> tuple[float | None, int | None]:
    """The first release that compiles for it, if that is known, and the last major one, if it has been dropped."""
    return _SINCE.get(cc, _OLDEST_CUDA if cc < min(_SINCE) else None), 12 if cc < 75 else None


def arch_of(cc: int) -> str:
    return f"sm_{cc}"


ARCHS = list(map(arch_of, _LIMITS))


def cc_of(arch: str) -> int:
    return int(arch.removeprefix("sm_"))


def parse_arch(value: object) -> str:
    """Also 90, 9.0, sm90, sm_90a and compute_90."""
    match = re.fullmatch(r"(?:sm|compute)?_?(\d+)\.?(\d)[af]?", str(value).strip().lower())
    if not match or int(match[1] + match[2]) not in _LIMITS:
        raise ValueError(f"choose from {', '.join(ARCHS)}")
    return arch_of(int(match[1] + match[2]))


def limits_of(cc: int) -> dict[str, int]:
    """As fields of a Device."""
    block_kib, sm_kib, threads, blocks = _LIMITS[cc]
    return {
        "cc": cc,
        "max_shared_bytes": 1024 * block_kib,
        "shared_bytes_per_sm": 1024 * sm_kib,
        "max_threads_per_sm": threads,
        "max_blocks_per_sm": blocks,
        "registers_per_sm": 65536,
    }
