"""What orders two threads' accesses, by PTX's memory model, and what orders two streams. On a GPU the same holds."""

import re

import pytest

from tests.support import INDEX, SIGNATURE, Shared

WITH_FLAGS = {"x": {"role": "in"}, "y": {"role": "out"}, "flags": {"role": "scratch", "dtype": "int32", "init": 0}}
FLAGGED = "__global__ void k(const float* x, float* y, int* flags, int n, int bug)"
ARGS = {"args": ["x", "y", "flags", "n", "bug"]}


def lines_of(text):
    return sorted({int(line) for line in re.findall(r"k\.cu:(\d+)", text)})


def assert_race(row, *lines):
    assert row.status == "wrong" and row.watched and "race" in row.message, row.message
    assert lines_of(row.message) == sorted(lines), row.message


def racing(project, bugs=1, **keys):
    """The bugs' rows. Their twin must pass. Each runs alone, since a GPU's sweep watches only its first point."""
    twin, *rows = (project.run(params={"bug": bug}, **keys) for bug in range(bugs + 1))
    assert (twin.status, twin.watched) == ("ok", True), twin.message
    assert all(row.time_ms is None for row in rows)
    return rows[0] if bugs == 1 else rows


def hands_over(project, source, **step):
    """Its one value goes from one thread to another by way of flags[1]."""
    project.kernel(Shared(source), buffers=WITH_FLAGS, defines=None, default={"size": 2}, step=ARGS | step)


@pytest.mark.parametrize("volatile", ["volatile", ""])
def test_a_flag_needs_a_fence_that_reaches_its_reader(anywhere, volatile):
    source = f"""{FLAGGED} {{ {volatile} int* data = flags + 1;
      if (blockIdx.x == 0) {{
        if (bug != 3) *data = __float_as_int(x[0]);
        if (bug == 2) __threadfence_block(); else if (bug != 1) __threadfence();
        if (bug == 3) *data = __float_as_int(x[0]);
        atomicExch(flags, 1), y[1] = 2 * x[1];
      }} else {{
        while (!atomicAdd(flags, 0)) {{}}
        __threadfence();
        y[0] = 2 * __int_as_float(*data); }} }}"""
    hands_over(anywhere, source, grid=2, block=1)
    for row, write in zip(racing(anywhere, bugs=3), [3, 3, 5], strict=True):
        assert_race(row, write, 10)


@pytest.mark.parametrize(("grid", "block"), [(2, 1), (1, 33)])
def test_a_release_and_an_acquire_order_within_their_scope(anywhere, grid, block):
    source = f"""#define PTX(text) asm volatile(text : "+r"(seen) : "l"(flags) : "memory")
      {FLAGGED} {{ int seen = 1; {INDEX}
      if (i == 0) {{
        flags[1] = __float_as_int(x[0]), y[1] = 2 * x[1];
        if (bug == 1) PTX("st.relaxed.gpu.s32 [%1], %0;");
        else if (bug == 3) PTX("fence.acq_rel.cta; st.relaxed.gpu.s32 [%1], %0;");
        else PTX("st.release.gpu.s32 [%1], %0;");
      }} else if (i == gridDim.x * blockDim.x - 1) {{
        do if (bug == 2) PTX("ld.relaxed.gpu.s32 %0, [%1];"); else PTX("ld.acquire.gpu.s32 %0, [%1];"); while (!seen);
        y[0] = 2 * __int_as_float(flags[1]); }} }}"""
    hands_over(anywhere, source, grid=grid, block=block)
    no_release, no_acquire, narrow = (anywhere.run(params={"bug": bug}) for bug in (1, 2, 3))
    assert anywhere.run().status == "ok"
    assert_race(no_release, 4, 10)
    assert_race(no_acquire, 4, 10)
    assert narrow.status == ("wrong" if grid > 1 else "ok")


def test_a_thread_learns_only_what_came_before_the_flag_that_it_read(anywhere):
    source = f"""{FLAGGED} {{
      if (blockIdx.x < 2) {{
        flags[2 + blockIdx.x] = __float_as_int(x[blockIdx.x]);
        __threadfence(), atomicExch(flags + blockIdx.x, 1);
      }} else {{
        while (!atomicAdd(flags + 1, 0) || (bug != 1 && !atomicAdd(flags, 0))) {{}}
        __threadfence();
        for (int i = 0; i < n; ++i) y[i] = 2 * (i < 2 ? __int_as_float(flags[2 + i]) : x[i]); }} }}"""
    hands_over(anywhere, source, grid=3, block=1)
    assert_race(racing(anywhere, size=4), 3, 8)


def test_the_last_thread_of_a_grid_is_not_the_last_to_add(anywhere):
    source = f"""{FLAGGED} {{ {INDEX} __shared__ bool is_last;
      atomicAdd(y, x[i]);
      __threadfence(), __syncthreads();
      if (!threadIdx.x) is_last = bug == 1 ? blockIdx.x == gridDim.x - 1 : atomicAdd(flags, 1) == gridDim.x - 1;
      __syncthreads();
      if (is_last && threadIdx.x == 255) *y /= n; }}"""
    buffers = WITH_FLAGS | {"y": {"role": "inout", "shape": 1, "init": 0}}
    anywhere.kernel(
        Shared(source), "def reference(x): return x.mean(dtype=float)", buffers=buffers, defines=None, step=ARGS
    )
    assert_race(racing(anywhere, size=1024), 2, 6)


TWO_STREAMS = Shared(f"""__global__ void add(const float* x, float* y, int n) {{ {INDEX} if (i < n) y[i] += x[i]; }}
  __global__ void twice(const float* x, float* y, int n) {{ {INDEX} if (i < n) y[i] = 2 * x[i]; }}
  void run(const float* x, float* y, float* flags, int n, int bug, int way) {{
    cudaStream_t a, b; cudaEvent_t done;
    cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking), cudaEventCreate(&done);
    if (way == 2) b = 0; else cudaStreamCreate(&b);
    if (way == 2 && bug != 1) cudaStreamDestroy(a), cudaStreamCreate(&a);
    cudaMemsetAsync(flags, 0, 4 * n, bug == 2 ? b : a);
    if (bug == 1) cudaStreamSynchronize(a);
    add<<<(n + 255) / 256, 256, 0, a>>>(x, flags, n);
    if (way == 0 && bug != 1) cudaEventRecord(done, a), cudaStreamWaitEvent(b, done);
    if (way == 1 && bug != 1) cudaStreamSynchronize(a);
    twice<<<(n + 255) / 256, 256, 0, b>>>(flags, y, n);
    cudaDeviceSynchronize(), cudaStreamDestroy(a), cudaEventDestroy(done);
    if (b) cudaStreamDestroy(b); }}""")


@pytest.mark.parametrize("way", [0, 1, 2], ids=["event", "host", "default stream"])
def test_two_streams_need_something_to_order_them(anywhere, way):
    buffers = WITH_FLAGS | {"flags": {"role": "scratch"}}
    steps = [{"call": "run", "args": ["x", "y", "flags", "n", "bug", way]}]
    anywhere.kernel(TWO_STREAMS, buffers=buffers, defines=None, steps=steps)
    launches, *fill = racing(anywhere, bugs=2) if way < 2 else [racing(anywhere)]
    assert_race(launches, 1, 2)
    for row in fill:
        assert_race(row, 1)


NEIGHBOUR = Shared(f"""__global__ void k(const float* x, float* y, int n, int bug) {{
  __shared__ float tile[256]; {INDEX} const int t = threadIdx.x;
  tile[t] = x[i];
  if (bug < 1) __syncthreads();
  float other; asm volatile("ld.f32 %0, [%1];" : "=f"(other) : "l"(tile + (t & ~31)) : "memory");
  y[i] = bug == 2 ? 2 * x[i] + (x[i] > 99 ? other : 0) : 2 * x[i] + other - x[i & ~31]; }}""")


def test_a_race_whose_value_does_not_matter_here_is_a_warning(anywhere):
    anywhere.kernel(NEIGHBOUR, defines=None, default={"size": 1024}, step={"args": ["x", "y", "n", "bug"]})
    right, matters, harmless = (anywhere.run(params={"bug": bug}) for bug in range(3))
    assert right.status == harmless.status == "ok" and not races_among(right)
    assert_race(matters, 3, 5)
    assert lines_of(" ".join(races_among(harmless))) == [3, 5]


def races_among(row):
    return [warning for warning in (() if row.warnings is None else row.warnings) if warning.startswith("race")]


def test_a_clamped_read_that_is_dropped_is_not_even_that(anywhere):
    source = f"""{SIGNATURE} {{ {INDEX} if (i < n) y[i] = x[i];
      float own; asm volatile("ld.f32 %0, [%1];" : "=f"(own) : "l"(y + min(i, n - 1)) : "memory");
      if (i < n) y[i] = 2 * own; }}"""
    anywhere.kernel(source)
    assert (row := anywhere.run()).status == "ok" and not races_among(row)


def test_a_kernel_may_race_on_purpose(anywhere):
    source = Shared(f"{SIGNATURE} {{ {INDEX} *y = x[i % n]; }}")
    fields = {
        "buffers": {"x": {"role": "in"}, "y": {"role": "out", "shape": 1}},
        "reference": None,
        "check": "k.py:one",
    }
    for allowed, status in ((False, "wrong"), (True, "ok")):
        anywhere.kernel(source, "def one(x, y): return y[0] in x", allow_races=allowed, **fields)
        assert anywhere.run().status == status
