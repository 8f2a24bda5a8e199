"""The kinds of values that init= can ask for."""

import numpy as np
import pytest

from runner.measure.generators import generate
from runner.spec.dtypes import DType
from runner.spec.plan import Buffer, Generator
from runner.spec.settings import BEYOND_A_RANGE, VALUE_KINDS
from tests.support import plans


def drawn(kind, dtype=DType.FLOAT32, span=None, shape=(2000,)):
    generator = Generator(kind, span)
    return generate(Buffer("x", "in", dtype, shape, generator, generator, None, None), generator, 0)


@pytest.mark.parametrize("dtype", DType)
def test_no_kind_leaves_a_range(dtype):
    fitting = [(0, 1)] + [(2, 7)] * (dtype is not DType.BOOL) + [(-7, -2), (-5, 5)] * (dtype.kind not in "bu")
    for low, high in fitting:
        for kind in set(VALUE_KINDS) - set(BEYOND_A_RANGE):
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


def test_the_kinds_that_no_range_holds():
    assert -8 <= drawn("signed8").min() < -7.9 < 7.9 < drawn("signed8").max() < 8
    assert np.abs(drawn("huge")).max() > 6e4 and np.isfinite(drawn("huge", DType.FLOAT16)).all()
    assert drawn("offset").mean() > 1e4 * drawn("offset").std() > 0
    zeros = drawn("signed_zeros")[drawn("signed_zeros") == 0]
    assert 0 < np.signbit(zeros).sum() < len(zeros) < 2000
    assert 0 < np.isnan(drawn("nan")).sum() < 10 and np.isnan(drawn("nan", shape=(1,))).all()


@pytest.mark.parametrize("shape", [(1,), (2,), (7, 1), (300, 2), (300, 1000)])
def test_masked_rows_may_start_masked_but_keep_a_value(shape):
    rows = drawn("masked", shape=shape).reshape(-1, shape[-1])
    assert np.isfinite(rows).any(axis=1).all()
    assert np.isneginf(rows[0, 0]) == (shape[-1] > 1)


@pytest.mark.parametrize("kind", BEYOND_A_RANGE)
def test_a_range_or_an_integer_type_keeps_those_kinds_out(project, kind):
    inputs = {"x": {"role": "in", "init": {"uniform": [-1, 1]}}, "y": {"role": "inout", "dtype": "int32"}}
    project.kernel(buffers=inputs)
    [plan] = plans("kernel=k", f"init={kind}")
    assert [buffer.init.name for buffer in plan.inputs] == ["uniform", "uniform"]
