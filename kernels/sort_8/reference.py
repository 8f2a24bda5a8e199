import numpy as np
from numpy.typing import NDArray


def reference(keys: NDArray[np.uint8]) -> NDArray[np.int32]:
    # On bytes "stable" is a radix sort, over ten times as fast as NumPy's default.
    keys.sort(kind="stable")
    return keys.astype(np.int32)
