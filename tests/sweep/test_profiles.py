"""profile=true, with Nsight Compute and without."""

import json
from importlib import import_module

import pytest

from runner.analysis import advice
from runner.worker.profiler import NoCounters
from tests.support import INDEX, SIGNATURE, assert_ok, needs, stored_row

TRANSPOSE = """
__global__ void k(const float* x, float* y, int n) {
  const int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 32, col = blockIdx.x * 32;
#if BUG == 0
  y[(col + tx) * 64 + row + ty] = x[(row + ty) * 64 + col + tx];  // <b>naive</b>
#else
  __shared__ float tile[32][31 + BUG];
  tile[ty][tx] = x[(row + ty) * 64 + col + tx];
  __syncthreads();
  y[(col + ty) * 64 + row + tx] = tile[tx][ty];
#endif
}
"""


def transposes(project):
    reference = "def reference(x): return x.reshape(64, 64).T.ravel()"
    project.kernel(TRANSPOSE, reference, default={"size": 4096}, step={"block": "32x32", "grid": [2, 2]})


def totals(row):
    return row.global_sectors, row.global_sectors_ideal, row.shared_wavefronts, row.shared_wavefronts_ideal


def test_the_advice_leads_from_the_naive_transpose_to_the_padded_one(anywhere):
    transposes(anywhere)
    naive, tiled, padded = rows = anywhere.sweep(params={"bug": [0, 1, 2]}, profile=True)
    assert_ok(*rows)
    assert list(map(totals, rows)) == [(4608, 1024, 0, 0), (1024, 1024, 4224, 256), (1024, 1024, 256, 256)]
    assert {row.profiled_by for row in rows} == {"nsight" if anywhere.backend == "cuda" else "emulator"}
    worst = tiled.lines[0]
    assert (worst["step"], worst["file"], worst["line"], worst["space"]) == ("k", "conf/kernel/k.cu", 9, "shared")
    assert (worst["requests"], worst["transactions"], worst["ideal_transactions"]) == (128, 4096, 128)
    assert (worst["stall_share"] is None) == (padded.time_ms is None) == (anywhere.backend == "emulator")
    said = ["\n".join(advice.in_words(row._asdict() | {"stalls": None})) for row in rows]
    assert "32 sectors a request, 4 would do: neighbouring lanes are 256 bytes apart" in said[0]
    assert "tile in shared memory" in said[0] and naive.lines[0]["line"] == 4
    assert "32 wavefronts a request, 1 would do: the lanes are 32 words apart, in one bank" in said[1]
    assert said[1].endswith("Pad the rows of tile") and said[2] == "no line wastes memory transactions"


def test_the_lines_are_in_the_terminal_the_json_and_the_page(project):
    transposes(project)
    words = "kernel=k", "backend=emulator", "profile=true"
    assert "k.cu:4   y[(col + tx) * 64" in project.cli(*words).out
    assert "Pad the rows of tile" in project.cli("-m", *words, "params.bug=1,2").out
    assert json.loads(project.cli(*words, "--json").out)["lines"][0]["transactions"] == 4608
    assert [project.cli("report", "--all", "--format", form).code for form in ("csv", "json", "text")] == [0] * 3
    [page] = project.root.rglob("*.html")
    assert "&lt;b&gt;naive&lt;/b&gt;" in page.read_text() and "32 sectors a request" in page.read_text()
    assert project.run().lines is None


def test_some_blocks_stand_for_a_large_launch(project):
    body = "float sum = 0; for (int at = 0; at < 64; ++at) sum += x[(i + at * BUG) % n]; y[i] = sum;"
    project.kernel(f"{SIGNATURE} {{ {INDEX} if (blockIdx.x % 4) {{ {body} }} else y[i] = 0; }}", reference=None)
    row = project.run(size="1M", params={"bug": 32}, profile=True, verify=False)
    assert row.global_sectors == pytest.approx(2**17 * (1 + 64 * 0.75), rel=0.05)


def test_a_function_is_counted_at_each_call_and_untimed_steps_are_not(project):
    source = f"""__noinline__ __device__ float at(const float* x, int i) {{ return x[i]; }}
    {SIGNATURE} {{ {INDEX} if (i % 2) y[i] = 2 * at(x, i); else y[i] = at(x, i) + at(x, i % n); }}"""
    launch = {"launch": "k", "args": ["x", "y", "n"]}
    project.kernel(source, steps=[launch | {"name": "before", "timed": False}, launch | {"name": "twice"}])
    [line] = [line for line in project.run(size=32, block=32, profile=True).lines if line["line"] == 1]
    assert line["step"] == "twice" and line["requests"] > 1 and line["transactions"] == 4 * line["requests"]


def test_a_count_that_cannot_be_trusted_is_left_out_with_the_reason(project):
    body = "__shared__ float s; if (!i) s = 0; __syncthreads();\natomicAdd(&s, x[i]);\n__syncthreads(); y[i] = s;"
    project.kernel(f"{SIGNATURE} {{ {INDEX} {body} }}", "def reference(x): return np.full_like(x, x.sum())")
    row = project.run(size=256, profile=True)
    assert totals(row) == (64, 64, None, None)
    assert "not counted, as a GPU repeats such an atomic" in "".join(advice.in_words(row._asdict()))


def test_a_tile_with_ragged_edges_is_not_counted_and_a_whole_one_is(project):
    ragged = project.run(kernel="gemm_mma", size="144x272x80", profile=True)
    assert ragged.shared_wavefronts is None
    assert "only some lanes get zeros" in "".join(advice.in_words(ragged._asdict()))
    assert project.run(kernel="gemm_mma", size="128x128x128", profile=True).shared_wavefronts > 0


@needs("torch", "triton")
def test_triton_is_counted_by_its_python_line(anywhere):
    anywhere.python_kernel("""
import triton, triton.language as tl

@triton.jit
def double(x, y):
    i = tl.arange(0, 1024) * 9 % 1024
    values = tl.load(x + i)
    tl.store(y + i, 2 * values)

def right(x, y): double[(1,)](x, y)
def in_pytorch(x, y): return 2 * x
""")
    rows = anywhere.ways("right", "in_pytorch", size=1024, profile=True)
    lines = {
        line["text"]: (line["step"], line["transactions"], line["ideal_transactions"]) for line in rows["right"].lines
    }
    assert lines == dict.fromkeys(["values = tl.load(x + i)", "tl.store(y + i, 2 * values)"], ("double", 1024, 128))
    assert anywhere.backend == "cuda" or "lines not counted" in str(rows["in_pytorch"].warnings)


def test_a_kernel_at_its_limit_gets_no_advice():
    access = {"kind": "load", "requests": 1, "transactions": 2, "ideal_transactions": 1, "doubt": None, "array": None}
    line = access | {"file": "k.cu", "line": 1, "text": "", "space": "shared", "stall_share": 0.5, "accesses": [access]}
    assert [*advice.in_words(stored_row(lines=[line], peak_fraction=0.9))] == [
        "it is at the GPU's limit, with 90% of the peak"
    ]
    assert "2 wavefronts a request" in "".join(advice.in_words(stored_row(lines=[line], peak_fraction=0.3)))


@pytest.mark.gpu
def test_the_report_is_kept_and_the_emulator_stands_in_for_refused_counters(on_gpu, monkeypatch):
    on_gpu.kernel()
    measured = on_gpu.run(size="64M", profile=True, keep=True)
    assert (on_gpu.root / "outputs/_keep" / measured.run_id / "profile.ncu-rep").stat().st_size

    def refuse(*_):
        raise NoCounters("refused")

    monkeypatch.setattr(import_module("runner.sweep.profiles"), "profile", refuse)
    counted = on_gpu.run(size="64M", profile=True)
    assert counted.profiled_by == "emulator" and totals(counted) == totals(measured) and counted.time_ms
