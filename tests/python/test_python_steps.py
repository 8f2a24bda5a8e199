"""What a python step is given, what it may return, and how it fails."""

import sys

import pytest

import runner
from tests.support import DOUBLE, assert_ok, needs, statuses

pytestmark = needs("torch")

TRITON = """
import triton
import triton.language as tl

@triton.jit
def double(x, y, n, BLOCK: tl.constexpr, MASKED: tl.constexpr = True):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = (at < n) | (not MASKED)
    tl.store(y + at, tl.load(x + at, inside) * 2, inside)

tuned = triton.autotune([triton.Config({"BLOCK": block}) for block in (128, 256)], key=["n"])(double)

def right(x, y):
    return double[(triton.cdiv(len(x), 256),)](x, y, len(x), 256)

def unmasked(x, y):
    double[(triton.cdiv(len(x), 256),)](x, y, len(x), 256, False)

def autotuned(x, y):
    tuned[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, y, len(x))

def odd_block(x, y):
    double[(1,)](x, y, len(x), 1000)

def by_block(x, y, n, block):
    double[(triton.cdiv(n, block),)](x, y, n, block)
"""


def test_outputs_are_written_in_place_or_returned(anywhere):
    anywhere.python_kernel("""
        def right(x, y): torch.mul(x, 2, out=y)
        def own(x, y): return torch.mul(x, 2, out=y)
        def one(x, y): return 2 * x
        def named(x, y): return {"y": 2 * x}
        def listed(x, y): return (2 * x,)
        def reshapes(x, y): return 2 * x.unsqueeze_(0)
        def triple(x, y): return 3 * x
        def narrow(x, y): return (2 * x).half()
        def short(x, y): return 2 * x[1:]
        def misnamed(x, y): return {"yy": 2 * x}
    """)
    passing = ["right", "own", "one", "named", "listed", "reshapes"]
    rows = anywhere.ways(*passing, "triple", "narrow", "short", "misnamed")
    assert_ok(*map(rows.get, passing))
    assert [rows[way].status for way in ("triple", "narrow", "short", "misnamed")] == ["wrong"] * 3 + ["error"]
    assert "float16[1000], not y as float32[1000]" in rows["narrow"].message
    assert "did you mean 'y'" in rows["misnamed"].message
    assert "torch " in rows["right"].compiler and rows["right"].depends_on.tolist() == ["k.py", "k_steps.py"]
    assert rows["one"].timing_method == ("events, held" if anywhere.backend == "cuda" else None)


def test_every_dtype_arrives_as_its_own(anywhere):
    dtypes = ["bool", "uint8", "int64", "float8_e4m3fn", "float16", "bfloat16", "float64", "complex64"]
    code = "def run(x, dtype):\n    assert x.dtype == dtype\n    return x.clone()"
    anywhere.python_kernel(code, python="def reference(x): return x", steps=[{"python": "k_steps.py:run"}])
    assert_ok(*anywhere.sweep(dtype=dtypes))


@pytest.mark.parametrize("keys", [{"stream": False}, {"stream": True, "timing.batch": 3}], ids=str)
def test_it_mixes_with_other_steps(anywhere, keys):
    anywhere.write("conf/kernel/steps.py", "def first(x): return {'a': x + 1}\ndef add(a, i): return {'b': a + i}")
    buffers = {name: {"role": role} for name, role in zip("xaby", ["in", "scratch", "scratch", "out"], strict=True)}
    steps = [
        {"python": "steps.py:first"},
        {"repeat": 3, "steps": [{"python": "steps.py:add"}], "swap": ["a", "b"]},
        {"launch": "k", "args": ["a", "y", "n"]},
    ]
    anywhere.kernel(DOUBLE, "def reference(x): return 2 * (x + 4)", buffers=buffers, steps=steps)
    row = anywhere.run(**keys)
    assert_ok(row)
    # A GPU also lists the kernels that PyTorch launches.
    own = [step["name"] for step in row.steps if not step["name"].startswith("at::")]
    assert own == ["first", "add[0]", "add[1]", "add[2]", "k"]


@needs("triton")
def test_triton(anywhere):
    anywhere.python_kernel(TRITON)
    rows = anywhere.ways("right", "unmasked", "autotuned", "odd_block")
    assert statuses(rows) == {"right": "ok", "unmasked": "wrong", "autotuned": "ok", "odd_block": "error"}
    assert "past the end" in rows["unmasked"].message and "power of 2" in rows["odd_block"].message
    assert rows["autotuned"].depends_on.tolist() == ["k.py", "k_steps.py"]
    rows = anywhere.sweep(**{"kernel.steps.0.python": "k_steps.py:by_block"}, block=[64, 128], dtype=["f16", "bf16"])
    assert_ok(*rows)
    assert sorted(row.block for row in rows) == [64, 64, 128, 128]


@needs("triton")
def test_check_finds_a_missing_mask(anywhere):
    anywhere.python_kernel(TRITON, default={"size": 1024})
    keys = {"kernel": "k", "backend": anywhere.backend, "fail_fast": True, "sanitize": False, "budget": 120}
    with pytest.raises(runner.CheckFailed, match="past the end") as failed:
        runner.check(params={"way": "unmasked"}, **keys)
    assert list(failed.value.failures["size"]) == [1]


@needs("triton")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_triton_in_a_file_saved_on_windows(project, encoding):
    project.python_kernel(TRITON)
    file = project.root / "conf/kernel/k_steps.py"
    file.write_text(file.read_text(), encoding, newline="\r\n")
    assert_ok(project.run())


def test_an_exception_is_an_error_at_the_users_line(anywhere):
    anywhere.python_kernel("def right(x, y):\n    print('looking')\n    return x @ x[1:]")
    printed = anywhere.cli("kernel=k", f"backend={anywhere.backend}")
    assert printed.code == 1 and "looking" in printed.out and "site-packages" not in printed.out
    assert "raised RuntimeError" in printed.out and "(at k_steps.py:4)" in printed.out


def test_a_missing_library_is_skipped_and_a_missing_helper_is_not(project):
    project.python_kernel("""
        import sys
        def library(x, y):
            sys.modules["tilelang"] = None
            import tilelang
        def helper(x, y): import helpers
    """)
    rows = project.ways("library", "helper")
    assert statuses(rows) == {"library": "skipped", "helper": "error"}
    assert rows["library"].message == "tilelang is not installed: pip install tilelang"


def test_what_needs_a_gpu_is_skipped_without_one(project):
    project.python_kernel("def right(x, y): torch.cuda.CUDAGraph()")
    row = project.run()
    assert row.status == "skipped" and "needs a GPU" in row.message and "CUDA graph" in row.message


def test_compiling_does_not_count_against_the_timeout_but_a_pass_does(project):
    project.write("conf/kernel/slow_import.py", "import time\ntime.sleep(17)")
    project.python_kernel("""
        import time
        def right(x, y):
            import slow_import
            return 2 * x
        calls = []
        def hangs(x, y):
            time.sleep(1000 * len(calls))
            calls.append(1)
    """)
    assert statuses(project.ways("right", "hangs", timeout=1)) == {"right": "ok", "hangs": "timeout"}


def test_an_edit_is_seen_by_the_kept_worker_and_by_resume(project):
    project.write("conf/kernel/factors.py", "FACTOR = 2")
    project.python_kernel("from factors import FACTOR\ndef right(x, y): return FACTOR * x")
    first = project.run()
    assert first.status == "ok" and project.run(resume=True).run_id == first.run_id
    project.write("conf/kernel/factors.py", "FACTOR = 3")
    assert project.run(resume=True).status == "wrong"


def test_a_reference_on_the_gpu_gets_tensors_and_no_tf32(anywhere):
    reference = """
        import torch
        torch.backends.cuda.matmul.allow_tf32 = True
        def reference(x):
            assert not (torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32)
            assert x.device.type == "cuda"
            return x.mul_(2)
    """
    anywhere.kernel(DOUBLE, reference, reference_on="gpu")
    row = anywhere.run()
    assert_ok(row)
    assert row.cpu_ms is None and row.speedup is None


def test_a_cuda_point_imports_no_torch(anywhere):
    anywhere.kernel(DOUBLE, "import sys\ndef reference(x): return (2 + ('torch' in sys.modules)) * x")
    run = f"runner.run(kernel='k', backend='{anywhere.backend}')"
    script = f"import sys, runner; print({run}.status[0], 'torch' in sys.modules)"
    assert anywhere.spawn("-c", script).communicate()[0] == "ok False\n"


def test_without_torch_a_python_step_is_skipped(project, monkeypatch):
    project.python_kernel("def right(x, y): return 2 * x")
    hiding = project.write("hiding/sitecustomize.py", "import sys\nsys.modules['torch'] = None")
    monkeypatch.setattr(sys, "path", [str(hiding.parent), *sys.path])
    out, _ = project.spawn("-m", "runner", "-m", "kernel=k,sum", "size=1K", "backend=emulator").communicate()
    assert "torch is not installed: pip install torch" in out and "1 ok" in out


@needs("numba")
def test_numba(anywhere):
    anywhere.python_kernel("""
        import numpy
        # numba-cuda 0.30 needs it, and newer releases of NumPy lack it.
        vars(numpy).setdefault("row_stack", numpy.vstack)
        from numba import cuda
        @cuda.jit
        def scale(x, y, factor):
            i = cuda.grid(1)
            if i < len(x):
                y[i] = factor * x[i]
        def right(x, y): scale[2, 32](x, y, 2)
        def wrapped(x, y): scale[2, 32](cuda.as_cuda_array(x), cuda.as_cuda_array(y), 2)
        def triple(x, y): scale[2, 32](x, y, 3)
        @cuda.jit
        def shuffled(x, y):
            i = cuda.grid(1)
            y[min(i, 49)] = 2 * cuda.shfl_xor_sync(0xFFFFFFFF, x[min(i, 49)], 0)
        def shuffles(x, y): shuffled[2, 32](x, y)
    """)
    rows = anywhere.ways("right", "wrapped", "triple", "shuffles", size=50, stream=True)
    assert rows["shuffles"].status == ("ok" if anywhere.backend == "cuda" else "skipped")
    assert_ok(rows["right"], rows["wrapped"])
    assert rows["triple"].status == "wrong"


@pytest.mark.gpu
@needs("cupy")
@pytest.mark.parametrize("stream", [False, True])
def test_cupy(on_gpu, stream):
    code = """
        import cupy
        def right(x, y): return 2 * x
        def in_place(x, y): cupy.multiply(x, 2, out=y)
        def unwritten(x, y): return cupy.empty_like(x)
    """
    reference = "def reference(x): return 2 * x + 0 * x.device.id"
    on_gpu.python_kernel(code, python=reference, arrays="cupy", reference_on="gpu")
    rows = on_gpu.ways("right", "in_place", "unwritten", stream=stream)
    assert_ok(rows["right"], rows["in_place"])
    assert rows["unwritten"].status == "wrong"


@pytest.mark.gpu
@needs("triton")
def test_the_tools_watch_triton(on_gpu):
    overread = """
@triton.jit
def reads_on(x, y, n):
    at = tl.arange(0, 1024)
    tl.store(y + at, tl.load(x + at) * 2, at < n)

def overreads(x, y): reads_on[(1,)](x, y, len(x))
"""
    on_gpu.python_kernel(TRITON + overread)
    rows = on_gpu.ways("right", "overreads", sanitize=True, profile=True)
    assert_ok(rows["right"])
    assert rows["right"].dram_throughput > 0 or "no hardware counters" in str(rows["right"].warnings)
    assert rows["overreads"].status == "wrong" and "memcheck" in rows["overreads"].message


@pytest.mark.gpu
@needs("triton", "optuna")
def test_tune(on_gpu):
    on_gpu.python_kernel(TRITON, steps=[{"python": "k_steps.py:by_block"}])
    assert runner.tune(kernel="k", size="4M", block=[32, 1024], budget=30).block[0] == 1024


@pytest.mark.gpu
def test_a_fault_on_the_gpu_costs_only_its_point(on_gpu):
    on_gpu.python_kernel("def right(x, y): return 2 * x\ndef strays(x, y): return x[(x + 1e6).long()]")
    assert statuses(on_gpu.ways("strays", "right")) == {"strays": "crashed", "right": "ok"}
