import numpy as np
from numpy.typing import NDArray


def reference(x: NDArray[np.float32]) -> NDArray[np.float32]:
    x *= 2
    return x
