"""The settings of the context that a host function can change, and that later points would inherit."""

from collections.abc import Callable
from functools import partial
from typing import Any

from runner.backends.cuda.bindings import api, optional

_LIMITS = "STACK_SIZE PRINTF_FIFO_SIZE MALLOC_HEAP_SIZE DEV_RUNTIME_SYNC_DEPTH DEV_RUNTIME_PENDING_LAUNCH_COUNT "
_LIMITS += "MAX_L2_FETCH_GRANULARITY PERSISTING_L2_CACHE_SIZE"
_ACCESS_POLICY = api.CUstreamAttrID.CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW

# How to read one, and how to set it.
_Setting = tuple[Callable[..., Any], Callable[..., Any]]


def _settings() -> list[_Setting]:
    settings: list[_Setting] = [(api.cuCtxGetCacheConfig, api.cuCtxSetCacheConfig)]
    for limit in (getattr(api.CUlimit, f"CU_LIMIT_{name}") for name in _LIMITS.split()):
        settings.append((partial(api.cuCtxGetLimit, limit), partial(api.cuCtxSetLimit, limit)))
    if (pool := optional(api.cuDeviceGetDefaultMemPool, optional(api.cuCtxGetDevice))) is not None:
        kept = pool, api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        settings.append((partial(api.cuMemPoolGetAttribute, *kept), partial(api.cuMemPoolSetAttribute, *kept)))
    return settings


class ContextState:
    """As it is when this is made."""

    def __init__(self) -> None:
        self._saved = [(read, write, value) for read, write in _settings() if (value := optional(read)) is not None]

    def restore(self) -> bool:
        """False if the driver refuses, as it does for a heap or a printf buffer that has been used."""
        # The default stream is the only one that outlives a point.
        optional(api.cuStreamSetAttribute, 0, _ACCESS_POLICY, api.CUstreamAttrValue())
        changed = [(read, write, value) for read, write, value in self._saved if int(optional(read)) != int(value)]
        for _, write, value in changed:
            optional(write, value)
        return all(int(optional(read)) == int(value) for read, _, value in changed)


def has_access_policy(stream: int) -> bool:
    value = optional(api.cuStreamGetAttribute, stream, _ACCESS_POLICY)
    return value is not None and value.accessPolicyWindow.num_bytes > 0


def release_persisting_lines() -> None:
    optional(api.cuCtxResetPersistingL2Cache)
