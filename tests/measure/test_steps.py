"""The kinds of step, run for real."""

import pytest

from tests.support import DOUBLE, INDEX, Shared

LAUNCHER = f"""
{DOUBLE}
int on_stream(cudaStream_t stream, const float* x, float* y, int n) {{
    k<<<(n + 127) / 128, BUG == 2 ? 4096 : 128, 0, stream>>>(x, y, n);
    return BUG == 1 ? 7 : 0;
}}
void plain(const float* x, float* y, int n) {{ k<<<(n + 127) / 128, 128>>>(x, y, n); }}
int waits(cudaStream_t stream, const float* x, float* y, int n) {{
    return on_stream(stream, x, y, n) + cudaStreamSynchronize(stream);
}}
"""


def calling(name):
    return [{"call": name, "args": ["x", "y", "n"]}]


def test_a_call_that_fails_is_an_error(anywhere):
    anywhere.kernel(LAUNCHER, steps=calling("on_stream"))
    returned, refused = anywhere.broken(bugs=2)
    assert returned.status == refused.status == "error"
    assert "on_stream returned 7" in returned.message and "invalid" in refused.message
    assert (returned.block, returned.cache) == (None, None)


@pytest.mark.gpu
def test_a_call_that_cannot_be_held_says_so(on_gpu):
    on_gpu.kernel(LAUNCHER, steps=calling("waits"))
    for row in on_gpu.sweep(stream=[False, True]):
        assert row.status == "ok" and row.time_ms > 0
        assert "no hold" in row.timing_method and "a call synchronises" in row.timing_method


def test_setup_and_teardown_run_once_a_point(anywhere):
    anywhere.kernel(
        f"""
        #include <stdio.h>
        __global__ void k(const float* x, const float* factor, float* y, int n) {{
            {INDEX} if (i < n) y[i] = *factor * x[i];
        }}
        float* factor;
        int open_up(float value) {{
            puts("SETUP");
            return cudaMalloc(&factor, 4) + cudaMemcpy(factor, &value, 4, cudaMemcpyHostToDevice);
        }}
        void run(cudaStream_t s, const float* x, float* y, int n) {{ k<<<n, 1, 0, s>>>(x, factor, y, n); }}
        int close_down() {{ puts("TEARDOWN"); return cudaFree(factor); }}
        """,
        setup=[{"call": "open_up", "args": [2]}],
        steps=calling("run"),
        teardown=[{"call": "close_down"}],
    )
    printed = anywhere.cli("-m", "kernel=k", "size=10,20", f"backend={anywhere.backend}")
    assert printed.code == 0
    assert (printed.out.count("SETUP"), printed.out.count("TEARDOWN")) == (2, 2)


def test_repeat_and_swap_leave_the_result_under_its_name(anywhere):
    anywhere.kernel(
        f"__global__ void k(const float* from, float* to, int add, int n) "
        f"{{ {INDEX} if (i < n) to[i] = 2 * from[i] + add; }}",
        """
        def reference(u, rounds):
            for i in range(rounds): u = 2 * u + i
            return u
        """,
        params={"rounds": 1},
        defines=None,
        buffers={"u": {"role": "inout"}, "v": {"role": "scratch"}},
        steps=[{"repeat": "rounds", "swap": ["u", "v"], "steps": [{"launch": "k", "args": ["u", "v", "i", "n"]}]}],
    )
    rows = anywhere.sweep(params={"rounds": [1, 2, 3]}, stream=[False, True])
    assert [row.status for row in rows] == ["ok"] * 6
    assert [step["name"] for step in rows[-1].steps] == ["k[0]", "k[1]", "k[2]"]


def test_every_kind_of_argument_arrives(anywhere):
    anywhere.kernel(
        """
        #include <cuda_fp16.h>
        enum class Mode : short { off, on };
        __global__ void k(signed char a, double b, bool c, unsigned long long d, __half e, Mode f, const void* none,
                          const float2* pairs, double* y) {
            y[0] = a, y[1] = b, y[2] = c, y[3] = d >> 60, y[4] = __half2float(e), y[5] = int(f), y[6] = !none;
            y[7] = pairs->y;
        }""",
        "def reference(x): return [-3, 0.1, 1, 15, 1.5, 1, 1, float(x[5])]",
        buffers={"x": {"role": "in"}, "y": {"role": "out", "dtype": "float64", "shape": [8]}},
        step={"grid": 1, "block": 1, "args": [-3, 0.1, True, "2**64 - 1", 1.5, 1, None, "x + 2 * 2", "y"]},
    )
    row = anywhere.run()
    assert row.status == "ok", row.message


def test_an_emulator_row_has_no_gpu_figure(project):
    project.kernel(bytes="8 * n", flops="n")
    row = project.run(stream=True)
    assert row.status == "ok" and row.backend == "emulator"
    figures = (
        "time_ms time_low_ms time_high_ms samples_ms h2d_ms d2h_ms end_to_end_ms gbps gflops peak_fraction speedup"
    )
    assert [getattr(row, name) for name in figures.split()] == [None] * 11
    assert row.steps[0]["time_ms"] is None


CLAIMING = Shared("""
__global__ void k(const float* x, float* y, int* next, const float* floor, int n) {
    for (int i; (i = atomicAdd(next, 1)) < n;) y[i] = fmaxf(*floor, 2 * x[i]);
}""")


def claiming(project, start, floor="-inf"):
    scratch = {"role": "scratch", "shape": 1}
    buffers = {"next": scratch | {"dtype": "int32", "init": start}, "floor": scratch | {"init": floor}}
    project.kernel(
        CLAIMING,
        "def reference(x): return 2 * x\ndef zero(): return [0]",
        defines=None,
        buffers={"x": {"role": "in"}, "y": {"role": "out"}, **buffers},
        step={"args": ["x", "y", "next", "floor", "n"]},
    )


@pytest.mark.parametrize(
    ("start", "floor", "status"),
    [(0, "-inf", "ok"), ("zeros", -16.5, "ok"), ("k.py:zero", "-.inf", "ok"), (1, 0, "wrong"), (0, "1e3", "wrong")],
)
def test_scratch_starts_each_pass_from_its_init(anywhere, start, floor, status):
    claiming(anywhere, start, floor)
    row = anywhere.run(init="normal" if floor == "-inf" else None)
    assert row.status == status, row.message


def test_scratch_is_restored_within_a_batch(timed):
    claiming(timed, 0)
    steps = [{"zero": "y"}, {"launch": "k", "args": ["x", "y", "next", "floor", "n"]}]
    rows = timed.sweep(stream=[False, True], **{"timing.batch": 3, "kernel.steps": [steps]})
    assert [row.status for row in rows] == ["ok", "ok"], rows[0].message


def test_an_init_that_its_type_cannot_hold(project):
    claiming(project, 0.5)
    assert "is no int32: it is not a whole number" in project.run().message


HOST_FUNCTIONS = Shared(f"""#include <cassert>
#include <cstdio>
{DOUBLE}
size_t last(const float* x, float* y, int n, cudaStream_t stream) {{
    k<<<(n + 127) / 128, 128, 0, stream>>>(x, y, n);
    return 128;
}}
float* quits(const float* x, cudaStream_t stream, float* y, int n, int bug) {{
    static int calls;
    if (bug == 1) fprintf(stderr, "n must be even\\n"), exit(3);
    if (bug == 2 && ++calls == 2) printf("once is enough\\n"), exit(0);
    assert(bug != 3);
    return last(x, y, n, stream), y;
}}""")


@pytest.mark.parametrize("stream", [["stream"], [], [None]], ids=["named", "left out", "null"])
def test_a_stream_in_any_place_and_a_result_that_is_no_status(anywhere, stream):
    anywhere.kernel(HOST_FUNCTIONS, defines=None, steps=[{"call": "last", "args": ["x", "y", "n", *stream]}])
    status, ignored = anywhere.sweep(stream=True, **{"kernel.steps.0.returns": ["status", "ignore"]})
    assert "returned 128" in status.message and "returns: ignore" in status.message and ignored.status == "ok"


def test_a_call_that_gives_its_reason_and_exits(anywhere):
    anywhere.kernel(HOST_FUNCTIONS, defines=None, steps=[{"call": "quits", "args": ["x", "stream", "y", "n", "bug"]}])
    rows = anywhere.broken(bugs=3)
    for row, reason in zip(rows, ["n must be even", "once is enough", "bug != 3"], strict=True):
        assert row.status == "crashed" and reason in row.message
