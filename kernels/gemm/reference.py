from typing import Any

import numpy as np
from numpy.typing import NDArray


def cpu(a: NDArray[Any], b: NDArray[Any]) -> Any:
    # NumPy has no BLAS for 16-bit types, and would take minutes over a large product.
    wide = np.float32 if a.itemsize < 4 else a.dtype
    return a.astype(wide, copy=False) @ b.astype(wide, copy=False)


def reference(a: NDArray[Any], b: NDArray[Any]) -> Any:
    return cpu(a.astype(np.float64, copy=False), b.astype(np.float64, copy=False))
