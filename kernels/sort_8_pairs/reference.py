import numpy as np
from numpy.typing import NDArray

# One argsort of everything takes several times as long, as its gathers miss the CPU's cache.
_CHUNK = 2**19


def reference(keys: NDArray[np.uint8], values: NDArray[np.uint32]) -> dict[str, NDArray[np.integer]]:
    runs_of_key: list[list[NDArray[np.uint32]]] = [[] for _ in range(256)]
    for start in range(0, len(keys), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        order = np.argsort(keys[chunk], kind="stable")
        starts = np.searchsorted(keys[chunk], np.arange(1, 256, dtype=np.uint8), sorter=order)
        for runs, run in zip(runs_of_key, np.split(values[chunk][order], starts), strict=True):
            runs.append(run)
    return {
        "sorted_keys": np.sort(keys, kind="stable"),
        "sorted_values": np.concatenate([run for runs in runs_of_key for run in runs]),
    }
