"""The rule of a match. On a GPU each case also goes to the device's comparer, which must agree with the host's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from runner.backends.protocol import Comparison
from runner.backends.selection import open_backend
from runner.measure.verify import compare as host
from runner.measure.verify.compare import Target, peak_and_rms
from runner.spec.dtypes import DTYPE_NAMES, DType
from runner.spec.plan import Tolerance

lengths = st.integers(1, 50)
scales = st.sampled_from([1e-300, 1e-30, 1e-6, 1.0, 1e30, 1e300])
moderate = arrays(np.float64, lengths, elements=st.floats(0.5, 2) | st.floats(-2, -0.5))


@pytest.fixture(scope="module", params=["host", pytest.param("device", marks=pytest.mark.gpu)])
def compare(request):
    if request.param == "host":
        yield host.compare
        return
    gpu = open_backend("cuda", 0)

    def compare_on_both(got, target):
        deviation, mismatch = host.compare(got, target)
        sides = [(gpu.memory.mirror(array), DTYPE_NAMES[array.dtype.name]) for array in (got, target.values)]
        found = gpu.comparer.compare([Comparison(*sides[0], *sides[1], target.rtol, target.atol)])
        assert (found is None) == (mismatch is not None)
        if found:
            assert vars(found[0]) == pytest.approx(vars(deviation))
        return deviation, mismatch

    yield compare_on_both
    pytest.importorskip("pycuda.driver").Context.pop()


def by_default(expected):
    return Target.of(expected, Tolerance.default_for(DType.FLOAT64), *peak_and_rms(expected))


@given(arrays(np.float64, lengths))
def test_any_array_matches_itself(compare, values):
    assert compare(values.copy(), by_default(values))[1] is None


@given(moderate, scales)
def test_rounding_passes_and_zeros_do_not_at_any_scale(compare, values, scale):
    target = by_default(values * scale)
    assert compare(values * scale * (1 + 1e-13), target)[1] is None
    assert compare(np.zeros_like(values), target)[1].count == len(values)
    assert not target.passes_zeros


@given(moderate, scales, st.data(), st.sampled_from([np.nan, np.inf, -1, 1 + 1e-10]))
def test_one_bad_value_is_found_where_it_is(compare, values, scale, data, factor):
    index, got = data.draw(st.integers(0, len(values) - 1)), values * scale
    got[index] *= factor
    mismatch = compare(got, by_default(values * scale))[1]
    assert (mismatch.count, mismatch.first, mismatch.last) == (1, index, index)


@given(st.sampled_from(["int8", "uint32", "int64", "uint64"]), st.data())
def test_integers_match_only_when_equal(compare, dtype, data):
    got, expected = (data.draw(arrays(dtype, 8)) for _ in range(2))
    mismatch = compare(got, Target(expected))[1]
    assert (mismatch.count if mismatch else 0) == np.count_nonzero(got != expected)


@given(arrays(np.float64, 8), arrays(np.float64, 8, elements=st.floats(-1e9, 1e9)), st.floats(0, 1), st.floats(0, 1))
def test_a_stated_tolerance_is_numpys_rule(compare, got, expected, rtol, atol):
    mismatch = compare(got, Target(expected, rtol, atol))[1]
    assert (mismatch.count if mismatch else 0) == np.count_nonzero(~np.isclose(got, expected, rtol, atol))


def test_mismatches_are_counted_across_chunks(compare):
    got = np.ones(200_000)
    got[[70_000, 199_999]] = 3
    errors, mismatch = compare(got, Target(np.ones(200_000)))
    assert (mismatch.count, mismatch.first, mismatch.last) == (2, 70_000, 199_999)
    assert (errors.max_abs, errors.sum_rel) == pytest.approx((2, 4))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("wide", [False, True])
@settings(max_examples=15)
@given(st.integers(1, 300_000), st.integers(0, 2**32))
def test_each_float_type_against_its_own_or_a_wider_reference(compare, dtype, wide, count, seed):
    rng, dtype = np.random.default_rng(seed), DType(dtype)
    exact = rng.uniform(1, 2, count) * (1 + 1j if dtype.kind == "c" else 1)
    got = exact.astype(dtype.numpy)
    target = Target(exact if wide else got.copy(), rtol=1e-2)
    assert compare(got, target)[1] is None
    got[index := rng.integers(count)] *= 1.03
    assert compare(got, target)[1] == host.Mismatch(1, index, index)
