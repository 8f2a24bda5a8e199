"""Races, missing barriers and stray reads: faults that may leave the right answer by luck."""

import pytest

from tests.support import INDEX, SIGNATURE

SIZE = {"size": 1024}


def with_gpu_sanitizer(project):
    return {**SIZE, "sanitize": project.backend == "cuda"}


def test_a_missing_syncthreads_in_either_direction(anywhere):
    anywhere.kernel(
        f"""{SIGNATURE} {{
            __shared__ float up[256], down[256];
            {INDEX} const int t = threadIdx.x;
            up[t] = x[i];
            if (BUG != 1) __syncthreads();
            const float above = t < 224 ? up[t + 32] : 0;
            __syncthreads();
            down[t] = x[i];
            if (BUG != 2) __syncthreads();
            y[i] = above + (t >= 32 ? down[t - 32] : 0);
        }}""",
        """
        def reference(x):
            x, y = x.reshape(-1, 256), np.zeros_like(x).reshape(-1, 256)
            y[:, :-32] += x[:, 32:]
            y[:, 32:] += x[:, :-32]
            return y
        """,
    )
    assert [row.status for row in anywhere.broken(bugs=2, **with_gpu_sanitizer(anywhere))] == ["wrong", "wrong"]


def test_implicit_warp_synchrony(anywhere):
    anywhere.kernel(
        f"""{SIGNATURE} {{
            __shared__ volatile float sums[256];
            {INDEX} const int t = threadIdx.x;
            sums[t] = x[i];
            __syncthreads();
            for (int half = 16; half > 0; half /= 2) {{
                if (t % 32 < half) sums[t] = sums[t] + sums[t + half];
                if (BUG != 1) __syncwarp();
            }}
            __syncthreads();
            y[i] = sums[t / 32 * 32];
        }}""",
        "def reference(x): return x.reshape(-1, 32).sum(axis=1).repeat(32)",
    )
    assert anywhere.broken(**with_gpu_sanitizer(anywhere)).status == "wrong"


def test_a_forgotten_atomic_in_shared_or_global_memory(anywhere):
    anywhere.kernel(
        """__global__ void k(int* y) {
            __shared__ int count;
            if (threadIdx.x == 0) count = 0;
            __syncthreads();
            if (BUG == 1) count += 1; else atomicAdd(&count, 1);
            __syncthreads();
            if (threadIdx.x == 0) { if (BUG == 2) *y += count; else atomicAdd(y, count); }
        }""",
        "def reference(n): return n",
        buffers={"y": {"role": "out", "shape": [1], "dtype": "int32"}},
        steps=[{"zero": "y"}, {"launch": "k", "args": ["y"]}],
    )
    in_shared, in_global = anywhere.broken(bugs=2, size="32K", sanitize=True)
    assert in_shared.status == in_global.status == "wrong"
    assert "k.cu:5" in in_shared.message


def test_reading_out_of_bounds_with_no_effect_on_the_result(anywhere):
    anywhere.kernel(
        f"""{SIGNATURE} {{
            {INDEX}
            const float stray = i ? 0 : BUG == 1 ? x[n] : BUG == 2 ? x[-1] : 0;
            if (i < n) y[i] = stray == 12345.0f ? 0 : 2 * x[i];
        }}"""
    )
    for row in anywhere.broken(bugs=2, sanitize=True):
        assert row.status == "wrong" and "k.cu:3" in row.message
        assert anywhere.backend == "cuda" or " of x" in row.message


def test_overrunning_shared_memory(project):
    project.kernel(
        f"""{SIGNATURE} {{
            __shared__ float fixed[256];
            extern __shared__ float sized[];
            {INDEX}
            fixed[threadIdx.x + (BUG == 1)] = sized[threadIdx.x + (BUG == 2)] = x[i];
            y[i] = fixed[threadIdx.x + (BUG == 1)] + sized[threadIdx.x + (BUG == 2)];
        }}""",
        step={"shared": "4 * block"},
    )
    fixed, sized = project.broken(bugs=2, sanitize=True, **SIZE)
    assert fixed.status == sized.status == "wrong"
    assert "k.cu:5" in fixed.message and "dynamic shared memory" in sized.message
    assert project.run(params={"bug": 2}, **SIZE).status == "wrong"


def test_shared_memory_does_not_start_at_zero(project):
    project.kernel(
        f"""{SIGNATURE} {{
            __shared__ float sums[256];
            {INDEX}
            if (BUG != 1) sums[threadIdx.x] = 0;
            y[i] = sums[threadIdx.x] += 2 * x[i];
        }}"""
    )
    assert project.broken(size=256).status == "wrong"


def test_divergence_is_named_by_its_line_but_an_early_return_passes(project):
    project.kernel(
        f"""{SIGNATURE} {{
            {INDEX}
            if (i >= n) return;
            if (BUG == 1 && threadIdx.x < 16) __syncthreads();
            if (BUG == 2 && threadIdx.x % 2) __shfl_sync(~0u, i, 0);
            if (BUG == 3) __ballot_sync(0xffff, 1);
            __syncthreads();
            if (BUG == 4 && threadIdx.x < 16) __syncthreads();
            y[i] = 2 * x[i];
        }}"""
    )
    for row, line in zip(project.broken(bugs=4), [4, 5, 6, 8], strict=True):
        assert row.status == "wrong" and f"conf/kernel/k.cu:{line}" in row.message


def test_a_misaligned_vector(anywhere):
    anywhere.kernel(
        f"""{SIGNATURE} {{
            {INDEX}
            const float4 four = *reinterpret_cast<const float4*>(x + (BUG == 1) + i / 4 * 4);
            y[i] = 2 * (i % 4 == 0 ? four.x : i % 4 == 1 ? four.y : i % 4 == 2 ? four.z : four.w);
        }}"""
    )
    row = anywhere.broken(**SIZE)
    assert row.status == "crashed" and "misaligned" in row.message


@pytest.mark.parametrize("sanitize", [False, True])
def test_a_spin_lock_is_no_race_if_it_has_both_fences(project, sanitize):
    project.kernel(
        """__device__ int lock;
        __global__ void k(int* y) {
            while (atomicCAS(&lock, 0, 1)) {}
            if (BUG != 1) __threadfence();
            *y += 1;
            __threadfence();
            atomicExch(&lock, 0);
        }""",
        "def reference(n): return n",
        buffers={"y": {"role": "out", "shape": [1], "dtype": "int32"}},
        steps=[{"zero": "y"}, {"launch": "k", "args": ["y"]}],
    )
    assert "race" in project.broken(sanitize=sanitize, **SIZE).message
