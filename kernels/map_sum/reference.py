from typing import Any

import numpy as np
from numpy.typing import NDArray


def cpu(a: NDArray[Any]) -> Any:
    return (a * a / 2 + a / 10).sum()


def reference(a: NDArray[Any]) -> Any:
    return cpu(a.astype(np.float64, copy=False))
