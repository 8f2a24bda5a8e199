import numpy as np
from numpy.typing import NDArray

# bincount widens its input to 64 bits; a chunk at a time, that stays in the CPU's cache.
CHUNK = 2**19


def reference(keys: NDArray[np.uint8]) -> NDArray[np.int32]:
    """A counting sort, faster than NumPy's own. It counts the keys two at a time."""
    even = len(keys) // 2 * 2
    pairs, pair_counts = keys[:even].view(np.uint16), np.zeros(2**16, np.int64)
    for start in range(0, len(pairs), CHUNK):
        pair_counts += np.bincount(pairs[start : start + CHUNK], minlength=2**16)
    table = pair_counts.reshape(256, 256)
    counts = table.sum(axis=0) + table.sum(axis=1) + np.bincount(keys[even:], minlength=256)
    result = np.empty(len(keys), np.int32)
    for key, run in enumerate(np.split(result, counts.cumsum()[:-1])):
        run[:] = key
    return result
