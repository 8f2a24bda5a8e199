"""Buffers and arguments of 8-bit floats."""

import pytest

from tests.support import INDEX, Shared

SOURCE = Shared(f"""#include <cuda_fp8.h>
template <class T> __device__ void scale(const T* x, T factor, T* y, int n, int bug) {{
    {INDEX} if (i < n && (bug != 2 || i)) y[i] = T(float(factor) * float(x[i]) * (bug == 1 ? 1.5f : 1) + 0.01f);
}}
__global__ void k(const __nv_fp8_e4m3* x, __nv_fp8_e4m3 f, __nv_fp8_e4m3* y, int n, int bug) {{
    scale(x, f, y, n, bug);
}}
__global__ void wide(const __nv_fp8_e5m2* x, __nv_fp8_e5m2 f, __nv_fp8_e5m2* y, int n, int bug) {{
    scale(x, f, y, n, bug);
}}""")
ARGS = ["x", "factor", "y", "n", "bug"]


@pytest.fixture
def scaling(anywhere):
    anywhere.kernel(
        SOURCE,
        "def reference(x, factor): return factor * x.astype(np.float64) + 0.01",
        params={"bug": 0, "factor": 3},
        defines=None,
        steps=[
            {"launch": "k", "args": ARGS, "when": "dtype == float8_e4m3fn"},
            {"launch": "wide", "args": ARGS, "when": "dtype == float8_e5m2"},
        ],
    )
    return anywhere


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
def test_a_wrong_factor_and_an_unwritten_value(scaling, dtype):
    assert [row.status for row in scaling.broken(bugs=2, dtype=dtype, keep=True)] == ["wrong", "wrong"]
    rows = scaling.sweep(dtype=dtype, init=["normal", "arange", "sorted", "skewed", "ones"])
    assert [row.status for row in rows] == ["ok"] * 5


def test_a_result_beyond_the_type_saturates_and_an_argument_is_refused(scaling):
    saturated, refused = scaling.sweep(dtype="float8_e4m3fn", init="normal", params={"factor": [448, 1000]})
    assert (saturated.status, refused.status) == ("ok", "error") and "does not fit" in refused.message
