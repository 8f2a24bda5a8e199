"""Fills a large array on several cores: most of the time goes to page faults, which threads take side by side."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from runner.backends.host import usable_cores
from runner.backends.protocol import Array

# Generated values depend on it, as each chunk has a random stream of its own.
CHUNK = 2**20
_MOST_THREADS = 16


def fill_in_chunks(count: int, fill: Callable[[slice], object]) -> None:
    chunks = [slice(start, start + CHUNK) for start in range(0, count, CHUNK)]
    if len(chunks) <= 1:
        fill(slice(0, count))
        return
    with ThreadPoolExecutor(min(len(chunks), usable_cores(), _MOST_THREADS)) as threads:
        list(threads.map(fill, chunks))


def copy_of(array: Array) -> Array:
    copy = np.empty(array.shape, array.dtype)
    source, target = array.reshape(-1), copy.reshape(-1)
    fill_in_chunks(array.size, lambda chunk: np.copyto(target[chunk], source[chunk]))
    return copy
