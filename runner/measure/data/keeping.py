"""keep=true: saves the arrays that were compared."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from runner.backends.protocol import Array
from runner.spec.dtypes import NOT_IN_NUMPY
from runner.spec.errors import Invalid


def save_arrays(folder: Path, got: Mapping[str, Array], expected: Mapping[str, Array]) -> None:
    for kind, arrays in (("got", got), ("expected", expected)):
        for name, array in arrays.items():
            path = folder / f"{name.replace('/', '_')}.{kind}.npy"
            try:
                # The format has only NumPy's own types; float32 holds each value of the others exactly.
                np.save(path, array.astype(np.float32) if array.dtype.name in NOT_IN_NUMPY else array)
            except OSError as error:
                raise Invalid(f"keep=true: cannot write {path}: {error}") from None
