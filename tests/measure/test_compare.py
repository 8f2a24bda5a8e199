"""The rule of a match. On a GPU each case also goes to the device's comparer, which must agree with the host's."""

import gc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from runner.backends.protocol import Allowance, Comparison
from runner.backends.selection import open_backend
from runner.measure.verify import compare as host
from runner.measure.verify.compare import Expected
from runner.measure.verify.tolerance import ErrorBound, Rule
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
        found = gpu.comparer.compare([Comparison(*sides[0], *sides[1], target.allowance)])()
        assert (found is None) == (mismatch is not None)
        if found:
            assert vars(found[0]) == pytest.approx(vars(deviation))
        return deviation, mismatch

    yield compare_on_both
    # Its memory can be freed only while the context is current.
    gpu = None
    gc.collect()
    pytest.importorskip("pycuda.driver").Context.pop()


def by_default(expected):
    return ErrorBound.of(expected, DType.FLOAT64, Rule(Tolerance.default_for(DType.FLOAT64), False)).strict


@given(arrays(np.float64, lengths))
def test_any_array_matches_itself(compare, values):
    assert compare(values.copy(), by_default(values))[1] is None


@given(moderate, scales)
def test_rounding_passes_and_zeros_do_not_at_any_scale(compare, values, scale):
    target = by_default(values * scale)
    assert compare(values * scale * (1 + 1e-13), target)[1] is None
    assert compare(np.zeros_like(values), target)[1].count == len(values)


@given(moderate, scales, st.data(), st.sampled_from([np.nan, np.inf, -1, 1 + 1e-10]))
def test_one_bad_value_is_found_where_it_is(compare, values, scale, data, factor):
    index, got = data.draw(st.integers(0, len(values) - 1)), values * scale
    got[index] *= factor
    mismatch = compare(got, by_default(values * scale))[1]
    assert (mismatch.count, mismatch.first, mismatch.last) == (1, index, index)


@given(st.sampled_from(["int8", "uint32", "int64", "uint64"]), st.data())
def test_integers_match_only_when_equal(compare, dtype, data):
    got, expected = (data.draw(arrays(dtype, 8)) for _ in range(2))
    mismatch = compare(got, Expected(expected))[1]
    assert (mismatch.count if mismatch else 0) == np.count_nonzero(got != expected)


@given(arrays(np.float64, 8), arrays(np.float64, 8, elements=st.floats(-1e9, 1e9)), st.floats(0, 1), st.floats(0, 1))
def test_a_stated_tolerance_is_numpys_rule(compare, got, expected, rtol, atol):
    mismatch = compare(got, Expected(expected, Allowance(rtol, atol, atol)))[1]
    assert (mismatch.count if mismatch else 0) == np.count_nonzero(~np.isclose(got, expected, rtol, atol))


def test_mismatches_are_counted_across_chunks(compare):
    got = np.ones(200_000)
    got[[70_000, 199_999]] = 3
    errors, mismatch = compare(got, Expected(np.ones(200_000)))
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
    target = Expected(exact if wide else got.copy(), Allowance(rtol=1e-2))
    assert compare(got, target)[1] is None
    got[index := rng.integers(count)] *= 1.03
    assert compare(got, target)[1] == host.Mismatch(1, index, index)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex64"])
@given(
    st.integers(0, 2**32), st.sampled_from([Tolerance(rtol=1e-30), Tolerance(atol=1e-300), Tolerance(1e-4, 0, 1e-4)])
)
@settings(max_examples=15)
def test_a_correctly_rounded_result_matches_from_underflow_to_overflow(compare, dtype, seed, tolerance):
    rng, dtype = np.random.default_rng(seed), DType(dtype)
    least, most = np.log2(float(dtype.floats.smallest_subnormal)), np.log2(float(dtype.floats.max))
    parts = rng.choice([-1, 1], 2000) * np.exp2(rng.uniform(least - 4, most + 4, 2000))
    exact = parts.view(np.complex128) if dtype.kind == "c" else parts
    target = ErrorBound.of(exact, dtype, Rule(tolerance, True)).strict
    with np.errstate(over="ignore"):
        got = exact.astype(dtype.numpy)
    assert np.isinf(got).any() and compare(got, target)[1] is None
    got[index := np.argmin(np.abs(np.abs(exact) - 1))] = np.inf
    overflowed = np.argmax(np.abs(exact))
    got[overflowed] = -got[overflowed]
    assert compare(got, target)[1] == host.Mismatch(2, *sorted([index, overflowed]))


@pytest.mark.parametrize("dtype", [DType.FLOAT8_E4M3, DType.FLOAT8_E5M2])
def test_each_float8_matches_only_its_own_value(compare, dtype):
    values = np.arange(256, dtype=np.uint8).view(dtype.numpy)
    for expected in (values.copy(), host.widened(values)):
        assert compare(values, Expected(expected))[1] is None
        assert compare(np.roll(values, 1), Expected(expected))[1].count >= 250


def test_zero_has_an_allowance_of_its_own_and_the_share_used_is_the_largest(compare):
    target = Expected(np.array([0.0, 1.0, 10.0]), Allowance(rtol=0.1, atol=0.1, atol_at_zero=0.01))
    deviation, mismatch = compare(np.array([0.001, 1.1, 10.1]), target)
    assert mismatch is None and deviation.used == pytest.approx(0.5)
    assert compare(np.array([0.05, 1.0, 10.0]), target)[1] == host.Mismatch(1, 0, 0)
