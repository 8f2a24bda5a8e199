import numpy as np
from numpy.typing import NDArray


def reference(a: NDArray[np.int32], s: int) -> NDArray[np.int32]:
    a += s
    return a
