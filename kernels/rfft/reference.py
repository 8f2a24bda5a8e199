from typing import Any

import numpy as np
from numpy.typing import NDArray


def cpu(signal: NDArray[Any]) -> NDArray[Any]:
    return np.fft.irfftn(np.fft.rfftn(signal), signal.shape, range(signal.ndim))


def reference(signal: NDArray[Any]) -> dict[str, NDArray[Any]]:
    wide = signal.astype(np.float64, copy=False)
    # cuFFT does not normalise, so there and back multiplies by the size.
    return {"spectrum": np.fft.rfftn(wide), "round_trip": wide * wide.size}
