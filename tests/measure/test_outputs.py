"""Which tolerance each output gets, what no check could fail, and outputs of awkward shapes."""

import pytest

from tests.support import INDEX

TWO_OUTPUTS = f"""#include <cuda_fp16.h>
__global__ void k(const float* x, float* y, __half* z, int* at, int n) {{
    {INDEX} if (i >= n) return;
    y[i] = x[i] * (BUG == 1 ? 2.01f : 2), z[i] = __float2half(x[i]), at[i] = 1000 + i + (BUG == 2);
}}"""
MIXED = {
    "buffers": {
        "x": {"role": "in"},
        "y": {"role": "out"},
        "z": {"role": "out", "dtype": "float16"},
        "at": {"role": "out", "dtype": "int32"},
    },
    "step": {"args": ["x", "y", "z", "at", "n"]},
}
IN_PLACE = {"buffers": {"y": {"role": "inout"}}, "step": {"args": ["y", "n"]}}
SHRINK = f"__global__ void k(float* y, int n) {{ {INDEX} if (i < n && BUG != 1) y[i] -= 1e-5f * y[i]; }}"


def test_each_result_of_finish_has_the_tolerance_of_what_it_is_made_from(anywhere):
    python = """
        def reference(x, n): return {"total": 2 * x.sum(dtype=float), "coarse": x, "last": 999 + n}
        def finish(y, z, at): return {"total": y.sum(dtype=float), "coarse": z.astype(float), "last": at.max()}
        """
    anywhere.kernel(TWO_OUTPUTS, python, finish="k.py:finish", **MIXED)
    assert [row.message.partition(":")[0] for row in anywhere.broken(bugs=2)] == ["total", "last"]


def test_a_relative_tolerance_does_not_reach_integers_beside_floats(anywhere):
    python = "def reference(x, n): return {'y': 2 * x, 'z': x, 'at': 1000 + np.arange(n)}"
    anywhere.kernel(TWO_OUTPUTS, python, tolerance={"rtol": 1e-2, "rms": 1e-2}, **MIXED)
    assert [row.status for row in anywhere.sweep(params={"bug": [0, 1, 2]})] == ["ok", "ok", "wrong"]
    assert anywhere.run(params={"bug": 2}, **{"kernel.buffers.at.tolerance": [{"rtol": 1e-2}]}).status == "ok"


def test_an_unchanged_input_must_not_pass(anywhere):
    anywhere.kernel(SHRINK, "def reference(y): return y.astype(float) * (1 - 1e-5)", **IN_PLACE)
    row = anywhere.run(params={"bug": 1})
    assert row.status == "unverified" and "an unchanged input would pass for y" in row.message
    assert anywhere.broken(**{"kernel.tolerance": {"rtol": 1e-6}}).status == "wrong"


def test_a_reference_that_gives_its_input_back_is_no_doubt(project):
    project.kernel(SHRINK, "def reference(y): return np.fft.ifft(np.fft.fft(y.astype(float))).real", **IN_PLACE)
    assert project.run(params={"bug": 1}).status == "ok"


def test_a_reference_that_is_all_nan(anywhere):
    anywhere.kernel(buffers={"x": {"role": "in", "init": "k.py:x"}, "y": {"role": "out"}})
    anywhere.write(
        "conf/kernel/k.py",
        """
        import numpy as np
        def reference(x): return 2 * x
        def x(n, bug): return np.where(np.arange(n) < n - (bug != 1), np.nan, 1)
        """,
    )
    some, every = anywhere.sweep(params={"bug": [0, 1]})
    assert some.status == "ok" and every.status == "unverified" and "all NaN for y" in every.message


@pytest.mark.parametrize(
    ("field", "python"),
    [
        ("check", "def reference(x): return 2 * x\ndef f(x, y, bug): return bool(bug or (y == 2 * x).all())"),
        ("finish", "def reference(x): return 2 * x\ndef f(x, y, bug): return 2 * x if bug else y"),
    ],
)
def test_a_function_that_never_looks_at_the_outputs(project, field, python):
    project.kernel(python=python, **{field: "k.py:f"})
    looks, blind = project.sweep(params={"bug": [0, 1]})
    assert looks.status == "ok" and blind.status == "unverified" and "k.py:f passes whatever" in blind.message


def test_a_tolerance_that_passes_anything_where_zeros_are_right(project):
    project.kernel(tolerance={"atol": "1e39 if bug else 5"})
    assert [row.status for row in project.sweep(init="zeros", params={"bug": [0, 1]})] == ["ok", "unverified"]


def test_a_reference_with_the_same_dims_in_another_order(project):
    shapes = "[(10, 100), (1000,), (20, 50), (1, 10, 100, 1), (100, 10)]"
    buffers = {"x": {"role": "in"}, "y": {"role": "out", "shape": [10, 100]}}
    project.kernel(
        python=f"def reference(x, at): return 2 * x.reshape({shapes}[at])",
        buffers=buffers,
        params={"at": 0},
        defines=None,
    )
    *fine, transposed = project.sweep(params={"at": range(5)})
    assert [row.status for row in fine] == ["ok"] * 4
    assert transposed.status == "error" and "100x10 for y, which is 10x100" in transposed.message


def test_an_output_with_no_elements_is_skipped(project):
    buffers = {"x": {"role": "in"}, "y": {"role": "out", "shape": "n - 1"}}
    project.kernel(python="def reference(x): return 2 * x[:-1]", buffers=buffers, step={"args": ["x", "y", "n - 1"]})
    empty, single = project.sweep(size=[1, 2])
    assert (empty.status, single.status) == ("skipped", "ok") and "y has no elements" in empty.message
