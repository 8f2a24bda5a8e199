from typing import Any

import numpy as np
from numpy.typing import NDArray


def cpu(a: NDArray[Any], b: float) -> Any:
    return a * a / b + a / 10


def reference(a: NDArray[Any], b: float) -> Any:
    return cpu(a.astype(np.float64, copy=False), b)
