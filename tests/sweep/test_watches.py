"""The emulator's watch of a GPU's points. All but the last few tests need no GPU, as the watch itself needs none."""

from contextlib import closing

import pytest

import runner
from runner.backends.selection import compile_for
from runner.measure.job import Job
from runner.sweep.watches import Watches, Which
from tests.support import H100, INDEX, Shared, plans

SHIFT = Shared(f"""__global__ void k(float* x, int n, int from, int bug) {{ {INDEX}
  const float next = i >= from && i + 1 < n && (bug > 0 || threadIdx.x + 1 < blockDim.x) ? x[i + 1] : 0;
  __syncthreads();
  if (i < n) x[i] = 2 * x[i] + 1e-30f * next; }}""")


def shift(project, **fields):
    """Its results are right however the race goes."""
    step, buffers = {"args": ["x", "n", "start", "bug"]}, {"x": {"role": "inout", "init": {"uniform": [1, 2]}}}
    described = {"params": {"bug": 0, "start": 0}, "defines": None, "buffers": buffers, "step": step}
    project.kernel(SHIFT, "def reference(x): return 2 * x", **described | fields)


def watched(*words):
    with closing(Watches(keeps_worker=False)) as watches:
        jobs = [Job(plan, compile_for(H100, plan.build)) for plan in plans("-m", "kernel=k", *words)]
        begun = [watches.begin(job, H100, Which.FIRST_OF_EACH_KERNEL) for job in jobs]
        return [future and future.result() for future in begun]


def verdicts(*words):
    return [
        (result and result.is_covered and ("wrong" if result.findings else "ok")) or None for result in watched(*words)
    ]


def test_a_sweep_watches_its_first_point_and_all_if_that_has_a_finding(project):
    shift(project)
    assert verdicts("params.bug=0,1,2") == ["ok", None, None]
    assert verdicts("params.bug=1,0,2") == ["wrong", "ok", "wrong"]


def test_a_kernel_is_not_blamed_for_a_size_that_it_was_not_given(project):
    shift(project)
    assert verdicts("params.bug=1", "size=257,256") == ["wrong", "ok"]


def test_of_a_large_launch_the_first_and_the_last_blocks_are_run(project):
    shift(project, default={"size": "16M"})
    assert verdicts("params.bug=1,0", f"params.start=0,{2**24 - 512}") == ["wrong", "wrong", "ok", "ok"]


def test_a_result_is_cached_until_something_that_decides_it_changes(project, monkeypatch):
    shift(project, buffers={"x": {"role": "inout", "init": "k.py:reference"}})
    project.write("conf/kernel/k.py", "import numpy as np\ndef reference(n): return np.ones(n)")
    [first] = watched("params.bug=1")
    with monkeypatch.context() as patch:
        patch.setattr(Watches, "_run", None)
        assert watched("params.bug=1", "timing.l2=warm", "tag=again") == [first] and first.findings
    project.write("conf/kernel/k.py", "def reference(n): raise ValueError")
    assert verdicts("params.bug=1") == [None]


def test_another_process_finds_the_same_result_in_the_cache(project, monkeypatch):
    script = """from tests.sweep.test_watches import *; from runner.sweep.watches import _recipe
for kernel in ("sort_8", "gemm", "fft", "sum_cub"):
    print(_recipe(Job(*plans(f"kernel={kernel}"), Binary.empty(90)), H100))"""
    recipes = set()
    for seed in "123":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        recipes.add(project.spawn("-c", f"from runner.toolchain.binary import Binary\n{script}").communicate()[0])
    assert len(recipes) == 1 and recipes.pop().count("Launch(") >= 3


def test_blocks_that_were_left_out_never_get_a_later_launch_blamed(project):
    source = f"""__global__ void number(int* order, int n) {{ {INDEX} order[i] = n - 1 - i; }}
      __global__ void k(const float* x, float* y, const int* order, int n) {{ {INDEX}
        const int to = order[(i + n / 2) % n]; y[to] = 2 * x[to]; }}
      void run(const float* x, float* y, int* order, int n) {{
        int middle; number<<<n / 256, 256>>>(order, n), cudaMemcpy(&middle, order + n / 2, 4, cudaMemcpyDefault);
        k<<<n / 256, 256>>>(x + (middle != n / 2 - 1), y, order, n); }}"""
    buffers = {"x": {"role": "in"}, "y": {"role": "out"}, "order": {"role": "scratch", "dtype": "int32"}}
    arguments = ["x", "y", "order", "n"]
    launches = [{"launch": "number", "args": ["order", "n"]}, {"launch": "k", "args": arguments}]
    for steps in (launches, [{"call": "run", "args": arguments}]):
        project.kernel(Shared(source), buffers=buffers, steps=steps, default={"size": "16M"})
        assert verdicts() == ["ok"]


def test_a_stray_access_far_from_its_buffer_is_a_finding(project):
    source = f"""__global__ void k(const float* x, float* y, int n, int bug) {{ {INDEX}
      if (i < n) y[i] = 2 * x[i] + 0 * (*(volatile float*)(x + 9000 * bug) > 0); }}"""
    project.kernel(Shared(source), defines=None, step={"args": ["x", "y", "n", "bug"]})
    stray, twin = watched("params.bug=1,0")
    assert "past the end of x" in str(stray.findings[0]) and twin.is_covered and not twin.findings


def test_unwritten_shared_memory_counts_unless_finish_may_leave_it_out(project):
    source = f"""__global__ void k(const float* x, float* y, int n) {{ {INDEX} __shared__ float tile[256];
      if (i < n) tile[i] = 2 * x[i];
      __syncthreads(), y[i] = ((volatile float*)tile)[i]; }}"""
    fields = {"buffers": {"x": {"role": "in"}, "y": {"role": "out", "shape": 256}}, "default": {"size": 200}}
    python = "def reference(x): return 2 * x\ndef finish(y, n): return y[:n]"
    for finish, verdict in ((None, "wrong"), ("k.py:finish", "ok")):
        project.kernel(Shared(source), python, finish=finish, **fields)
        assert verdicts() == [verdict]


def test_the_watch_sees_no_gpu(project):
    shift(project, buffers={"x": {"role": "inout", "init": "k.py:reference"}})
    python = "import os\ndef reference(n): return [1] * n if os.environ['CUDA_VISIBLE_DEVICES'] == '' else None"
    project.write("conf/kernel/k.py", python)
    assert verdicts() == ["ok"]


def test_what_the_emulator_cannot_run_is_not_covered(project):
    source = "void run(float* y) { cudaGraph_t graph; cudaGraphCreate(&graph, 0); }"
    project.kernel(Shared(source), steps=[{"call": "run", "args": ["y"]}])
    assert verdicts() == [None]


@pytest.mark.gpu
def test_a_race_that_a_gpu_gets_away_with_is_wrong_and_has_no_time(on_gpu):
    shift(on_gpu)
    racing, twin = on_gpu.sweep(params={"bug": [1, 0]}, size="32M")
    assert (racing.status, racing.time_ms, racing.watched) == ("wrong", None, True)
    assert "k.cu:2" in racing.message and "k.cu:4" in racing.message
    assert (twin.status, twin.watched) == ("ok", True) and twin.time_ms
    assert [row.watched for row in on_gpu.sweep(block=[128, 256])] == [True, False]


@pytest.mark.gpu
def test_a_library_is_timed_unwatched(on_gpu):
    row = on_gpu.run(kernel="gemm_cublas", size=64)
    assert (row.status, row.watched) == ("ok", False) and row.time_ms


@pytest.mark.gpu
def test_check_and_tune_watch_too(on_gpu):
    shift(on_gpu, default={"size": 256})
    with pytest.raises(runner.CheckFailed, match="race") as raised:
        runner.check(kernel="k", params={"bug": 1}, block=256, sanitize=False, fail_fast=True, budget=600)
    assert list(raised.value.failures["size"]) == [257]
    pytest.importorskip("optuna")
    finalists = runner.tune(kernel="k", params={"bug": 1}, block=[256, 128, 512], budget=5)
    assert set(finalists.block) == {256, 512} and finalists.watched.all()
