"""check finds a fault, shrinks it and names it once; its correct twin passes."""

import os
import shlex
import signal

import numpy as np
import pytest

import runner
from tests.support import INDEX, SIGNATURE, Shared

RELU = Shared(f"""{SIGNATURE} {{ {INDEX}
  if (i < n || BUG == 1 || BUG == 3) y[i] = BUG == 2 || BUG == 3 ? x[i] : fmaxf(x[i], 0); }}""")
RELU_REFERENCE = "def reference(x): return np.maximum(x, 0)"
ROW_SUMS = Shared(f"""__global__ void k(const float* x, float* y, int rows, int cols) {{ {INDEX}
  if (i >= rows) return;
  float sum = 0;
  for (int at = 0; at < (BUG ? min(cols, 37) : cols); at++) sum += x[i * cols + at];
  y[i] = sum; }}""")
STANDARDISED = Shared(f"""__global__ void k(const float* x, float* y, int rows, int cols, bool scales, int bug) {{
  {INDEX} if (i >= rows) return;
  float mean = 0, squares = 0;
  x += i * cols, y += i * cols;
  for (int at = 0; at < cols; at++) mean += x[at];
  mean /= cols;
  for (int at = 0; at < cols; at++) squares += (x[at] - mean) * (x[at] - mean);
  const float divisor = (scales ? sqrtf(squares / cols) : 1) * (bug ? 1.003f : 1);
  for (int at = 0; at < cols; at++) y[at] = (x[at] - mean) / divisor; }}""")
THROUGH_A_TILE = Shared(f"""{SIGNATURE} {{ {INDEX}
  __shared__ float tile[1024];
  tile[threadIdx.x] = i < n ? x[i] : 0;
  __syncthreads();
  if (i < n) y[i] = 2 * tile[BUG ? threadIdx.x & (blockDim.x - 1) : threadIdx.x]; }}""")
# Ample on any machine, so that no test depends on its speed.
BUDGET = 600


@pytest.fixture(autouse=True)
def few_drawn_points(monkeypatch):
    monkeypatch.setattr("runner.studies.check.study._DRAWN_A_SECOND", 10 / BUDGET)


def check(project, **keys):
    # A GPU's sanitizer has a test of its own.
    quick = {"sanitize": False} if project.backend == "cuda" else {}
    return runner.check(**{"kernel": "k", "backend": project.backend, "budget": BUDGET, **quick, **keys})


def failing(project, **keys):
    with pytest.raises(runner.CheckFailed) as raised:
        check(project, **keys)
    return raised.value


def shrunk(failed, *columns):
    return list(failed.failures[list(columns)].itertuples(index=False, name=None))


def test_a_correct_kernel_passes_on_many_sizes_blocks_and_inputs_and_stores_nothing(anywhere):
    anywhere.kernel(RELU, RELU_REFERENCE)
    rows = check(anywhere)
    passed = rows[rows.status == "ok"]
    assert {1, 2, 31, 32, 33, 255, 256, 257, 1000} <= set(passed["size"])
    assert {32, 96, 1024} <= set(passed.block)
    assert {"negative", "large", "equal", "extremes", "sorted"} <= set(passed.init)
    assert not list(anywhere.root.glob("outputs/*.parquet"))


def test_two_faults_are_listed_apart_and_each_command_reproduces_its_own(project):
    project.kernel(RELU, RELU_REFERENCE, default={"size": 4096}, params={"bug": 3})
    assert "signed values" in project.run().message

    printed = project.cli("check", "kernel=k", "backend=emulator", f"budget={BUDGET}", "output=found")

    assert printed.code == 1 and "2 faults" in printed.out and "require: [n % block == 0]" in printed.out
    stored = runner.load("found").sort_values("size")
    assert list(zip(stored["size"], stored.init, strict=True)) == [(1, "uniform"), (256, "negative")]
    assert stored.time_ms.isna().all()
    for row in stored.itertuples():
        assert row.command in printed.out
        again = project.cli(*shlex.split(row.command)[3:])
        assert again.code == 1 and row.message.splitlines()[0] in again.out


def test_a_fault_in_the_values_is_shrunk_to_one_element_and_the_plainest_input(anywhere):
    anywhere.kernel(RELU, RELU_REFERENCE, params={"bug": 2})
    failed = failing(anywhere)
    assert shrunk(failed, "status", "size", "init") == [("wrong", 1, "negative")]
    assert "give its input a range" in str(failed)


SPECIAL = Shared(f"""{SIGNATURE} {{ {INDEX} if (i >= n) return;
  const float v = x[i];
  y[i] = BUG == 1 ? v + 0 * v : BUG == 2 && v > 3e4f ? NAN
       : BUG == 3 && v == 0 && signbit(v) ? 1 : fmaxf(v, -1e6f); }}""")


@pytest.mark.parametrize(("bug", "init"), [(1, "masked"), (2, "huge"), (3, "signed_zeros")])
def test_a_fault_on_special_values_is_found_unless_a_range_rules_them_out(project, bug, init):
    reference, keys = "def reference(x): return x.clip(min=-1e6)", {"size": 64, "block": 64}
    project.kernel(SPECIAL, reference)
    assert init in set(check(project, **keys).query("status == 'ok'").init)
    assert init in set(failing(project, **keys, params={"bug": bug}).failures.init)
    project.kernel(
        SPECIAL, reference, buffers={"x": {"role": "in", "init": {"uniform": [-1, 1]}}, "y": {"role": "out"}}
    )
    assert init not in set(check(project, **keys, params={"bug": bug}).init)


def test_a_variance_in_one_pass_fails_beside_an_offset(project):
    source = f"""{SIGNATURE} {{ float sum = 0, squares = 0, spread = 0;
      for (int i = 0; i < n; ++i) sum += x[i] - (BUG ? 0 : x[0]), squares += x[i] * x[i];
      for (int i = 0; i < n; ++i) spread += (x[i] - x[0] - sum / n) * (x[i] - x[0] - sum / n);
      *y = rsqrtf((BUG ? squares / n - sum / n * (sum / n) : spread / n) + 1e-5f); }}"""
    buffers = {"x": {"role": "in"}, "y": {"role": "out", "shape": 1}}
    reference = "def reference(x): return (x.var(dtype=float) + 1e-5) ** -0.5"
    project.kernel(source, reference, buffers=buffers, step={"grid": 1, "block": 1})
    assert "offset" in set(check(project, size=256).query("status == 'ok'").init)
    assert "offset" in set(failing(project, size=256, params={"bug": 1}).failures.init)


def test_nan_is_tried_only_when_asked_for_and_a_pass_says_so(project):
    project.kernel(RELU, RELU_REFERENCE)
    printed = project.cli("check", "kernel=k", "backend=emulator", "block=64", f"budget={BUDGET}")
    assert printed.code == 0
    assert (
        "not tried: NaN among the inputs (init=nan tries it); more than 2^31 elements (it needs a GPU)" in printed.out
    )
    assert shrunk(failing(project, block=64, init="nan"), "size") == [(2,)]
    project.kernel(RELU, "def reference(x): return np.fmax(x, 0)")
    assert set(check(project, size=100, block=64, init="nan").status) == {"ok"}


@pytest.mark.gpu
def test_an_index_that_overflows_an_int_is_found(on_gpu):
    source = """__global__ void k(const unsigned char* x, unsigned char* y, COUNT n) {
      const long i = blockIdx.x * long(blockDim.x) + threadIdx.x;
      if (i < n) y[BUG ? i & 0x7fffffff : i] = ~x[i]; }"""
    fields = {"dtypes": ["uint8"], "python": "def reference(x): return ~x"}
    keys = {"block": 256, "init": "uniform"}
    on_gpu.kernel(source.replace("COUNT", "long"), **fields)
    assert check(on_gpu, **keys).query("status == 'ok'")["size"].max() > 2**31
    assert failing(on_gpu, **keys, params={"bug": 1}).failures["size"].min() > 2**31
    on_gpu.kernel(source.replace("COUNT", "int"), **fields)
    printed = on_gpu.cli("check", "kernel=k", "block=256", "init=uniform", "sanitize=false", f"budget={BUDGET}")
    assert printed.code == 0 and "2^31 elements (int n cannot hold it)" in printed.out


def test_the_suggested_require_and_a_range_make_it_pass(project):
    buffers = {"x": {"role": "in", "init": {"uniform": [0, 1]}}, "y": {"role": "out"}}
    fields = {"default": {"size": 4096}, "params": {"bug": 3}, "require": ["n % block == 0"], "buffers": buffers}
    project.kernel(RELU, RELU_REFERENCE, **fields)
    rows = check(project)
    assert (rows["size"] % rows.block == 0).all() and rows["size"].nunique() > 5


def test_each_dim_is_shrunk_on_its_own_and_sums_that_cancel_raise_no_alarm(project):
    project.kernel(
        ROW_SUMS,
        "def reference(x): return x.sum(axis=1)",
        dims=["rows", "cols"],
        default={"size": "32x32"},
        buffers={"x": {"role": "in", "shape": ["rows", "cols"]}, "y": {"role": "out", "shape": ["rows"]}},
        step={"grid": "ceil_div(rows, block)", "args": ["x", "y", "rows", "cols"]},
    )
    assert {"signed", "extremes"} <= set(check(project, block=32, size=["1x2", "64x2", "8x4096"]).init)
    assert shrunk(failing(project, block=32, params={"bug": 1}), "shape") == [("1x38",)]


@pytest.mark.parametrize(
    ("divisor", "size", "init"), [("1", "2x32768", "equal"), ("x.std(1)[:, None]", "512x2", "sorted")]
)
def test_the_rounding_of_a_mean_raises_no_alarm(project, monkeypatch, divisor, size, init):
    monkeypatch.setattr("runner.studies.check.trials.Trials._was_asked_for", lambda *_: False)
    project.kernel(
        STANDARDISED,
        f"def reference(x): x = x.astype(float); return (x - x.mean(1)[:, None]) / {divisor}",
        dims=["rows", "cols"],
        buffers={"x": {"role": "in", "shape": ["rows", "cols"]}, "y": {"role": "out", "shape": ["rows", "cols"]}},
        step={"grid": "ceil_div(rows, block)", "args": ["x", "y", "rows", "cols", divisor != "1", "bug"]},
        defines=None,
    )
    tried = check(project, block=32, size=["8x8", size], init=["uniform", init], seed=0)
    [row] = tried[(tried["shape"] == size) & (tried.init == init)].itertuples()
    assert row.status != "ok" and "rounding" in row.message
    assert shrunk(failing(project, block=32, size="8x8", init="uniform", params={"bug": 1}), "status") == [("wrong",)]


def test_a_zero_that_is_missed_by_one_rounding_raises_no_alarm(project):
    project.kernel(
        f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = 1 - x[i] * x[0] / sqrtf(x[i] * x[i] * (x[0] * x[0])) + (i > 7); }}",
        "def reference(x, n): return 1 - np.sign(x) * x[0] / abs(x[0]) + (np.arange(n) > 7)",
    )
    assert any("rounding alone" in message for message in check(project, block=32, init="uniform").message.dropna())


def test_a_constant_answer_beside_a_noisy_reference_is_no_replay(project):
    source = f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = 3 * (x[i] - x[0]); }}"
    project.kernel(source, "def reference(x): return 3 * x.astype(float) - 3 * x[0]", default={"size": 8})
    assert 1 in set(check(project, block=32)["size"])


def test_a_fault_at_some_blocks_gets_a_require_on_the_block(project):
    project.kernel(THROUGH_A_TILE, params={"bug": 1})
    failed = failing(project, init="uniform")
    assert shrunk(failed, "size", "block") == [(33, 96)]
    assert "require: [block == next_pow2(block)]" in str(failed)
    assert set(check(project, init="uniform", block=[64, 256]).block) == {64, 256}


def test_given_keys_stay_fixed_and_only_listed_params_are_tried(project):
    project.kernel(RELU, RELU_REFERENCE)
    rows = check(project, size=100, block=64)
    assert set(zip(rows["size"], rows.block, rows.param_bug, strict=True)) == {(100, 64, 0)} and rows.init.nunique() > 5
    assert shrunk(failing(project, size=100, block=64, params={"bug": [0, 2]}), "size", "param_bug") == [(100, 2)]


def test_each_dtype_is_tried_and_integers_get_their_extremes(project):
    source = f"""template <class T> __global__ void k(const T* x, double* y, int n) {{ {INDEX}
      if (i < n) y[i] = BUG ? double(T(-x[i])) : -double(x[i]); }}"""
    buffers = {"x": {"role": "in"}, "y": {"role": "out", "dtype": "float64"}}
    fields = {"dtypes": ["float32", "int16"], "buffers": buffers, "step": {"launch": "k<dtype>"}}
    project.kernel(source, "def reference(x): return -x.astype(np.float64)", **fields)
    assert set(check(project, size=64, block=64).dtype) == {"float32", "int16"}
    assert shrunk(failing(project, size=64, block=64, params={"bug": 1}), "dtype", "init") == [("int16", "extremes")]


@pytest.mark.parametrize(
    "reference",
    [
        "def reference(x): return np.sqrt(x) ** 2",
        "def reference(x):\n    assert (x >= 0).all()\n    return x",
    ],
    ids=["not finite", "raises"],
)
def test_inputs_without_a_right_answer_are_passed_over(project, reference):
    project.kernel(RELU, reference)
    statuses = check(project, size=100, block=64).groupby("init").status.agg(set)
    assert statuses["negative"] == {"skipped"} and statuses["large"] == {"ok"}


def test_a_reference_that_divides_integers_by_zero_has_no_answer(project):
    source = f"__global__ void k(const int* x, int* y, int n) {{ {INDEX} if (i < n) y[i] = 1000 / abs(x[i] / 2); }}"
    project.kernel(source, "def reference(x): return 1000 // (np.abs(x.astype(np.int64)) // 2)", dtypes=["int32"])
    statuses = check(project, size=100, block=64).groupby("init").status.agg(set)
    assert statuses["zeros"] == {"skipped"} and statuses["uniform"] == {"ok"}


def test_one_fault_that_shows_on_many_kinds_of_input_is_listed_once(project):
    source = f"__global__ void k(const int* x, int* y, int n) {{ {INDEX} if (i < n) y[i] = x[i] >> 1; }}"
    project.kernel(source, "def reference(x): return np.trunc(x / 2)", dtypes=["int32"])
    assert shrunk(failing(project, block=64), "init") == [("uniform",)]


def test_a_generated_buffer_beside_inputs_is_varied(project):
    python = f"def inputs(n): return dict(count=n)\n{RELU_REFERENCE}"
    project.kernel(RELU, python, inputs="k.py:inputs", params={"bug": 2}, step={"args": ["x", "y", "count"]})
    assert shrunk(failing(project, size=8, block=64), "init") == [("negative",)]


def test_an_overflow_that_looks_like_the_poison_is_one_fault_and_is_not_called_unwritten(project):
    source = f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = logf(expf(x[i])); }}"
    buffers = {"x": {"role": "in", "init": {"uniform": [100, 200]}}, "y": {"role": "out"}}
    project.kernel(source, "def reference(x): return x", buffers=buffers)
    assert "never written, or overflowed" in project.run(size=2**16).message
    assert shrunk(failing(project, block=256), "size") == [(1,)]


def test_a_file_keeps_its_values(project):
    buffers = {"x": {"role": "in", "init": "x.npy"}, "y": {"role": "out"}}
    project.kernel(RELU, RELU_REFERENCE, params={"bug": 2}, buffers=buffers)
    np.save(project.root / "conf/kernel/x.npy", np.linspace(0, 1, 1000, dtype=np.float32))
    rows = check(project, block=64)
    assert set(rows[rows.status == "ok"]["size"]) == {1000}


def test_a_kernel_that_hangs_at_some_sizes_is_found(project):
    project.kernel(f"{SIGNATURE} {{ {INDEX} while (n == 3 && *(volatile float*)x >= 0); if (i < n) y[i] = 2 * x[i]; }}")
    failed = failing(project, size=[2, 3], block=32, init="uniform", seed=0, timeout=1, sanitize=False)
    assert shrunk(failed, "status", "size") == [("timeout", 3)]


@pytest.mark.parametrize(("quick", "hangs"), [("1x32", True), ("64x1", False)])
def test_a_slow_point_hangs_only_beside_a_quick_one_of_its_shape(project, monkeypatch, quick, hangs):
    monkeypatch.setattr("runner.studies.check.trials._SHARE_FOR_A_PASS", 0)
    monkeypatch.setattr("runner.studies.check.trials._LEAST_PASS_LIMIT_S", 6)
    source = f"""__global__ void k(const float* x, float* y, int n, int cols) {{ {INDEX}
        while (cols == 64 && *(volatile float*)x >= 0); if (i < n) y[i] = 2 * x[i]; }}"""
    project.kernel(source, dims=["rows", "cols"], step={"args": ["x", "y", "size", "cols"]})
    keys = {"size": ["2x2", quick, "1x64"], "block": 64, "init": "uniform", "seed": 0, "sanitize": False}
    if hangs:
        assert shrunk(failing(project, **keys), "status", "size") == [("timeout", 64)]
    else:
        assert "timeout" in set(check(project, **keys).status)


def test_a_kernel_that_hangs_at_every_size_is_found(project, monkeypatch):
    monkeypatch.setattr("runner.studies.check.trials._SHARE_FOR_A_PASS", 0)
    monkeypatch.setattr("runner.studies.check.trials._PATIENCE_WITH_THE_SMALLEST", 1)
    project.kernel(f"{SIGNATURE} {{ while (*(volatile float*)x >= 0); }}")
    failed = failing(project)
    assert shrunk(failed, "status", "size") == [("timeout", 1)] and "timeout=2" in failed.failures.command[0]


def test_a_kernel_that_does_not_compile_is_one_fault(project):
    project.kernel(f"{SIGNATURE} {{ y[0] = missing; }}")
    failed = failing(project)
    assert shrunk(failed, "status") == [("error",)] and "missing" in str(failed)


def test_the_same_seed_tries_the_same_points(project):
    project.kernel(RELU, RELU_REFERENCE)
    first, second = (sorted(check(project, block=64, init="uniform").point_id) for _ in range(2))
    assert first == second


def test_a_pass_says_what_was_covered(project):
    project.kernel(RELU, RELU_REFERENCE)
    printed = project.cli("check", "kernel=k", "backend=emulator", "size=1,100", "block=64", f"budget={BUDGET}")
    assert printed.code == 0 and "n 1 to 100; float32; block 64; inputs its own, negative" in printed.out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["~kernel.reference", "size=8", "block=32"], "no reference"),
        (["verify=false"], "cannot take verify=false"),
        (["budget=soon"], "budget"),
        (["budget=0.001"], "raise budget="),
    ],
)
def test_a_check_that_verifies_nothing_is_no_pass(project, words, cause):
    project.kernel(RELU, RELU_REFERENCE)
    printed = project.cli("check", "kernel=k", "backend=emulator", *words)
    assert printed.code == 2 and cause in printed.err


def test_the_budget_ends_a_compile_that_would_never_end(project):
    os.mkfifo(never_written := project.root / "pipe.h")
    project.kernel(flags=["-include", str(never_written)])
    process = project.spawn("-m", "runner", "check", "kernel=k", "backend=emulator", "budget=4")
    assert "raise budget=" in process.communicate(timeout=120)[1] and process.returncode == 2


def test_ctrl_c_keeps_and_shows_what_was_found(project):
    project.kernel(RELU, RELU_REFERENCE, params={"bug": 2})
    process = project.spawn("-m", "runner", "check", "kernel=k", "backend=emulator", f"budget={BUDGET}")
    next(line for line in process.stdout if line.startswith("found a fault"))
    process.send_signal(signal.SIGINT)
    printed = process.stdout.read()
    [row] = runner.load().itertuples()
    assert process.wait() == 130 and row.init == "negative" and row.command in printed


@pytest.mark.gpu
def test_a_race_that_a_gpu_gets_away_with_is_found_and_its_twin_is_sanitized(on_gpu):
    source = f"""{SIGNATURE} {{ {INDEX}
      __shared__ volatile float tile[32];
      tile[threadIdx.x ^ 1] = (i ^ 1) < n ? x[i ^ 1] : 0;
      if (!BUG) __syncthreads();
      if (i < n) y[i] = 2 * tile[threadIdx.x]; }}"""
    on_gpu.kernel(source)
    keys = {"kernel": "k", "backend": "cuda", "size": 64, "block": 32, "init": "uniform", "budget": BUDGET}
    assert runner.check(**keys).sanitized.any()
    with pytest.raises(runner.CheckFailed, match="race"):
        runner.check(**keys, params={"bug": 1})
