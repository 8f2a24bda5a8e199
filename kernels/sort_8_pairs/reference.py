from typing import Any

import numpy as np
from numpy.typing import NDArray


def reference(keys: NDArray[np.uint8], values: NDArray[np.uint32]) -> dict[str, NDArray[Any]]:
    order = np.argsort(keys, kind="stable")
    return {"sorted_keys": keys[order], "sorted_values": values[order]}
