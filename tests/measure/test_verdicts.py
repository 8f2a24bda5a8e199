"""What a kernel does to memory. Each fault runs beside a correct twin, in the same worker."""

import pytest

from tests.support import INDEX, SIGNATURE

IN_PLACE = {"x": {"role": "in"}, "y": {"role": "inout"}}


def kernel_with(body, before=""):
    return f"{before}\n{SIGNATURE} {{\n{INDEX}\n{body}\n}}"


def test_missing_the_last_partial_block(anywhere):
    anywhere.kernel(step={"grid": "n // block if bug == 1 else ceil_div(n, block)"})
    row = anywhere.broken()
    assert row.status == "wrong"
    assert "y: 232 of 1,000 values differ, all from index 768 on" in row.message
    assert "never written: does the grid cover" in row.message


def test_half_an_output_does_not_pass_on_what_the_last_point_left(anywhere):
    anywhere.kernel(kernel_with("if (i < n && (BUG != 1 || i % 2)) y[i] = 2 * x[i];"))
    row = anywhere.broken()
    assert row.status == "wrong" and "500 of 1,000" in row.message


@pytest.mark.parametrize("value", [255, 123])
def test_an_unwritten_output_that_happens_to_equal_one_poison(anywhere, value):
    anywhere.kernel(
        f"__global__ void k(unsigned char* y, int n) {{ {INDEX} if (i < n && BUG != 1) y[i] = {value}; }}",
        f"def reference(n): return np.full(n, {value})",
        buffers={"y": {"role": "out", "dtype": "uint8"}},
        step={"args": ["y", "n"]},
    )
    assert anywhere.broken().status == "wrong"


def test_zeros_nan_and_infinity_for_tiny_answers(anywhere):
    anywhere.kernel(
        kernel_with(
            "if (i < n) y[i] = BUG == 1 ? 0 : BUG == 2 && i == 7 ? NAN : BUG == 3 && i == 9 ? INFINITY : 1e-6f * x[i];"
        ),
        "def reference(x): return 1e-6 * x.astype(np.float64)",
    )
    zeros, nan, infinite = anywhere.broken(bugs=3)
    assert zeros.status == nan.status == infinite.status == "wrong"
    assert "index 7 (got nan" in nan.message and "index 9 (got inf" in infinite.message


def test_nan_and_infinity_match_themselves_alone(anywhere):
    anywhere.kernel(
        kernel_with("if (i < n) y[i] = i == 0 && BUG != 1 ? NAN : i == 1 ? (BUG == 2 ? -1 : 1) * INFINITY : x[i];"),
        "def reference(x): x[:2] = np.nan, np.inf; return x",
    )
    assert [row.status for row in anywhere.broken(bugs=2)] == ["wrong", "wrong"]


def test_changing_an_input(anywhere):
    anywhere.kernel(
        kernel_with("if (i < n) { y[i] = 2 * x[i]; if (BUG == 1 && i == 5) const_cast<float*>(x)[i] = 9; }")
    )
    row = anywhere.broken()
    assert row.status == "wrong" and row.message.startswith("x: 1 of 1,000") and "changed x" in row.message


def test_writing_just_outside_a_buffer(anywhere):
    anywhere.kernel(
        kernel_with("""
            if (i < n) y[i] = 2 * x[i];
            if (i == 0 && BUG == 1) y[n] = 0;
            if (i == 0 && BUG == 2) y[-1] = 0;
            if (i == 0 && BUG == 3) const_cast<float*>(x)[n] = 0;
            if (i == 0 && BUG == 4) y[n] = x[n];
        """)
    )
    messages = [row.message for row in anywhere.broken(bugs=4) if row.status == "wrong"]
    at_guards = [
        "y: written past the end, at index 1,000",
        "y: written before the start, at index -1",
        "x: written past the end, at index 1,000",
        "y: written past the end, at index 1,000",
    ]
    at_once = [
        "k: writes 4 bytes past the end of y",
        "k: writes 4 bytes before the start of y",
        "k: writes 4 bytes past the end of x",
        "k: reads 4 bytes past the end of x",
    ]
    assert [text.partition(" (")[0] for text in messages] == (at_guards if anywhere.backend == "cuda" else at_once)


def test_right_the_first_time_only(anywhere):
    anywhere.kernel(
        kernel_with(
            """
            const int run = i < n ? runs[i]++ : 0;
            if (i < n && !(BUG == 1 && run > 0)) y[i] = 2 * x[i] + (BUG == 2 && run > 0);
            """,
            before="__device__ int runs[1000];",
        )
    )
    for row in anywhere.broken(bugs=2):
        assert row.status == "wrong" and "the first run was right" in row.message


def test_device_variables_start_afresh_at_each_point(anywhere):
    anywhere.kernel(
        kernel_with(
            "if (i == 0 && !first_n) first_n = n; if (i == 0) for (; i < first_n; ++i) y[i] = 2 * x[i];",
            before="__device__ int first_n;",
        )
    )
    assert [row.status for row in anywhere.sweep(size=[10, 20])] == ["ok", "ok"]


@pytest.mark.parametrize("keys", [{"stream": False}, {"stream": True}, {"stream": True, "timing.batch": 3}], ids=str)
def test_in_place_starts_from_the_original_input_each_time(anywhere, keys):
    anywhere.kernel(
        kernel_with("if (i < (BUG == 1 ? 768 : n)) y[i] += 2 * x[i];"),
        "def reference(x, y): y += 2 * x; return {'y': y}",
        buffers=IN_PLACE,
    )
    row = anywhere.broken(**keys)
    assert row.status == "wrong" and "still hold their input" in row.message


def test_scratch_and_outputs_must_be_cleared_by_the_steps(anywhere):
    anywhere.kernel(
        kernel_with("if (i < n) atomicAdd(y + i, 2 * x[i]);"),
        steps=[{"zero": "y", "when": "bug != 1"}, {"launch": "k", "args": ["x", "y", "n"]}],
    )
    assert anywhere.broken().status == "wrong"


def test_integers_are_exact_beyond_a_doubles_precision(anywhere):
    anywhere.kernel(
        f"__global__ void k(const long long* x, long long* y, int n) "
        f"{{ {INDEX} if (i < n) y[i] = x[i] ^ (BUG == 1); }}",
        "def reference(x): return x",
        dtypes=["int64"],
    )
    row = anywhere.broken()
    assert row.status == "wrong" and row.max_abs_err == 1


def test_an_integer_output_that_overflows(anywhere):
    anywhere.kernel(
        f"__global__ void k(const int* x, int* y, int n) {{ {INDEX} if (i < n) y[i] = 2u * x[i]; }}",
        "def reference(x): return 2 * x.astype(np.int64)",
        dtypes=["int32"],
        buffers={"x": {"role": "in", "init": {"uniform": [0, "2**31 if bug == 1 else 1000"]}}, "y": {"role": "out"}},
    )
    assert anywhere.broken().status == "wrong"


def test_the_stated_tolerance_replaces_the_default(anywhere):
    anywhere.kernel(
        kernel_with("if (i < n) y[i] = 2 * x[i] + (BUG == 1 ? 0.02f : 0.005f);"), tolerance={"atol": "10 / n"}
    )
    assert anywhere.broken().status == "wrong"
    row = anywhere.run()
    assert row.max_abs_err == pytest.approx(0.005, rel=1e-3)
    assert 0 < row.mean_rel_err < row.max_rel_err


@pytest.mark.parametrize(
    ("fields", "keys", "reason"),
    [
        ({"reference": None}, {}, "no reference"),
        ({}, {"verify": False}, "verify=false"),
        ({"tolerance": {"atol": 5}}, {}, "zeros would pass"),
        ({"tolerance": {"rtol": 1}}, {}, "zeros would pass"),
    ],
)
def test_unverified(anywhere, fields, keys, reason):
    anywhere.kernel(**fields)
    row = anywhere.run(**keys)
    assert row.status == "unverified" and reason in row.message
    assert (row.time_ms is not None) == (anywhere.backend == "cuda")


def test_a_wide_tolerance_on_an_all_zero_reference_is_ok(project):
    project.kernel(tolerance={"atol": 5})
    assert project.run(init="zeros").status == "ok"
