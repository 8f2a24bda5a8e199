"""As people write them: some in their inputs' own precision."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def leaky_relu(x: Array) -> Any:
    return np.where(x > 0, x, 0.01 * x)


def activations(x: Array) -> dict[str, Any]:
    wide = x.astype(np.float64)
    gelu = wide / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (wide + 0.044715 * wide**3)))
    return {"sigmoid": 1 / (1 + np.exp(-x)), "softplus": np.logaddexp(0, wide), "gelu": gelu}


def softmax(x: Array) -> Any:
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def layer_norm(x: Array) -> Any:
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)


def argmax(x: Array) -> dict[str, Any]:
    return {"best": x.max(axis=1), "place": x.argmax(axis=1)}


def row_mean(x: Array) -> Any:
    return x.mean(axis=1, dtype=np.float64)


def matmul(a: Array, b: Array) -> Any:
    return a @ b


def blur(x: Array, rows: int, cols: int) -> Any:
    padded = np.pad(x, 1, mode="edge")
    return sum(padded[down : down + rows, right : right + cols] for down in range(3) for right in range(3)) / 9


def scan(x: Array) -> Any:
    return np.cumsum(x, dtype=np.int64)


def byte_counts(keys: Array) -> Any:
    return np.bincount(keys, minlength=256)


def magnitude(x: Array) -> Any:
    return np.abs(x.astype(np.int64))


def add_bias(x: Array, bias: Array) -> Any:
    return x + bias
