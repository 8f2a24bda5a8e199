from typing import Any

from numpy.typing import NDArray


def reference(a: NDArray[Any]) -> NDArray[Any]:
    return a.copy()
