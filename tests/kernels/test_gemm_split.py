"""float32 as three float16 products: its error, and the inputs that it leaves to the kernel that rounds once."""

import numpy as np
import pytest

from benchmarks.gemm_errors import DRAWS, errors_of, factors, product
from tests.support import assert_ok

SIZE = "70x131x530"


def both(backend, a, b):
    return product("gemm_split", a, b, backend=backend), product("gemm_rounds_once", a, b, backend=backend)


def test_any_size_passes_the_sanitizers(anywhere):
    sizes = ["1x1x1", "33x31x129", "260x260x264", "35x67x1001", *(["1540x1500x4100"] * (anywhere.backend == "cuda"))]
    assert_ok(*anywhere.sweep(kernel="gemm_split", size=sizes, sanitize=True))


@pytest.mark.parametrize("draw", DRAWS)
def test_its_error_is_below_that_of_a_float32_sum(anywhere, draw):
    a, b = factors(DRAWS[draw], SIZE)
    split, rounded_once = both(anywhere.backend, a, b)
    summed = np.zeros_like(split)
    with np.errstate(over="ignore"):
        for column, row in zip(a.T.astype(np.float64), b, strict=True):
            summed = (summed + np.outer(column, row)).astype(np.float32)
    errors = errors_of(a, b)
    assert np.less_equal(errors(split), errors(summed)).all(), (errors(split), errors(summed))
    assert np.array_equal(split, rounded_once) == draw.startswith("30 decades")


@pytest.mark.parametrize(
    ("where", "value", "is_split"),
    [
        (np.s_[3, 500], np.inf, False),
        (np.s_[69, 0], np.nan, False),
        (np.s_[5], 1e-40, False),
        (np.s_[5, 7], 1e6, False),
        (np.s_[:, 10:], 0, False),
        (np.s_[5, 7], 1e-40, True),
        (np.s_[5], 0, True),
        (np.s_[:, ::2], 0, True),
    ],
    ids=["inf", "nan", "a subnormal line", "an outlier", "sparse", "a subnormal", "a line of zeros", "half zeros"],
)
@pytest.mark.parametrize("factor", "ab")
def test_what_the_planes_cannot_hold_is_rounded_once(anywhere, factor, where, value, is_split):
    a, b = factors(DRAWS["normal"], SIZE)
    (a if factor == "a" else b.T)[where] = value
    split, rounded_once = both(anywhere.backend, a, b)
    assert np.array_equal(split, rounded_once, equal_nan=True) != is_split
    np.testing.assert_allclose(split, rounded_once, rtol=0, atol=5e-5)


@pytest.mark.parametrize(("scale", "sum_is"), [(1e-22, "subnormal"), (1e-30, "zero"), (1e25, "infinite")])
def test_results_beyond_the_normal_range(anywhere, scale, sum_is):
    a, b = (np.float32(scale) * factor for factor in factors(DRAWS["uniform"], SIZE))
    split, rounded_once = both(anywhere.backend, a, b)
    assert {"subnormal": (split > 0) & (split < 1e-38), "zero": split == 0, "infinite": split == np.inf}[sum_is].all()
    np.testing.assert_allclose(split, rounded_once, rtol=0, atol=2**-149)


def test_integers_multiply_exactly(anywhere):
    a, b = factors(lambda rng, shape: rng.integers(-100, 100, shape), SIZE)
    split = product("gemm_split", a, b, backend=anywhere.backend)
    assert np.array_equal(split, a.astype(int) @ b.astype(int))


def test_without_fast_fp64_the_plain_cores_stand_by(anywhere):
    a, b = factors(DRAWS["30 decades within a line"], SIZE)
    slow = {"kernel.steps.2.first_of.0.when": False}
    split = product("gemm_split", a, b, backend=anywhere.backend, **slow)
    assert np.array_equal(split, product("gemm_cores", a, b, backend=anywhere.backend))
