from typing import Any

import numpy as np
from numpy.typing import NDArray


def cpu(signal: NDArray[Any]) -> NDArray[Any]:
    return np.fft.ifftn(np.fft.fftn(signal))


def reference(signal: NDArray[Any]) -> dict[str, NDArray[Any]]:
    wide = signal.astype(np.complex128, copy=False)
    # cuFFT does not normalise, so there and back multiplies by the size.
    return {"spectrum": np.fft.fftn(wide), "round_trip": wide * wide.size}
