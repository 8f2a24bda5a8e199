"""What the emulator sees of a kernel's accesses, with no sanitize=true. Each fault leaves its own results right."""

import re

import pytest

from tests.support import INDEX, SIGNATURE, Shared

SIZE = {"size": 1024}
TOO_EARLY = "before waiting for the asynchronous copy"
TOTAL = {"x": {"role": "in"}, "y": {"role": "out", "shape": [1]}}
WITH_FLAGS = {"x": {"role": "in"}, "y": {"role": "out"}, "flags": {"role": "scratch", "dtype": "int32"}}
FLAGGED = [{"zero": "flags"}, {"launch": "k", "args": ["x", "y", "flags", "n"]}]
FLAGGED_SIGNATURE = "__global__ void k(const float* x, float* y, int* flags, int n)"


def assert_wrong(row, words, *lines):
    assert row.status == "wrong" and words in row.message, row.message
    assert set(re.findall(r"k\.cu:(\d+)", row.message)) == set(map(str, lines)), row.message


def test_an_increment_needs_an_atomic_of_the_right_scope(project):
    project.kernel(
        f"""__global__ void k(const unsigned char* x, int* y, int n) {{
            {INDEX}
            if (BUG == 1) y[x[i]]++;
            else if (BUG == 2) ++*(volatile int*)(y + x[i]);
            else if (BUG == 3) atomicAdd_block(y + x[i], 1);
            else atomicAdd(y + x[i], 1);
        }}""",
        "def reference(x): return np.bincount(x, minlength=256)",
        buffers={"x": {"role": "in", "dtype": "uint8"}, "y": {"role": "out", "shape": [256], "dtype": "int32"}},
        steps=[{"zero": "y"}, {"launch": "k", "args": ["x", "y", "n"]}],
    )
    for row, line in zip(project.broken(bugs=3, **SIZE), [3, 4, 5], strict=True):
        assert_wrong(row, "race", line)


def test_one_block_cannot_clear_for_the_others(project):
    project.kernel(
        f"""{SIGNATURE} {{
            {INDEX}
            if (BUG > 0 && i == 0) *y = 0;
            if (BUG == 2) __threadfence();
            __syncthreads();
            atomicAdd(y, x[i]);
        }}""",
        "def reference(x): return x.sum(dtype='f8')",
        buffers=TOTAL,
        steps=[{"zero": "y", "when": "bug != 1"}, {"launch": "k", "args": ["x", "y", "n"]}],
    )
    for row in project.broken(bugs=2, **SIZE):
        assert_wrong(row, "race", 3, 6)


def test_a_scan_that_looks_back_needs_its_flag_and_its_fence(project):
    project.kernel(
        f"""{FLAGGED_SIGNATURE} {{
            {INDEX} volatile int* done = flags; const int first = blockIdx.x * blockDim.x;
            if (BUG != 1 && blockIdx.x && !threadIdx.x) while (!done[blockIdx.x - 1]) {{}}
            if (BUG != 4) __syncthreads();
            float sum = blockIdx.x ? __ldcg(y + first - 1) : 0;
            for (int j = first; j <= i; ++j) sum += x[j];
            if (BUG == 3) {{ __threadfence(); __syncthreads(); }}
            y[i] = sum;
            if (BUG != 2 && BUG != 3) __threadfence();
            __syncthreads();
            if (!threadIdx.x) done[blockIdx.x] = 1;
        }}""",
        "def reference(x): return x.cumsum(dtype='f8')",
        buffers=WITH_FLAGS,
        steps=FLAGGED,
    )
    for row in project.broken(bugs=4, **SIZE):
        assert_wrong(row, "race", 5, 8)


def test_shared_memory_is_not_reused_while_others_read_it(project):
    project.kernel(
        f"""{SIGNATURE} {{
            __shared__ volatile unsigned char bytes[256]; __shared__ float held[256];
            {INDEX} const int t = threadIdx.x; bytes[t] = t; held[t] = x[i];
            __syncthreads();
            y[i ^ 32] = 2 * fabsf(held[bytes[t ^ 32]]);
            if (BUG != 1) __syncthreads();
            held[t] = -x[i];
            __syncthreads();
            if (held[255 - t] > 0) y[i] = 0;
        }}""",
        buffers={"x": {"role": "in", "init": {"uniform": [0, 1]}}, "y": {"role": "out"}},
    )
    assert_wrong(project.broken(**SIZE), "race", 5, 7)


def test_a_variable_that_the_compiler_reads_ahead_of_its_condition_is_no_race(project):
    project.kernel(
        f"""__device__ int calls;
        {SIGNATURE} {{
            {INDEX}
            if ((BUG == 1 || i == 0) && calls < n) ++calls;
            y[i] = 2 * x[i];
        }}"""
    )
    assert_wrong(project.broken(**SIZE), "race", 4)


def test_a_racing_read_counts_only_if_it_reaches_a_result(project):
    project.kernel(
        f"""__global__ void k(const float* x, float* y, float* zeros, int n, int kept) {{
            {INDEX} if (i < n) y[i] = 2 * x[i];
            const float clamped = *(volatile float*)(y + min(i, n - 1));
            zeros[i] = i < kept ? 0 * clamped : 0;
        }}""",
        "def reference(x): return {'y': 2 * x, 'zeros': np.zeros(1024)}",
        buffers={"x": {"role": "in"}, "y": {"role": "out"}, "zeros": {"role": "out", "shape": [1024]}},
        step={"args": ["x", "y", "zeros", "n", "n + (bug == 1)"]},
    )
    assert_wrong(project.broken(size=1000), "race", 2, 3)


def test_whole_warps_may_meet_at_a_barrier_from_different_places(anywhere):
    anywhere.kernel(
        f"""{SIGNATURE} {{
            __shared__ float held[256]; {INDEX} const int t = threadIdx.x;
            if (t < 128) {{
                held[t] = 2 * x[i];
                __syncthreads();
                y[i + 128] = 2 * held[t + 128];
            }} else {{
                held[t] = x[i];
                __syncthreads();
                y[i - 128] = held[t - 128];
            }}
        }}"""
    )
    assert anywhere.run(**SIZE).status == "ok"


def test_the_usual_benign_patterns_are_no_races(anywhere):
    anywhere.kernel(
        f"""__device__ unsigned arrived;
        __device__ int lock;
        {FLAGGED_SIGNATURE} {{
            __shared__ int any; __shared__ bool is_last;
            {INDEX}
            any = 1;
            flags[0] = any;
            if (i > flags[1]) atomicMax(flags + 1, i);
            for (int old = flags[2], seen = ~old; seen != old;) old = atomicCAS(flags + 2, seen = old, old + 1);
            if (!threadIdx.x) {{
                while (atomicExch(&lock, 1)) {{}}
                __threadfence(); flags[3] = __ldcg(flags + 3) + 1; __threadfence();
                lock = 0;
            }}
            y[i] = 2 * x[i];
            __threadfence(); __syncthreads();
            if (!threadIdx.x) is_last = atomicAdd(&arrived, 1) == gridDim.x - 1;
            __syncthreads();
            if (is_last && !threadIdx.x) arrived = 0, y[0] = __ldcg(y) + flags[0] + flags[1] + flags[2] + flags[3];
        }}""",
        "def reference(x, n): y = 2.0 * x; y[0] += 2 * n + n // 256; return y",
        buffers=WITH_FLAGS,
        steps=FLAGGED,
    )
    row = anywhere.run(**SIZE)
    assert row.status == "ok", row.message


@pytest.mark.parametrize(("dtype", "order"), [("float32", ">"), ("float16", "<"), ("int32", "<"), ("uint8", ">")])
def test_unwritten_shared_memory_counts_only_if_it_reaches_a_result(project, dtype, order):
    project.kernel(
        f"""template <class T> __global__ void k(const T* x, T* y, int n, int valid) {{
            __shared__ T held[256];
            if (threadIdx.x < n) held[threadIdx.x] = x[threadIdx.x];
            __syncthreads();
            T best = x[0];
            for (int at = 0; at < 256; ++at) {{
                const T value = held[at];
                best = (at < valid) & (value {order} best) ? value : best;
            }}
            *y = best;
        }}""",
        f"def reference(x): return x.{'max' if order == '>' else 'min'}()",
        defines=None,
        buffers={"x": {"role": "in", "init": {"uniform": [1, 100]}}, "y": {"role": "out", "shape": [1]}},
        step={"launch": "k<dtype>", "args": ["x", "y", "n", "n + (bug == 1)"]},
    )
    assert_wrong(project.broken(size=200, dtype=dtype), "of shared held, which nothing has written", 7)


def test_unwritten_outputs_and_scratch_are_named_by_the_line_that_reads_them(project):
    project.kernel(
        f"""{FLAGGED_SIGNATURE} {{
            {INDEX}
            const float before = BUG == 1 ? y[i] : 0;
            const int flag = flags[i];
            y[i] = 2 * x[i] + before + flag;
        }}""",
        buffers=WITH_FLAGS,
        steps=[{"zero": "flags", "when": "bug != 2"}, FLAGGED[1]],
    )
    in_output, in_scratch = project.broken(bugs=2, **SIZE)
    assert_wrong(in_output, "of y, which nothing has written", 3)
    assert_wrong(in_scratch, "of flags, which nothing has written", 4)


def test_an_uncleared_maximum_is_named_though_the_first_poison_lets_it_pass(project):
    project.kernel(
        f"__global__ void k(const int* x, int* y, int n) {{ {INDEX} atomicMax(y, x[i]); }}",
        "def reference(x): return x.max()",
        dtypes=["int32"],
        buffers=TOTAL,
        steps=[{"zero": "y", "when": "bug != 1"}, {"launch": "k", "args": ["x", "y", "n"]}],
    )
    assert_wrong(project.broken(**SIZE), "of y, which nothing has written", 1)


def test_an_asynchronous_copy_is_not_there_before_its_wait(project):
    project.kernel(
        f"""#include <cuda_pipeline_primitives.h>
        {SIGNATURE} {{
            __shared__ float stages[2][256]; {INDEX} const int t = threadIdx.x;
            for (auto& stage : stages) __pipeline_memcpy_async(stage + t, x + i, 4), __pipeline_commit();
            __pipeline_wait_prior(BUG == 1 ? 2 : 1);
            if (BUG != 2) __syncthreads();
            y[i ^ 1] = 2 * stages[BUG == 3][t ^ 1];
        }}"""
    )
    for row, words in zip(project.broken(bugs=3, **SIZE), [TOO_EARLY, "race", TOO_EARLY], strict=True):
        assert_wrong(row, words, 4, 7)


def test_an_mbarrier_is_waited_on_and_its_bytes_add_up(project):
    project.kernel(
        f"""#define PTX(text, ...) asm volatile(text :: __VA_ARGS__ : "memory")
        {SIGNATURE} {{
            __shared__ alignas(16) float tile[256]; __shared__ long long word;
            const unsigned full = __cvta_generic_to_shared(&word), to = __cvta_generic_to_shared(tile); {INDEX}
            if (!threadIdx.x) {{
                PTX("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;", "r"(full));
                PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(full), "r"(BUG == 2 ? 2048 : 1024));
                PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2];",
                    "r"(to), "l"(x + i), "r"(full));
            }}
            __syncthreads();
            if (BUG != 1) PTX("{{.reg .pred p; L: mbarrier.try_wait.parity.b64 p, [%0], 0; @!p bra L;}}", "l"(&word));
            y[i] = 2 * tile[threadIdx.x];
        }}"""
    )
    early, stuck = project.broken(bugs=2, **SIZE)
    assert_wrong(early, TOO_EARLY, 8, 13)
    assert_wrong(stuck, "waits for ever on an mbarrier", 12)


def test_a_block_of_a_cluster_syncs_before_and_after_it_reads_another(project):
    project.kernel(
        f"""#include <cooperative_groups.h>
        __cluster_dims__(2) {SIGNATURE} {{
            __shared__ float held[256]; {INDEX} const auto cluster = cooperative_groups::this_cluster();
            held[threadIdx.x] = x[i];
            if (BUG != 1) cluster.sync();
            y[i ^ 256] = 2 * cluster.map_shared_rank(held, cluster.block_rank() ^ 1)[threadIdx.x];
            if (BUG != 2) cluster.sync();
        }}"""
    )
    early, late = project.broken(bugs=2, **SIZE)
    assert_wrong(early, "race", 4, 6)
    assert_wrong(late, "which has ended", 6)


def test_a_large_run_is_watched_at_both_ends_and_says_so_and_sanitize_watches_all(project):
    project.kernel(
        Shared(f"""__global__ void k(const float* x, float* y, int at) {{
            {INDEX} y[i] = 2 * x[i];
            if (i == at) y[i - 256] = 2 * x[i - 256] + y[i - 257] * 0; }}"""),
        params={"at": -1},
        defines=None,
        default={"size": "8M"},
        step={"args": ["x", "y", "at"]},
        buffers={"x": {"role": "in", "init": {"uniform": [0, 1]}}, "y": {"role": "out"}},
    )
    assert re.search("ok .*first and the last blocks.*sanitize=true", project.cli("kernel=k", "backend=emulator").out)
    rows = project.sweep(params={"at": [300, 2**22, 2**23 - 1]})
    assert [(row.status, row.watched) for row in rows] == [("wrong", True), ("ok", True), ("wrong", True)]
    assert project.run(params={"at": 2**22}, sanitize=True).status == "wrong"
