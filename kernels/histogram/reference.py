import numpy as np
from numpy.typing import NDArray

# bincount widens its input to 64 bits; a chunk at a time, that stays in the CPU's cache.
CHUNK = 2**16


def reference(keys: NDArray[np.uint8], bins: int) -> NDArray[np.int64]:
    counts = np.zeros(256, np.int64)
    for start in range(0, len(keys), CHUNK):
        counts += np.bincount(keys[start : start + CHUNK], minlength=256)
    # With fewer bins, only the keys' low bits count.
    folded: NDArray[np.int64] = counts.reshape(-1, bins).sum(axis=0)
    return folded
