"""finish, check, cpu, inputs of the user's own, and keep=true."""

import numpy as np
import pytest

from tests.support import INDEX

PARTIAL_SUMS = f"""__global__ void k(const float* x, float* y, int n) {{
    {INDEX} if (i < n - (BUG == 1)) atomicAdd(y + blockIdx.x, x[i]);
}}"""
ZERO_THEN_LAUNCH = [{"zero": "y"}, {"launch": "k", "args": ["x", "y", "n"]}]


def test_finish_turns_the_outputs_into_what_is_compared(anywhere):
    anywhere.kernel(
        PARTIAL_SUMS,
        """
        def reference(x): return {"total": x.sum(dtype=np.float64)}
        def finish(y): return {"total": y.sum(dtype=np.float64)}
        """,
        buffers={"x": {"role": "in", "init": {"uniform": [1, 2]}}, "y": {"role": "out", "shape": ["grid"]}},
        steps=ZERO_THEN_LAUNCH,
        finish="k.py:finish",
    )
    row = anywhere.broken()
    assert row.status == "wrong" and row.message.startswith("total: 1 of 1")


def test_check_replaces_the_comparison(anywhere):
    anywhere.kernel(
        f"__global__ void k(const float* x, float* y, int n) "
        f"{{ {INDEX} if (i < n) y[n - 1 - i] = x[BUG == 1 ? 0 : i]; }}",
        "def check(x, y): return (np.sort(x) == np.sort(y)).all()",
        reference=None,
        check="k.py:check",
    )
    row = anywhere.broken()
    assert row.status == "wrong" and "k.py:check returned False" in row.message


def test_check_sees_the_original_the_result_and_the_reference(project):
    project.kernel(
        f"__global__ void k(float* y, int n) {{ {INDEX} if (i < n && BUG != 1) y[i] += 1; }}",
        """
        def reference(y): return y + 1
        def check(y, inputs, got, expected): return bool((y == expected["y"]).all() and (got["y"] > inputs["y"]).all())
        """,
        buffers={"y": {"role": "inout"}},
        step={"args": ["y", "n"]},
        check="k.py:check",
    )
    assert project.broken().status == "wrong"


@pytest.mark.parametrize("returned", ["None", "'no'", "y > 0"])
def test_a_check_that_returns_no_bool_is_an_error(project, returned):
    project.kernel(python=f"def check(y): return {returned}", reference=None, check="k.py:check")
    row = project.run()
    assert row.status == "error" and "must return True or False" in row.message


def test_cpu_is_timed_in_the_references_place(project):
    python = "import time\ndef reference(x): return 2 * x\ndef cpu(x): time.sleep(0.05)"
    project.kernel(python=python, cpu="k.py:cpu")
    assert project.run().cpu_ms >= 50


def test_the_reference_runs_once_a_draw_for_points_that_share_it(project):
    project.kernel(
        python="""
        import time
        def reference(x):
            print(len(x), file=open("calls", "a"))
            time.sleep(0.03)
            return 2 * x
        """
    )
    rows = project.sweep(block=[64, 128, 256], size=[100, 200])
    assert [row.status for row in rows] == ["ok"] * 6
    assert (project.root / "calls").read_text().split() == ["100"] * 3 + ["200"] * 3


def test_a_reference_that_asks_for_a_tunable_is_not_shared(project):
    project.kernel(
        f"__global__ void k(const float* x, float* y, int n) {{ {INDEX} if (i < n) y[i] = blockDim.x; }}",
        "def reference(n, block, dtype): return np.full(n, block, dtype)",
    )
    assert [row.status for row in project.sweep(block=[64, 128])] == ["ok", "ok"]


def test_inputs_from_a_file_and_from_a_function_outlast_init(anywhere):
    (anywhere.root / "conf/kernel").mkdir(parents=True)
    np.save(anywhere.root / "conf/kernel/values.npy", np.arange(1000.0) / 2)
    anywhere.write("conf/kernel/helper.py", "HALF = 0.5")
    anywhere.kernel(
        f"__global__ void k(const float* x, const int* at, float* y, int n) {{ {INDEX} if (i < n) y[i] = x[at[i]]; }}",
        """
        from helper import HALF
        def order(n, rng): return rng.permutation(n)
        def reference(at): assert len(set(at)) == len(at); return at * HALF
        """,
        buffers={
            "x": {"role": "in", "init": "values.npy"},
            "at": {"role": "in", "dtype": "int32", "init": "k.py:order"},
            "y": {"role": "out"},
        },
        step={"args": ["x", "at", "y", "n"]},
    )
    fits, too_long = anywhere.sweep(init="zeros", size=[1000, 1001])
    assert fits.status == "ok" and fits.init == "values.npy,k.py:order"
    assert too_long.status == "error" and "values.npy has shape 1000, but x is 1001" in too_long.message


def test_keep_saves_the_binary_and_both_arrays(anywhere):
    anywhere.kernel(python="def reference(x, bug): return 2 * x + bug")
    for row in anywhere.sweep(keep=True, params={"bug": [0, 1]}):
        folder = anywhere.root / "outputs/_keep" / row.run_id
        got, expected = (np.load(folder / f"y.{kind}.npy") for kind in ("got", "expected"))
        np.testing.assert_allclose(expected - got, row.param_bug, atol=1e-6)
        assert {path.name for path in folder.glob("kernel.*")} == {"kernel.ptx", "kernel.cubin"}


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (np.ones((1, 4, 3)), "has shape 1x4x3, but x is 3x4"),
        (np.ones((2, 2, 3)), "has shape 2x2x3, but x is 3x4"),
        (np.full((3, 4), 1e39), "float32, cannot hold, such as 1e+39, which overflows"),
        (np.ones((1, 3, 4)), None),
        (np.ones((3, 2, 2)), None),
        (np.append(np.full(11, 0.1), np.inf), None),
    ],
)
def test_a_file_fits_its_buffer_or_says_why_not(project, values, complaint):
    with project.write("conf/kernel/x.NPY", b"").open("wb") as file:
        np.save(file, values)
    project.kernel(buffers={"x": {"role": "in", "shape": [3, 4], "init": "x.NPY"}, "y": {"role": "out"}})
    row = project.run(size=12)
    assert row.status == ("error" if complaint else "ok") and (complaint or "") in (row.message or "")


def test_a_range_that_a_float_type_cannot_hold(project):
    project.kernel(buffers={"x": {"role": "in", "init": {"uniform": [0, 1e39]}}, "y": {"role": "out"}})
    assert "float32 cannot hold" in project.run().message
