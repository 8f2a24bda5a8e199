from typing import Any

from numpy.typing import NDArray


def reference(a: NDArray[Any]) -> NDArray[Any]:
    a *= 2
    return a
