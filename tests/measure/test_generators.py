"""The kinds of values that init= can ask for."""

import numpy as np
import pytest

from runner.measure.generators import generate
from runner.spec.dtypes import DType
from runner.spec.plan import Buffer, Generator
from runner.spec.settings import VALUE_KINDS
from tests.support import plans


def drawn(kind, dtype=DType.FLOAT32, span=None):
    generator = Generator(kind, span)
    return generate(Buffer("x", "in", dtype, (2000,), generator, generator, None, None), generator, 0)


@pytest.mark.parametrize("dtype", DType)
def test_no_kind_leaves_a_range(dtype):
    fitting = [(0, 1)] + [(2, 7)] * (dtype is not DType.BOOL) + [(-7, -2), (-5, 5)] * (dtype.kind not in "bu")
    for low, high in fitting:
        for kind in VALUE_KINDS:
            values = drawn(kind, dtype, (low, high)).view(dtype.real.numpy).astype(float)
            assert low <= values.min() and values.max() < high, (kind, low, high)


def test_each_kind_is_what_its_name_says():
    assert drawn("negative").max() < 0 and drawn("negative", DType.INT16).max() < 0
    assert drawn("signed").min() < -0.9 < 0.9 < drawn("signed").max()
    assert drawn("large").max() > 710 and drawn("large_negative").min() < -710
    assert 89 < drawn("large", DType.FLOAT16).max() < 256
    assert 0 < drawn("tiny").max() < 1e-6 and set(drawn("tiny", DType.UINT8)) == {0, 1, 2, 3}
    assert len(np.unique(drawn("equal"))) == 1
    assert set(drawn("extremes", DType.INT64).tolist()) == {-(2**63), -1, 0, 2**63 - 1}
    assert set(drawn("extremes", DType.UINT32, (3, 9))) == {3, 8}


def test_a_kind_leaves_an_order_and_a_pattern(project):
    inputs = {"x": {"role": "in", "init": "sorted"}, "y": {"role": "inout", "init": "zeros"}}
    project.kernel(buffers=inputs)
    [plan] = plans("kernel=k", "init=negative")
    x, y = (generate(buffer, buffer.init, 0) for buffer in plan.inputs)
    assert x.max() < 0 and (np.diff(x) >= 0).all() and not y.any()
