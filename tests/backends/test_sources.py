"""Source as users have it runs unchanged, and means the same on both backends."""

import pytest

from tests.support import INDEX, SIGNATURE


def assert_ok(project, **keys):
    for row in project.sweep(**keys):
        assert row.status == "ok", row.message


def test_a_whole_program_with_main_and_launches(anywhere):
    anywhere.kernel(
        f"""
        #include <cuda.h>
        #include <cuda_runtime.h>
        #include <device_launch_parameters.h>
        #include <algorithm>
        #include <iostream>
        #include <memory>
        #include <vector>
        using namespace std;
        #define CHECK(call) do {{ if ((call) != cudaSuccess) {{ cerr << "<<<failed>>>" << endl; exit(1); }} }} while (0)
        extern "C" {SIGNATURE} {{ {INDEX} if (i < n) y[i] = max(2 * x[i], -99.0f); }}
        template <class T> __global__ void unused(T*, int*) {{}}
        void launch(float* x) {{
            unused<float><<<dim3(1, 2), 1024 >> 2>>>(x,
                                                     NULL);
            CHECK(cudaDeviceSynchronize());
        }}
        int main(int argc, char** argv) {{
            vector<vector<float>> host(1, vector<float>(16));
            float* x;
            cudaGraph_t graph;
            CHECK(cudaGraphCreate(&graph, 0));
            CHECK(cudaMalloc((void**)&x, 64));
            k<<<1, 16>>>(x, x, 16);
            return 0;
        }}"""
    )
    assert_ok(anywhere)


def test_namespaces_templates_and_headers_with_shared_memory(anywhere):
    anywhere.write(
        "kernels/lib/staging.cuh",
        """
        extern __shared__ int at_file_scope[];
        extern __shared__ int at_file_scope[];
        template <class T> __device__ T* staging() {
            extern __shared__ __align__(16) unsigned char raw[];
            return reinterpret_cast<T*>(raw);
        }
        struct Twice { template <class T> __device__ T operator()(T v) const { return 2 * v; } };
        """,
    )
    anywhere.kernel(
        f"""
        #include <staging.cuh>
        namespace outer {{ namespace inner {{
        template <class T, int BLOCK, class Op, bool FLAG>
        static __global__ void __launch_bounds__(BLOCK) k(const T* __restrict__ x, T* __restrict__ y, size_t n) {{
            static __shared__ T first[BLOCK], second[2][BLOCK];
            __shared__ struct {{ T value; }} boxes[BLOCK];
            {INDEX} const int t = threadIdx.x, mirror = BLOCK - 1 - t;
            first[t] = i < n ? x[i] : 0; __syncthreads();
            second[FLAG][t] = first[mirror]; __syncthreads();
            staging<T>()[t] = second[FLAG][mirror]; __syncthreads();
            boxes[t].value = reinterpret_cast<T*>(at_file_scope)[mirror]; __syncthreads();
            if (i < n) y[i] = Op()(boxes[mirror].value);
        }} }} }}""",
        include=["lib"],
        step={"launch": "outer::inner::k<dtype, block, Twice, n > 5>", "shared": "block * itemsize"},
    )
    assert_ok(anywhere, dtype=["float", "double", "int16"])


def test_16_bit_floats(anywhere):
    anywhere.kernel(
        f"""
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        template <class T> __global__ void k(const T* x, const float* wide, T* y, T* rounded, T a, int n) {{
            {INDEX}
            if (i < n) y[i] = __hfma(a, x[i], T(1.0f)) * x[i], rounded[i] = T(wide[i]);
        }}""",
        """
        def spread(n, rng): return rng.standard_normal(n) * 2.0 ** rng.integers(-30, 20, n)
        def reference(x, wide): x = x.astype(np.float64); return {"y": (3 * x + 1) * x, "rounded": wide}
        """,
        buffers={
            "x": {"role": "in"},
            "wide": {"role": "in", "dtype": "float32", "init": "k.py:spread"},
            "y": {"role": "out"},
            "rounded": {"role": "out", "tolerance": "exact"},
        },
        step={"launch": "k<dtype>", "args": ["x", "wide", "y", "rounded", 3, "n"]},
    )
    assert_ok(anywhere, dtype=["float16", "bfloat16"], init=["uniform", "normal"])


def test_cooperative_groups(anywhere):
    anywhere.kernel(
        f"""
        #include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        #include <cooperative_groups/scan.h>
        namespace cg = cooperative_groups;
        {SIGNATURE} {{
            __shared__ float totals[32];
            cg::thread_block block = cg::this_thread_block();
            cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
            const size_t i = cg::this_grid().thread_rank();
            const float total = cg::reduce(tile, x[i], cg::plus<float>());
            if (tile.thread_rank() == 0) totals[tile.meta_group_rank()] = total;
            block.sync();
            y[i] = totals[31 - tile.meta_group_rank()] + cg::inclusive_scan(tile, x[i]) + tile.shfl_xor(x[i], 1)
                   + tile.ballot(tile.thread_rank() < 2);
        }}""",
        """
        def reference(x):
            x = x.reshape(-1, 32, 8)
            return x.sum(2, keepdims=True)[:, ::-1] + x.cumsum(2) + x[..., np.arange(8) ^ 1] + 3
        """,
    )
    assert_ok(anywhere, size=1024)


def test_constant_and_device_arrays(anywhere):
    anywhere.kernel(
        f"""
        namespace taps {{ static __constant__ float weights[4]; }}
        __device__ int flags[2];
        {SIGNATURE} {{ {INDEX} if (i < n) y[i] = taps::weights[i % 4] * x[i]; if (i < 2) flags[i] = i + 5; }}
        void run(cudaStream_t s, const float* x, float* y, int n) {{ k<<<n, 1, 0, s>>>(x, y, n); }}
        """,
        "def reference(x, w, n): return {'y': np.resize(w, n) * x, 'f': [5, 6]}",
        buffers={
            "x": {"role": "in"},
            "y": {"role": "out"},
            "w": {"role": "in", "shape": ["4 + (bug == 1)"], "symbol": "taps::weights"},
            "f": {"role": "out", "shape": [2], "dtype": "int32", "symbol": "flags"},
        },
        steps=[{"launch": "k", "args": ["x", "y", "n"]}, {"call": "run", "args": ["x", "y", "n"], "when": "bug < 0"}],
    )
    row = anywhere.broken()
    assert row.status == "error" and "taps::weights has only 16" in row.message


def test_over_48_kib_of_dynamic_shared_memory(anywhere):
    anywhere.kernel(
        f"""{SIGNATURE} {{
            extern __shared__ float rows[][256];
            {INDEX} rows[59][threadIdx.x] = i < n ? x[i] : 0; __syncthreads();
            if (i < n) y[i] = 2 * rows[59][threadIdx.x];
        }}""",
        step={"shared": "60K"},
    )
    assert_ok(anywhere)


def test_printf_is_shown_once(anywhere):
    anywhere.kernel(
        f"#include <cstdio>\n{SIGNATURE} "
        f'{{ {INDEX} if (i == 3) printf("hello %d\\n", i); if (i < n) y[i] = 2 * x[i]; }}'
    )
    printed = anywhere.cli("kernel=k", f"backend={anywhere.backend}")
    assert printed.code == 0 and printed.out.count("hello 3") == 1


def test_three_dimensional_launches(anywhere):
    anywhere.kernel(
        """__global__ void k(int* y, int nz, int ny, int nx) {
            const uint3 at = make_uint3(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
                                        blockIdx.z * blockDim.z + threadIdx.z);
            if (at.x < nx && at.y < ny && at.z < nz)
                y[(at.z * ny + at.y) * nx + at.x] = at.z * 10000 + at.y * 100 + at.x;
        }""",
        "def reference(nz, ny, nx): z, y, x = np.indices((nz, ny, nx)); return z * 10000 + y * 100 + x",
        dims="any",
        buffers={"y": {"role": "out", "dtype": "int32", "shape": "shape"}},
        step={"grid": [f"ceil_div(n{axis}, block_{axis})" for axis in "xyz"], "args": ["y", "nz", "ny", "nx"]},
    )
    assert_ok(anywhere, size=[50, "7x33", "5x9x21"], block=["8x4x2", "3x5"])


# The C++ of one thread's value, and the same in NumPy. `u` is its input and `lane` its lane; `w` is `u` by warps.
INTEGER_INTRINSICS = {
    "__popc(u)": "np.bitwise_count(u)",
    "__clz(u >> lane)": "each(lambda v: 32 - v.bit_length(), u >> lane)",
    "__ffs(u << lane)": "each(lambda v: (v & -v).bit_length(), u << lane)",
    "__brev(u)": "each(lambda v: int(f'{v:032b}'[::-1], 2), u)",
    "__byte_perm(u, 0xaabbccdd, 0x7013)": "0xaa000000 | (u & 0xff) << 16 | u & 0xff00 | u >> 24",
    "__funnelshift_l(u, u, lane)": "(u.astype('u8') << lane | u.astype('u8') >> 32 - lane) & 0xffffffff",
    "__umulhi(u, 12345u)": "u.astype('u8') * 12345 >> 32",
    "__dp4a(u, 0x01010101u, 7u)": "u.view('u1').reshape(-1, 4).sum(1) + 7",
    "__vmaxu4(u, 0x80808080u)": "np.maximum(u.view('u1'), 128).view('u4')",
    "__float2uint_rn(float(u % 64) / 2 - 4)": "np.rint(u % 64 / 2 - 4).clip(0)",
    "__shfl_sync(~0u, u, 11, 8)": "w.reshape(-1, 8)[:, 3].repeat(8)",
    "__shfl_up_sync(~0u, u, 3)": "np.c_[w[:, :3], w[:, :-3]]",
    "__shfl_down_sync(~0u, u, 5, 16)": "np.c_[w[:, 5:16], w[:, 11:16], w[:, 21:], w[:, 27:]]",
    "__shfl_xor_sync(~0u, u, 9)": "w[:, np.arange(32) ^ 9]",
    "__ballot_sync(~0u, u & 1)": "((u & 1) << lane).reshape(-1, 32).sum(1).repeat(32)",
    "lane < 8 ? __all_sync(0xff, u % 16) : 2 + __any_sync(~0xffu, u % 32 == 0)": (
        "np.c_[(w[:, :8] % 16).all(1, keepdims=True).repeat(8, 1), "
        "2 + (w[:, 8:] % 32 == 0).any(1, keepdims=True).repeat(24, 1)]"
    ),
    "__match_any_sync(~0u, u % 4)": "((w[:, :, None] % 4 == w[:, None] % 4) << np.arange(32)).sum(2)",
    "__syncthreads_count(u & 1)": "(u & 1).reshape(-1, 256).sum(1).repeat(256)",
}
REAL_INTRINSICS = {
    "rsqrtf(v + 1) + __frcp_rn(v + 1)": "(v + 1) ** -0.5 + 1 / (v + 1)",
    "__expf(v) + __logf(v + 1) + __powf(v + 1, 1.5f)": "np.exp(v) + np.log(v + 1) + (v + 1) ** 1.5",
    "__sinf(v) + cospif(v) + sinpif(v)": "np.sin(v) + np.cos(np.pi * v) + np.sin(np.pi * v)",
    "__fdividef(v, 3) + __saturatef(3 * v - 1) + fmaf(v, v, 1)": "v / 3 + (3 * v - 1).clip(0, 1) + v * v + 1",
    "__int_as_float(__float_as_int(v) | 1 << 31) + min(v, 0.5f) + __ldg(x + i)": "np.minimum(v, 0.5)",
}


@pytest.mark.parametrize(
    ("table", "c_type", "dtype"), [(INTEGER_INTRINSICS, "unsigned", "uint32"), (REAL_INTRINSICS, "float", "float32")]
)
def test_intrinsics(anywhere, table, c_type, dtype):
    stores = "\n".join(f"y[{row} * n + i] = {expression};" for row, expression in enumerate(table))
    rows = ", ".join(f"np.ravel({expression})" for expression in table.values())
    anywhere.kernel(
        f"""__global__ void k(const {c_type}* x, {c_type}* y, int n) {{
            {INDEX} const {c_type} u = x[i], v = u; const unsigned lane = i % 32; {stores} (void)v, (void)lane;
        }}""",
        f"""
        def each(function, values): return [function(int(value)) for value in values]
        def reference(x, n):
            u, v, w, lane = x, x.astype(np.float64), x.reshape(-1, 32), np.arange(n, dtype="u4") % 32
            return np.array([{rows}], np.float64)
        """,
        dtypes=[dtype],
        buffers={"x": {"role": "in"}, "y": {"role": "out", "shape": [len(table), "n"]}},
    )
    assert_ok(anywhere, size=512)
