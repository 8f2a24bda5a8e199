"""No output that is left unwritten, or folded into without being cleared, passes."""

import pytest

from tests.support import INDEX

# One thread folds, so that one source serves every type.
FOLD = """#include <cuda_bf16.h>
#include <cuda_fp16.h>
template <class T> __global__ void k(const T* x, T* y, int op, bool cleared) {
    T folded = cleared ? x[0] : *y;
    for (int i = 0; i < 2; ++i) {
        if (op == 0 && !(folded <= x[i])) folded = x[i];
        if (op == 1 && !(folded >= x[i])) folded = x[i];
        if constexpr (INTEGER) folded = op == 2 ? folded & x[i] : op == 3 ? folded | x[i] : folded;
    }
    *y = folded;
}"""
PYTHON = """
def reference(x, op): return [np.minimum, np.maximum, np.bitwise_and, np.bitwise_or][op].reduce(x[:2])
def x(n, dtype, op): return np.full(n, op % 2 == 0 if dtype == bool else 6 if dtype.kind == "u" else -6)
"""


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint32", "int64", "float16", "float32", "float64"])
def test_min_max_and_or(anywhere, dtype):
    is_integer = not dtype.startswith("float")
    anywhere.kernel(
        FOLD,
        PYTHON,
        params={"op": 0, "cleared": True},
        defines={"INTEGER": is_integer},
        buffers={"x": {"role": "in", "init": "k.py:x"}, "y": {"role": "out", "shape": 1}},
        steps=[{"launch": "k<dtype>", "grid": 1, "block": 1, "args": ["x", "y", "op", "cleared"]}],
    )
    # The emulator gives a large point only two of the poisons.
    rows = anywhere.sweep(
        dtype=dtype, size=[2, "1M"], params={"op": range(2 + 2 * is_integer), "cleared": [True, False]}
    )
    assert [row.status for row in rows] == ["ok", "wrong"] * (len(rows) // 2)


@pytest.mark.parametrize("size", [1000, 2**19])
def test_an_unwritten_true(anywhere, size):
    anywhere.kernel(
        f"__global__ void k(const float* x, bool* y, int n) "
        f"{{ {INDEX} if (i < n && (BUG != 1 || x[i] <= .5f)) y[i] = x[i] > .5f; }}",
        "def reference(x): return x > 0.5",
        buffers={"x": {"role": "in"}, "y": {"role": "out", "dtype": "bool"}},
    )
    row = anywhere.broken(size=size)
    assert row.status == "wrong" and "write every value" in row.message


def test_scratch_that_is_used_as_another_type(anywhere):
    anywhere.kernel(
        """__global__ void k(const float* x, float* work, float* y) {
            unsigned* least = (unsigned*)work;
            if (BUG != 1) *least = ~0u;
            atomicMin(least, __float_as_uint(*x));
            *y = 2 * __uint_as_float(*least);
        }""",
        buffers={"x": {"role": "in"}, "work": {"role": "scratch"}, "y": {"role": "out"}},
        step={"block": 1, "args": ["x", "work", "y"]},
    )
    assert anywhere.broken(size=1).status == "wrong"
