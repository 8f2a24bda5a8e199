"""Rules of the PTX ISA. One whose breach makes an H100 hang, fault or miscompute fails, and the others are warnings."""

import pytest

from tests.support import SIGNATURE, Shared

PTX = '#define PTX(text, ...) asm volatile(text :: __VA_ARGS__ : "memory")\n'


def with_body(project, body, block, head="", **fields):
    """y = 2x, after a body that sees `bug` and its thread's index t."""
    source = f"""{PTX}__global__ void {head} k(const float* x, float* y, int n, int bug) {{ const int t = threadIdx.x;
      {body}
      if (t < n) y[t] = 2 * x[t]; }}"""
    step = {"args": ["x", "y", "n", "bug"], "block": block, "grid": 1}
    project.kernel(Shared(source), defines=None, default={"size": 32}, step=step, **fields)


def assert_warned(row, words):
    assert row.status == "ok", row.message
    assert any(words in warning and "k.cu:" in warning for warning in row.warnings)


WMMA = Shared("""#include <mma.h>
  using namespace nvcuda::wmma;
  __global__ void k(const half* x, float* y, int stride) {
    __shared__ __align__(32) half tile[512];
    for (int i = threadIdx.x; i < 512; i += 32) tile[i] = x[i];
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, half, row_major> a; fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> sum; fill_fragment(sum, 0);
    load_matrix_sync(a, SHARED ? tile : x, stride);
    load_matrix_sync(b, x, 16), mma_sync(sum, a, b, sum), store_matrix_sync(y, sum, 16, mem_row_major); }""")


def test_a_fragments_stride(anywhere):
    anywhere.kernel(
        WMMA,
        "def reference(x, stride):\n"
        "    return x[: 16 * stride].reshape(16, -1)[:, :16].astype(float) @ x[:256].reshape(16, 16)",
        params={"stride": 24, "is_shared": False},
        defines={"SHARED": "is_shared"},
        buffers={"x": {"role": "in", "dtype": "float16", "shape": 512}, "y": {"role": "out", "shape": [16, 16]}},
        step={"args": ["x", "y", "stride"], "grid": 1, "block": 32},
        default=None,
    )
    right, forgiven, odd = (anywhere.run(params={"stride": stride}) for stride in (24, 20, 17))
    assert right.status == anywhere.run(params={"is_shared": True}).status == "ok"
    assert_warned(forgiven, "multiple of 16 bytes")
    for row in (odd, anywhere.run(params={"stride": 20, "is_shared": True})):
        assert row.status in ("wrong", "crashed") and "multiple of 16 bytes" in row.message and "k.cu:9" in row.message


def test_lanes_under_one_mask_run_one_instruction(project):
    body = """if (t < 16 || bug < 1) y[t] = __shfl_down_sync(~0u, x[t], 1);
      else if (bug == 1) y[t] = __shfl_up_sync(~0u, x[t], 1); else y[t] = __shfl_xor_sync(~0u, x[t], 1);"""
    with_body(project, body, 32)
    assert all("divergent warp function" in row.message for row in project.broken(bugs=2))


def test_an_mbarrier_is_valid_whole_and_within_its_count(project):
    body = """__shared__ long long word; const unsigned at = __cvta_generic_to_shared(&word);
      if (!t) { PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(at), "r"((1 << 20) - (bug != 1)));
        if (bug == 2) *(volatile long long*)&word = 0;
        if (bug == 3) PTX("mbarrier.inval.shared.b64 [%0];", "r"(at));
        PTX("mbarrier.arrive.shared.b64 _, [%0]; mbarrier.inval.shared.b64 [%0];", "r"(at)); }"""
    with_body(project, body, 32)
    too_many, overwritten = project.broken(bugs=2)
    assert "at most 1048575" in too_many.message and "overwritten" in overwritten.message
    assert project.run().warnings is None
    assert_warned(project.run(params={"bug": 3}), "invalidated")


def test_a_wgmma_needs_its_whole_warpgroup(project):
    body = """__shared__ __align__(128) short tile[2048]; float d = 0;
      for (int i = t; i < 2048; i += 128) tile[i] = 0;
      __syncthreads();
      if (t < (bug == 1 ? 64 : 128)) asm volatile("{ .reg .f32 a, b, c; wgmma.fence.sync.aligned;"
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, a, b, c}, %1, %1, 0, 1, 1, 0, 0;"
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }"
        : "+f"(d) : "l"(__cvta_generic_to_shared(tile) >> 4 | 8 << 16 | 16ull << 32) : "memory");"""
    with_body(project, body, 128)
    assert "all four warps" in project.broken().message


def test_setmaxnreg_stays_within_the_blocks_registers(project):
    body = """if (t < 128) PTX("setmaxnreg.dec.sync.aligned.u32 40;", );
      else if (bug == 1) PTX("setmaxnreg.inc.sync.aligned.u32 240;", );
      else PTX("setmaxnreg.inc.sync.aligned.u32 232;", );
      __syncthreads();"""
    with_body(project, body, 384, "__launch_bounds__(384, 1)")
    assert "more registers than it has" in project.broken().message


def test_warps_that_have_ended_count_at_a_barrier_of_the_whole_block(anywhere):
    with_body(anywhere, 'if (t >= 64) return;\nPTX("bar.sync 1;", );', 128)
    assert anywhere.run().status == "ok"


def test_but_not_at_one_that_gives_a_count(project):
    with_body(project, 'if (t >= 64) return;\nPTX("bar.sync 1, %0;", "r"(bug == 1 ? 128 : 64));', 128)
    assert "divergent barrier" in project.broken().message


def test_whole_warps_that_go_around_a_barrier_get_a_warning(anywhere):
    with_body(anywhere, "if (t < 32) __syncthreads();", 64)
    assert_warned(anywhere.run(size=64), "go around a barrier")


@pytest.mark.parametrize(
    ("instruction", "right", "span", "least", "most"),
    [
        ("tanh.approx.f32", "tanh", [0.1, 3], 3e-6, 2e-5),
        ("sin.approx.f32", "sin", [0, 1], 1e-7, 5e-7),
        ("cos.approx.f32", "cos", [8, 100], 5e-6, 2e-5),
        ("lg2.approx.f32", "log2", [0.99, 1.01], 5e-8, 3e-7),
    ],
)
def test_an_approximation_errs_about_as_much_on_both_backends(anywhere, instruction, right, span, least, most):
    anywhere.kernel(
        f"""{SIGNATURE} {{ const int i = blockIdx.x * 256 + threadIdx.x;
          asm("{instruction} %0, %1;" : "=f"(y[i]) : "f"(x[i])); }}""",
        f"def reference(x): return np.{right}(x.astype(float))",
        buffers={"x": {"role": "in", "init": {"uniform": span}}, "y": {"role": "out"}},
    )
    assert least < anywhere.run(size=4096).max_abs_err < most


@pytest.mark.gpu
def test_racecheck_raises_no_alarm_at_numbered_barriers(on_gpu):
    body = """__shared__ float tile[32];
      if (t >= 32) { tile[t - 32] = x[t - 32]; PTX("bar.arrive 1, 64;", ); return; }
      if (bug != 1) PTX("bar.sync 1, 64;", );
      y[t] = 2 * tile[t];
      if (bug == 1) PTX("bar.sync 1, 64;", );
      return;"""
    with_body(on_gpu, body, 64)
    assert "race" in on_gpu.broken(sanitize=True).message
