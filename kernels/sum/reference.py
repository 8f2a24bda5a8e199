from typing import Any

import numpy as np
from numpy.typing import NDArray


def cpu(x: NDArray[Any], acc: np.dtype[Any]) -> Any:
    return x.sum(dtype=acc)


def reference(x: NDArray[Any]) -> Any:
    return x.sum(dtype=np.int64 if x.dtype.kind == "i" else np.float64)
