from typing import Any

import numpy as np
from numpy.typing import NDArray


def cpu(a: NDArray[Any], b: NDArray[Any]) -> Any:
    return a @ b


def reference(a: NDArray[Any], b: NDArray[Any]) -> Any:
    return cpu(a.astype(np.float64, copy=False), b.astype(np.float64, copy=False))
