"""keep=true: saves the arrays that were compared."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from runner.backends.protocol import Array
from runner.spec.errors import Invalid


def save_arrays(folder: Path, got: Mapping[str, Array], expected: Mapping[str, Array]) -> None:
    for kind, arrays in (("got", got), ("expected", expected)):
        for name, array in arrays.items():
            path = folder / f"{name.replace('/', '_')}.{kind}.npy"
            try:
                # The format has no bfloat16; float32 holds each one exactly.
                np.save(path, array.astype(np.float32) if array.dtype.name == "bfloat16" else array)
            except OSError as error:
                raise Invalid(f"keep=true: cannot write {path}: {error}") from None
